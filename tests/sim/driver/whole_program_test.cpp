// What the compiler does across layers.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/cases.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
Graph trace(std::string_view text, int64_t batch = 1) {
  return parse_trace(text, "t.yaml", {.batch = batch});
}

Cost cost_of(const Graph& graph, const char* chip, const Keys& keys = {}) {
  return simulate(graph, load_chip(chip, keys)).total;
}

constexpr std::string_view kTwoLayers =
    "{inputs: {x: [128, 256]}, layers: [dense: 256, dense: 256]}";
constexpr Bytes kActivation{int64_t{128} * 256 * 2};

TEST(WholeProgram, AnActivationStaysInVmemOrInSharedMemory) {
  const Cost one_core = cost_of(trace(kTwoLayers), "tpu-v5e");
  EXPECT_EQ(one_core.hbm_write_bytes, kActivation);
  EXPECT_EQ(one_core.hbm_read_bytes, kActivation + Bytes(256) * 256 * 2 * 2);
  EXPECT_EQ(one_core.accesses.on_chip_bytes, Bytes(0));

  // 32 MiB is more than either core's VMEM.
  const Graph large = trace("{inputs: {x: [16384, 1024]}, layers: [dense: 1024, dense: 1024]}");
  const Cost shared = cost_of(large, "tpu-v4");
  EXPECT_EQ(shared.hbm_write_bytes, Bytes(32 << 20));
  EXPECT_GE(shared.accesses.on_chip_bytes, Bytes(64 << 20));
  EXPECT_GT(shared.busy[Unit::OnChip], Cycles(0));
  EXPECT_EQ(cost_of(large, "tpu-v4", {"cmem.capacity=0 B"}).hbm_write_bytes, Bytes(64 << 20));
}

TEST(WholeProgram, AnActivationStaysOnlyInWhatTheScopedVmemLeaves) {
  const auto written = [](Bytes left) {
    const std::string scoped = fmt::format("compiler.scoped_vmem={} B", (16 << 20) - left.count());
    return cost_of(trace(kTwoLayers), "tpu-v3", {scoped}).hbm_write_bytes;
  };
  EXPECT_EQ(written(kActivation), kActivation);
  EXPECT_EQ(written(kActivation - Bytes(1)), kActivation * 2);
  EXPECT_EQ(written(Bytes(0)), kActivation * 2);
}

TEST(WholeProgram, MobileNetWithEnoughVmemMovesOnlyItsWeightsInputAndResult) {
  const Graph graph = load_workload("mobilenet-v2");
  Bytes given;
  for (const Tensor& tensor : graph.tensors) {
    given += tensor.kind == TensorKind::Activation ? Bytes(0) : tensor.bytes();
  }
  const Cost cost = simulate(graph, unpadded_v3({"vmem.capacity=64 MiB"})).total;
  EXPECT_EQ(cost.hbm_read_bytes, given);
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(1000) * 2);
}

TEST(WholeProgram, WeightsThatSeveralLayersReadAreLoadedOnce) {
  const Graph graph = trace(R"(
inputs: {x: [8, 1024]}
layers:
  - dense: {name: first, features: 1024}
  - matmul: {with: first/weights, repeat: 9}
)");
  EXPECT_EQ(cost_of(graph, "tpu-v5e").hbm_read_bytes, Bytes(1024 + 8) * 1024 * 2);
  // Each of its two cores reads the input.
  EXPECT_EQ(cost_of(graph, "tpu-v4").hbm_read_bytes, Bytes(1024 + 2 * 8) * 1024 * 2);
}

TEST(WholeProgram, WeightsArriveWhileAnEarlierLayerComputes) {
  const auto cycles = [](std::string_view layers) {
    return cost_of(
        trace(fmt::format("{{inputs: {{x: [8192, 2048], y: [8, 4096]}}, layers: [{}]}}", layers)),
        "tpu-v5e");
  };
  constexpr std::string_view kBusy = "dense: {from: x, features: 2048}";
  const Cost busy = cycles(kBusy);
  const Cost thin = cycles("dense: {from: y, features: 4096}");
  const Cost both = cycles(fmt::format("{}, dense: {{from: y, features: 4096}}", kBusy));
  EXPECT_LT(both.cycles.real(), busy.cycles.real() + thin.cycles.real() / 2);
  EXPECT_EQ(both.hbm_read_bytes, busy.hbm_read_bytes + thin.hbm_read_bytes);
}

TEST(WholeProgram, ALaunchIsPaidOnce) {
  const Cost cost = cost_of(load_workload("mlp"), "tpu-v3", {"clock=1 GHz", "launch=5 us"});
  EXPECT_EQ(cost.breakdown[Cause::Launch], Cycles(5000));
}

TEST(WholeProgram, ALoneProgramCopiesItsWeightsBeforeItComputesIfTheyFit) {
  const auto microseconds = [](int64_t side, const char* key) {
    return 1e6 * cost_of(matmul_graph(512, side, side), "tpu-v5e", {key}).seconds;
  };
  // Measured by NPUsim's authors: a copy of 44.8 us and a kernel of 92.3, and no copy of 128 MiB.
  EXPECT_NEAR(microseconds(4096, "compiler.program_prefetch=true"), 137.2, 7);
  EXPECT_LT(microseconds(4096, "compiler.program_prefetch=false"), 105);
  EXPECT_EQ(microseconds(8192, "compiler.program_prefetch=true"),
            microseconds(8192, "compiler.program_prefetch=false"));
}

TEST(WholeProgram, VectorWorkHidesUnderTheArraysUnlessStepsAreSerial) {
  const auto cycles = [](const char* then, const char* key) {
    return cost_of(
               trace(fmt::format(
                   "{{inputs: {{x: [4096, 2048]}}, layers: [dense: {{features: 2048{}}}]}}", then)),
               "tpu-v5e", {key})
        .cycles.real();
  };
  const char* const overlapped = "compiler.serial_steps=false";
  const char* const serial = "compiler.serial_steps=true";
  EXPECT_LT(cycles(", then: gelu", overlapped), 1.02 * cycles("", overlapped));
  EXPECT_GT(cycles(", then: gelu", serial), 1.02 * cycles("", serial));
}

TEST(WholeProgram, SoftmaxLeavesItsExponentialsAndTheirSumToALayerOfTheirOwn) {
  const Result result = simulate(load_workload("attention"), load_chip("tpu-v5e"));
  ASSERT_EQ(result.layers.size(), 3);
  EXPECT_THAT(result.layers[0].members, testing::Contains("softmax/max"));
  EXPECT_THAT(result.layers[1].members, ElementsAre("softmax/exp", "softmax/sum"));
  EXPECT_THAT(result.layers[2].members, ElementsAre("softmax", "mix"));
  EXPECT_EQ(result.total.hbm_write_bytes, Bytes(12) * 512 * 64 * 2);
}

// Jouppi et al., ISCA 2017, measured 86 and 12.3 TOP/s on networks of about these sizes.
TEST(WholeProgram, TpuV1KeepsItsActivationsInItsUnifiedBuffer) {
  const auto run = [](std::string_view text, int64_t batch) {
    return simulate(trace(text, batch), load_chip("tpu-v1"), {.compile = {Precision::Int8}});
  };
  constexpr std::string_view kCnn =
      "{inputs: {x: [batch, 256, 19, 19]}, "
      "layers: [conv: {filters: 256, kernel: 3, padding: 1, then: relu, repeat: 16}]}";
  const Cost cnn = run(kCnn, 8).total;
  EXPECT_GT(cnn.flops_per_second, 75e12);
  EXPECT_LT(cnn.memory_stalls.awaiting[Traffic::Weights].real(), 0.02 * cnn.cycles.real());
  EXPECT_EQ(cnn.hbm_read_bytes, Bytes(16) * 9 * 256 * 256);
  EXPECT_EQ(cnn.hbm_write_bytes, Bytes(0));
  EXPECT_THAT(run(kCnn, 256).warnings, ElementsAre(HasSubstr("do not fit on the chip")));
  EXPECT_NEAR(
      run("{inputs: {x: [batch, 2000]}, layers: [dense: {features: 2000, then: relu, repeat: 5}]}",
          200)
          .total.flops_per_second,
      12.3e12, 0.15 * 12.3e12);
}

// The memories themselves throw past their capacity, so that finishing is half of the check.
TEST(WholeProgram, NoOnChipMemoryIsEverOverfilled) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = random_network(random);
    Keys keys = random_chip(random, 128);
    keys.push_back(fmt::format("vmem.capacity={} KiB", random.log_between(512, 8192)));
    keys.push_back(fmt::format("cmem.capacity={} KiB", random.pick({0, 0, 64, 1024})));
    keys.push_back(fmt::format("compiler.scoped_vmem={} KiB", random.pick({0, 384})));
    keys.push_back(fmt::format("compiler.program_prefetch={}", random.coin()));
    keys.push_back(fmt::format("hbm.weights_only={}", random.coin()));
    const ChipConfig chip = load_chip("tpu-v3", keys);
    RunOptions options;
    if (parameter_count(graph) > 0 && random.coin()) {
      options.compile = {
          .train = true, .replicas = random.between(1, 2), .accumulate = random.between(1, 2)};
    }
    const Result result = simulate(graph, chip, options);
    EXPECT_LE(result.total.vmem_peak_bytes, chip.hardware.vmem.capacity);
    for (const LayerResult& layer : result.layers) {
      const auto& shares = layer.cost.breakdown.values;
      EXPECT_EQ(std::accumulate(shares.begin(), shares.end(), Cycles(0)), layer.cost.cycles);
      EXPECT_GE(std::ranges::min(shares), Cycles(0));
      EXPECT_LE(layer.cost.mxu_utilization, 1);
    }
  }
}

TEST(WholeProgram, WeightsWithNoLayoutAreStoredAsTheyAreRead) {
  // Rows of 4096 weights would put every tile of 256 columns on half of the channels.
  const auto cycles = [](int64_t n) {
    return cost_of(matmul_graph(8, n, 14336), "tpu-v3", {"compiler.mode=best", "mxu.dataflow=os"})
        .cycles;
  };
  EXPECT_LE(cycles(4096), cycles(4160));
}

TEST(WholeProgram, WarnsWhereItsRulesOrItsFastMemoryDoNotApply) {
  const auto warnings = [](const Keys& keys) {
    return simulate(matmul_graph(8, 8, 8), load_chip("tpu-v3", keys)).warnings;
  };
  EXPECT_THAT(warnings({"hbm.queue_depth=2", "hbm.model=transfer"}),
              ElementsAre(HasSubstr("this hbm.queue_depth")));
  EXPECT_THAT(warnings({"hbm.mapping=row-group-channel-column-bank", "hbm.model=transfer"}),
              ElementsAre(HasSubstr("this hbm.mapping")));
  EXPECT_THAT(warnings({"hbm.queue_depth=2"}), ElementsAre());
  EXPECT_THAT(warnings({"mxu.dataflow=os"}), ElementsAre(HasSubstr("--compiler best")));
  EXPECT_THAT(warnings({"mxu.dataflow=os", "compiler.mode=best"}), ElementsAre());
}

TEST(WholeProgram, AWideFilterTakesOneFoldAtAnyBatch) {
  constexpr std::string_view kText =
      "layers: [conv: {input: [batch, 1, 4096], filters: 1, kernel: 128}]";
  EXPECT_LE(cost_of(trace(kText, 1), "tpu-v3").cycles, cost_of(trace(kText, 3), "tpu-v3").cycles);
}

}  // namespace
}  // namespace tpusim
