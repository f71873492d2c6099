// The account of a run's time, against figures by hand and experiments with the chip's own keys.
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/driver/replay.h"
#include "sim/program/text/program_file.h"
#include "sim/result/verdict.h"
#include "sim/workload/workload.h"
#include "tests/support/cases.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::StartsWith;

/// Compiles once, and runs that program with some keys changed.
class Replays {
 public:
  Replays(const ChipConfig& chip, const RunOptions& options) {
    dir_.write(
        "a.program",
        compile_to_text(load_workload(options.workload, options.shapes), chip, options).text);
  }

  [[nodiscard]] Result with(const std::vector<std::string>& keys) const {
    return replay(load_program(dir_.path("a.program"), keys), {});
  }

 private:
  TempDir dir_;
};

double share_of(Cycles part, const Cost& cost) { return part.real() / cost.cycles.real(); }

TEST(Account, OfALoneBlockIsItsLoadItsStreamAndItsDrain) {
  const Cost cost = simulate(matmul_graph(100, 128, 128), load_chip("textbook")).total;
  EXPECT_EQ(cost.breakdown[Cause::Matrix], Cycles(100));
  EXPECT_EQ(cost.breakdown[Cause::FillDrain], Cycles(128 + (128 + 128 - 2)));
  EXPECT_EQ(cost.weight_load, Cycles(128));
  EXPECT_EQ(cost.bound, "mxu");
  EXPECT_EQ(cost.bound_saving, cost.cycles);
}

// Each of the 64 folds streams 8 rows, and then waits for the rest of the next fold's 128 to load.
TEST(Account, ShortFoldsWaitForTheirWeights) {
  const Cost cost =
      simulate(matmul_graph(8, 1024, 1024), load_chip("textbook", {"mxu.overlap=true"})).total;
  EXPECT_EQ(cost.weight_load, Cycles(128 + 63 * (128 - 8)));
  EXPECT_EQ(cost.breakdown[Cause::FillDrain] - cost.weight_load, Cycles(128 + 128 - 2));
}

TEST(Account, MemoryStallsAreTheCyclesLessThoseOnIdealMemory) {
  for (const char* chip : {"tpu-v3", "tpu-v4"}) {
    const Replays replays(load_chip(chip),
                          {"resnet50", {.batch = 64}, {.compiler = CompilerMode::Best}});
    const Cost cost = replays.with({}).total;
    EXPECT_EQ(cost.breakdown[Cause::Memory],
              cost.cycles - replays.with({"hbm.model=ideal"}).total.cycles);
  }
}

TEST(Account, ANarrowPortIsOnChipTime) {
  const Replays replays(load_chip("tpu-v3", {"vmem.bandwidth=128B/cycle"}),
                        {"matmul:4096x4096x4096", {}, {.compiler = CompilerMode::Best}});
  const Cost cost = replays.with({}).total;
  EXPECT_EQ(cost.breakdown[Cause::OnChip],
            replays.with({"hbm.model=ideal"}).total.cycles -
                replays.with({"hbm.model=ideal", "vmem.bandwidth=unlimited"}).total.cycles);
  EXPECT_GT(share_of(cost.breakdown[Cause::OnChip], cost), 0.5);
  EXPECT_EQ(cost.bound, "on_chip");
  EXPECT_NEAR(share_of(cost.bound_saving, cost),
              1 - share_of(replays.with({"vmem.bandwidth=unlimited"}).total.cycles, cost), 0.01);
}

TEST(Account, TheLinksCostWhatInstantOnesSave) {
  const Replays replays(
      load_chip("v5e-4"),
      {"gpt2", {.batch = 4}, {.train = true, .mesh = parse_mesh("fsdp=2,tp=2", "", 4)}});
  const Result result = replays.with({});
  const Cost& cost = result.total;
  const Cost instant =
      replays.with({"link.bandwidth=1000 TB/s", "link.latency=0 ns", "link.setup=0 ns"}).total;
  EXPECT_NEAR(share_of(cost.breakdown[Cause::Interconnect], cost),
              1 - share_of(instant.cycles, cost), 0.005);
  Cycles exposed;
  Bytes bytes;
  int64_t count = 0;
  for (const CollectivesResult& row : result.collectives) {
    EXPECT_THAT(row.axis, testing::AnyOf("fsdp", "tp", "fsdp+tp"));
    EXPECT_LE(row.busy, cost.busy[Unit::Link]);
    exposed += row.exposed;
    bytes += row.bytes;
    count += row.count;
  }
  EXPECT_EQ(exposed, cost.breakdown[Cause::Interconnect]);
  EXPECT_EQ(bytes, cost.link_bytes);
  EXPECT_EQ(count, std::ranges::count(result.layers, Phase::Exchange, &LayerResult::phase));
  for (const LayerResult& layer : result.layers) {
    if (layer.phase == Phase::Exchange) {
      EXPECT_THAT(layer.cost.bound, testing::AnyOf("link", "hbm", "none")) << layer.name;
    }
  }
}

// The all-reduces of one token send a few kilobytes, so their copies are nearly all set-up.
TEST(Account, SmallCollectivesStallOnLatency) {
  const Result result =
      simulate(load_workload("gpt2", {.phase = DecoderPhase::Decode}), load_chip("v5e-4"),
               {.compile = {.mesh = parse_mesh("tp=4", "", 4)}});
  const MemoryStalls& stalls = result.phases[Phase::Exchange].memory_stalls;
  EXPECT_GT(stalls.latency, stalls.bandwidth * 5);
  EXPECT_THAT(opening_sentence(result), StartsWith("Limited by HBM latency"));
}

TEST(Account, DecodingWaitsForWeightsOrForTheKvCache) {
  const auto decode = [](int64_t batch, int64_t context) {
    return simulate(
        load_workload("llama3-8b", {.batch = batch, .seq = context, .phase = DecoderPhase::Decode}),
        load_chip("tpu-v6e"), {.compile = {.attention = AttentionKernel::Flash}});
  };
  // 16 GB of weights against 17 MB of cache, and then against 13 GB.
  const Result alone = decode(1, 128);
  const MemoryStalls& stalls = alone.total.memory_stalls;
  EXPECT_GT(share_of(stalls.awaiting[Traffic::Weights], alone.total), 0.5);
  EXPECT_LT(share_of(stalls.awaiting[Traffic::KvCache], alone.total), 0.01);
  EXPECT_THAT(opening_sentence(alone), StartsWith("Limited by HBM bandwidth: ideal memory saves"));
  const Cost many = decode(12, 8192).total;
  EXPECT_GT(many.memory_stalls.awaiting[Traffic::KvCache],
            many.memory_stalls.awaiting[Traffic::Activations] * 5);
}

TEST(Account, NamesTheLinksTheLaunchAndTheInput) {
  const auto run = [](const char* key, const JobOptions& job = {}) {
    return simulate(load_workload("mlp"), load_chip("tpu-v3", {key}),
                    {.compile = {.train = true, .replicas = 8}, .job = job});
  };
  EXPECT_EQ(run("link.bandwidth=1 GB/s").total.bound, "link");
  EXPECT_EQ(run("launch=1 s").total.bound, "launch");
  // A step takes 1.00 s, so 8 replicas could take 8 examples a second.
  EXPECT_THAT(opening_sentence(run("launch=1 s", {.input_rate = 0.08})),
              StartsWith("Limited by the input pipeline: a fast one saves 99.0%."));
}

// Full checkpointing repeats at most the forward pass, which is a third of a step's useful work.
TEST(Account, RecomputationIsApartFromPadding) {
  const auto step = [](Checkpoint policy) {
    return simulate(load_workload("bert-base", {.batch = 8}), load_chip("tpu-v3"),
                    {.compile = {.train = true, .checkpoint = policy}})
        .total;
  };
  EXPECT_EQ(step(Checkpoint::None).recomputation_cycles, Cycles(0));
  const Cost full = step(Checkpoint::Full);
  EXPECT_THAT(full.recomputation_cycles.real() / full.useful_cycles.real(),
              testing::AllOf(testing::Gt(0.2), testing::Lt(0.34)));
}

TEST(Account, NoLayerOrPhaseMovesBytesFasterThanHbmCan) {
  for (const RunOptions& options :
       {RunOptions{"resnet50", {}, {.compiler = CompilerMode::Best}},
        RunOptions{"gpt2", {.batch = 4}, {.train = true, .replicas = 4}},
        RunOptions{"llama3-8b", {.seq = 8192}}}) {
    const Result result = simulate(load_chip("tpu-v5e"), options);
    double bytes = 0;
    for (const LayerResult& layer : result.layers) {
      EXPECT_LE(layer.cost.hbm_bytes_per_second, 819e9 * 1.005) << layer.name;
      bytes += layer.cost.hbm_bytes_per_second * layer.cost.seconds;
    }
    EXPECT_NEAR(bytes / (result.total.hbm_read_bytes + result.total.hbm_write_bytes).real(), 1,
                1e-6);
  }
}

TEST(Account, ADetailedMemoryChangesOnlyTheMemoryStalls) {
  const Graph graph = matmul_graph(64, 1000, 3000);
  const Cost fast = simulate(graph, load_chip("tpu-v3")).total;
  Cost detailed = simulate(graph, load_chip("tpu-v3", {"hbm.model=command"})).total;
  EXPECT_NE(detailed.cycles, fast.cycles);
  detailed.breakdown[Cause::Memory] -= detailed.cycles - fast.cycles;
  EXPECT_EQ(detailed.breakdown, fast.breakdown);
}

}  // namespace
}  // namespace tpusim
