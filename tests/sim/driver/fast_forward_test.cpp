// When a run is fast-forwarded, and what its Result then says.
#include <gmock/gmock.h>

#include <numeric>

#include "sim/driver/replay.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/workload/workload.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

ChipConfig small_chip() {
  return load_chip("tpu-v3", {"mxu.rows=16", "mxu.cols=16", "vmem.capacity=64KiB"});
}

TEST(FastForward, IsUsedOnlyOnLongRunsAndSaysSo) {
  EXPECT_FALSE(simulate(load_workload("resnet50"), load_chip("tpu-v3")).fast_forwarded);
  const Graph graph = matmul_graph(3000, 3000, 3000);
  const Result fast = simulate(graph, small_chip());
  const Result exact = simulate(graph, small_chip(), {.compile = {.exact = true}});
  EXPECT_THAT(format_summary(fast), testing::HasSubstr("--exact"));
  EXPECT_THAT(format_json(fast), testing::HasSubstr("\"fast_forwarded\": true"));
  EXPECT_FALSE(exact.fast_forwarded);
  EXPECT_EQ(format_json(fast), format_json(simulate(graph, small_chip())));
  EXPECT_EQ(fast.total.hbm_read_bytes, exact.total.hbm_read_bytes);
  const Timeline& timeline = fast.timeline;
  EXPECT_EQ(std::ssize(timeline.busy[Unit::Mxu]),
            ceil_div(fast.total.cycles.count(), timeline.cycles_per_bin.count()));
}

TEST(FastForward, AProbeSeesEveryStepUnlessItOnlyNotesTimestamps) {
  struct LastStore : SpanObserver {
    void transfer_finished(const Copy& /*copy*/, Cycles now) override { at = now; }
    Cycles at;
  } last;
  const Graph graph = matmul_graph(3000, 3000, 3000);
  EXPECT_FALSE(simulate(graph, small_chip(), {}, {.probes = {.spans = {&last}}}).fast_forwarded);
  const Result fast =
      simulate(graph, small_chip(), {}, {.probes = {.spans = {&last}}, .timestamps = {&last.at}});
  EXPECT_TRUE(fast.fast_forwarded);
  EXPECT_NEAR(last.at.real(), fast.total.cycles.real(), 1);
}

TEST(FastForward, AStallFreeRunKeepsItsVeryCycles) {
  const ChipConfig chip =
      load_chip("textbook", {"mxu.rows=8", "mxu.cols=8", "vmem.capacity=16KiB"});
  for (const Graph& graph :
       {matmul_graph(1501, 1703, 1907), load_workload("bert-base", {.seq = 200})}) {
    const Result fast = simulate(graph, chip);
    const Result exact = simulate(graph, chip, {.compile = {.exact = true}});
    ASSERT_TRUE(fast.fast_forwarded);
    for (size_t at = 0; at < exact.layers.size(); ++at) {
      EXPECT_EQ(fast.layers[at].cost.breakdown, exact.layers[at].cost.breakdown) << at;
    }
  }
}

TEST(FastForward, EachOfManyBlocksKeepsItsOwnTime) {
  const Graph graph = load_workload("bert-base", {.batch = 8, .dims = {{"depth", 20}}});
  const ChipConfig chip =
      load_chip("tpu-v3", {"mxu.rows=32", "mxu.cols=32", "vmem.capacity=128KiB"});
  const Result fast = simulate(graph, chip);
  const Result exact = simulate(graph, chip, {.compile = {.exact = true}});
  ASSERT_TRUE(fast.fast_forwarded);
  for (size_t at = 0; at < exact.layers.size(); ++at) {
    const double cycles = exact.layers[at].cost.cycles.real();
    EXPECT_NEAR(fast.layers[at].cost.cycles.real(), cycles, 0.03 * cycles + 2000) << at;
  }
}

struct TransferCounter : SpanObserver {
  void transfer_finished(const Copy& /*copy*/, Cycles /*now*/) override { ++transfers; }
  int64_t transfers = 0;
};

// Each block routes its tokens in its own way, so no two have the same kernels.
TEST(FastForward, SkipsMostBlocksOfAMixture) {
  const Graph graph = load_workload(
      "mixtral-8x7b",
      {.batch = 32, .dims = {{"depth", 24}, {"width", 1024}, {"heads", 8}, {"hidden", 2048}}});
  const ChipConfig chip = load_chip("tpu-v3");
  TransferCounter some;
  TransferCounter all;
  Cycles unused;
  const Result fast = simulate(graph, chip, {.takes_account = false},
                               {.probes = {.spans = {&some}}, .timestamps = {&unused}});
  const Result exact =
      simulate(graph, chip, {.takes_account = false}, {.probes = {.spans = {&all}}});
  EXPECT_LT(some.transfers, all.transfers / 3);
  EXPECT_NEAR(fast.total.cycles.real() / exact.total.cycles.real(), 1, 0.005);
  EXPECT_EQ(fast.total.hbm_read_bytes, exact.total.hbm_read_bytes);
}

// Each block computes for 1.05 ms, and its collective takes 1.17 ms of a link. The collectives
// start six blocks ahead and have ended before the first block, so the first fifty blocks wait for
// none.
TEST(FastForward, DoesNotTakeTheLeadOfPrefetchingForThePaceOfTheBlocks) {
  constexpr int kBlocks = 250;
  constexpr int kLead = 6;
  std::string text = R"(format 1
    chip tpu-v4
    set link.bandwidth=10GB/s
    set link.payload_percent=100
    tensor x bytes=1 MiB given
    kernel send
      collective c
      start c
    end
    kernel rest
      vector alu=16000000000
    end
    kernel work
      input x
      collective c
      buffer tile slots=2 bytes=16 KiB
      semaphore free tokens=2
      await c
      repeat i to=538
        acquire free
        load from=x to=tile[i] bytes=4096 after=free
        multiply m=2048 n=512 k=128 reads=tile[i] after=load
        release free after=matrix
      end
    end
  )";
  for (int block = 0; block < kBlocks; ++block) {
    text += fmt::format("collective c{0} for=send{0}\nring\nstep bytes=11700000\nend\n", block);
  }
  for (int block = -kLead; block < kBlocks; ++block) {
    if (block + kLead < kBlocks) {
      text += fmt::format("launch send{0} after={1}\ncore send c=c{0}\nend\n", block + kLead,
                          block >= 0 ? fmt::format("work{}", block) : "none");
    }
    if (block == -1) {
      text += "launch work0\ncore rest\nend\n";
    } else if (block >= 0) {
      text += fmt::format("launch work{}\ncore work x=x c=c{}\nend\n", block + 1, block);
    }
  }
  const ir::ProgramFile file = ir::parse_program(text, "p");
  const Result fast = replay(file, {.takes_account = false});
  const Result exact = replay(file, {.compile = {.exact = true}, .takes_account = false});
  EXPECT_TRUE(fast.fast_forwarded);
  EXPECT_GT(exact.total.seconds, kBlocks * 1.17e-3);
  EXPECT_NEAR(fast.total.seconds / exact.total.seconds, 1, 0.005);
}

/// A loop of 0.43 s, in which a link could send some 18 GiB, beside a collective of so many steps.
ir::ProgramFile loop_beside_collective(int steps, const std::string& step_bytes) {
  std::string text = "format 1\nchip tpu-v4\ncollective c for=send\nring\n";
  for (int step = 0; step < steps; ++step) {
    text += "step bytes=" + step_bytes + "\n";
  }
  return ir::parse_program(text + R"(end
    tensor x bytes=1 GiB given
    kernel send
      input x
      collective c
      buffer tile slots=2 bytes=16 KiB
      semaphore free tokens=2
      start c
      repeat i to=110000
        acquire free
        load from=x + 4096*i to=tile[i] bytes=4096 after=free
        multiply m=4096 n=512 k=128 reads=tile[i] after=load
        release free after=matrix
      end
    end
    kernel receive
      collective c
      await c
    end
    launch send
      core send x=x c=c
    end
    launch receive
      core receive c=c
    end)",
                           "p");
}

void expect_close_to_exact(const ir::ProgramFile& file, bool skips_beside_collective) {
  struct TileCounter : SpanObserver {
    void transfer_finished(const Copy& copy, Cycles /*now*/) override {
      tiles += copy.tensor == 0 ? 1 : 0;
    }
    int64_t tiles = 0;
  } counter;
  Cycles unused;
  const Result fast = replay(file, {}, {.probes = {.spans = {&counter}}, .timestamps = {&unused}});
  const Result exact = replay(file, {.compile = {.exact = true}});
  EXPECT_EQ(counter.tiles < 20'000, skips_beside_collective);
  const double tolerance = 0.005 * exact.total.cycles.real();
  EXPECT_NEAR(fast.total.cycles.real(), exact.total.cycles.real(), tolerance);
  EXPECT_NEAR(fast.total.busy[Unit::Link].real(), exact.total.busy[Unit::Link].real(), tolerance);
  EXPECT_NEAR(fast.layers[1].cost.cycles.real(), exact.layers[1].cost.cycles.real(), tolerance);
}

TEST(FastForward, ACollectiveGoesOnWhileIterationsAreSkipped) {
  expect_close_to_exact(loop_beside_collective(300, "32 MiB"), true);
  expect_close_to_exact(loop_beside_collective(900, "32 MiB"), true);
}

TEST(FastForward, SkipsNothingBesideChunksThatAreLargeEnoughToStallTheLoop) {
  expect_close_to_exact(loop_beside_collective(1, "8 GiB"), false);
}

TEST(FastForward, DoesNotTakeALoopThatACollectiveSlowsForItsUsualPace) {
  const Graph graph = load_workload("llama3-8b", {.seq = 2048});
  const ChipConfig chip = load_chip("v5p-8192");
  RunOptions options{.compile = {.train = true}};
  options.compile.mesh = parse_mesh("fsdp=4096", "mesh", 4096);
  const Result fast = simulate(graph, chip, options);
  ASSERT_TRUE(fast.fast_forwarded);
  options.compile.exact = true;
  EXPECT_NEAR(fast.total.seconds / simulate(graph, chip, options).total.seconds, 1, 0.005);
}

TEST(FastForward, SkipsVisitsToExpertsAndNoLayerSeemsBetterMappedThanItCanBe) {
  const Graph graph = load_workload("mixtral-8x7b", {.batch = 8, .dims = {{"depth", 1}}});
  const ChipConfig chip = load_chip("tpu-v6e", {"compiler.scoped_vmem=2MiB", "vmem.capacity=4MiB"});
  const Result fast = simulate(graph, chip);
  ASSERT_TRUE(fast.fast_forwarded);
  EXPECT_NEAR(
      fast.total.seconds / simulate(graph, chip, {.compile = {.exact = true}}).total.seconds, 1,
      0.005);
  for (const LayerResult& layer : fast.layers) {
    EXPECT_LE(layer.cost.mapping_efficiency, 1) << layer.name;
  }
}

TEST(Progress, TheDetailedModelsReportFromWithinABlock) {
  for (const char* model : {"mxu.model=wired", "mxu.model=clocked", "hbm.model=command"}) {
    const bool is_wired = std::string_view(model).ends_with("wired");
    const Graph graph = is_wired ? matmul_graph(300, 8, 8) : matmul_graph(60'000, 16, 16);
    const ChipConfig chip = load_chip("tpu-v3", {"mxu.rows=8", "mxu.cols=8", model});
    std::vector<double> heard;
    const Result result =
        simulate(graph, chip, {}, {.progress = [&](double done) { heard.push_back(done); }});
    EXPECT_EQ(result.total.cycles, simulate(graph, chip).total.cycles) << model;
    ASSERT_GT(heard.size(), 20) << model;
    EXPECT_TRUE(std::ranges::is_sorted(heard)) << model;
    EXPECT_GT(heard.back(), 0.3) << model;
  }
}

}  // namespace
}  // namespace tpusim
