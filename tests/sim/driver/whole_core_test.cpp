// Whole runs on chips whose banks, PEs and network matter, and `--detail cycle` against the
// default.
#include <gmock/gmock.h>

#include <random>

#include "models/base/clock.h"
#include "sim/driver/compiled_run.h"
#include "sim/driver/simulate.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

RunOptions at_cycle_detail() {
  RunOptions options;
  options.simulation.detail = Detail::Cycle;
  return options;
}

Cost cost_on(const Graph& graph, const Keys& keys) {
  return simulate(graph, load_chip("tpu-v3", keys)).total;
}

double share_of_clocked(const Graph& graph, const ChipConfig& chip,
                        const CompileOptions& compile = {}) {
  RunOptions options = at_cycle_detail();
  options.compile = compile;
  return simulate(graph, chip, {.compile = compile}).total.cycles.real() /
         simulate(graph, chip, options).total.cycles.real();
}

TEST(CycleDetail, AgreesWithTheDefaultOnResNet50) {
  EXPECT_NEAR(share_of_clocked(load_workload("resnet50"), load_chip("tpu-v3")), 1, 0.03);
}

TEST(CycleDetail, AgreesWithTheDefaultOnBert) {
  EXPECT_NEAR(share_of_clocked(load_workload("bert-base"), load_chip("tpu-v3")), 1, 0.03);
}

TEST(CycleDetail, AgreesWithTheDefaultOnATrainingStep) {
  EXPECT_NEAR(share_of_clocked(load_workload("mlp"), load_chip("tpu-v3"), {.train = true}), 1,
              0.03);
}

TEST(CycleDetail, AgreesOnNineOfTenLayersWithFewBanksOrANarrowNetwork) {
  constexpr int kLayers = 40;
  int agreeing = 0;
  for (int seed = 0; seed < kLayers; ++seed) {
    std::mt19937 random(seed);
    const auto size = [&](int64_t most) { return 1 + static_cast<int64_t>(random()) % most; };
    Keys keys{"mxu.rows=32", "mxu.cols=32", "vmem.capacity=512KiB", "compiler.mode=best"};
    if (seed % 2 == 0) {
      keys.push_back(fmt::format("vmem.banks={}", size(3)));
      keys.push_back(fmt::format("vmem.bandwidth={}B/cycle", 32 << size(3)));
    } else {
      keys.push_back(fmt::format("cores={}", 1 + size(15)));
      keys.push_back(
          fmt::format("noc.topology={}", std::array{"crossbar", "ring", "mesh"}[seed % 3]));
      keys.push_back(fmt::format("noc.bandwidth={}B/cycle", 8 << size(3)));
    }
    const Shape sizes{size(600), size(600), size(600)};
    const Graph graph =
        seed % 4 < 2 ? matmul_graph(sizes[0], sizes[1], sizes[2])
                     : conv_graph({2, sizes[0] / 8 + 1, 20, 20}, sizes[1] / 4 + 1, {.size = 3});
    agreeing += std::abs(share_of_clocked(graph, load_chip("tpu-v3", keys)) - 1) <= 0.03 ? 1 : 0;
  }
  EXPECT_GE(agreeing, kLayers * 9 / 10);
}

// 1024^3 in bf16 has matrices of 2 MiB.
TEST(Multicast, ReadsTheOperandThatCoresShareOnce) {
  const Graph graph = matmul_graph(1024, 1024, 1024);
  const Cost shared = cost_on(graph, {"cores=4"});
  EXPECT_EQ(shared.hbm_read_bytes.count(), 2 * (2 << 20));
  EXPECT_LT(shared.cycles, cost_on(graph, {"cores=4", "noc.multicast=false"}).cycles);
}

// Each of four cores needs one whole operand and a quarter of the other, through its own link.
TEST(Network, ANarrowOneIsChargedToTheChipAndNotToHbm) {
  const Cost cost = cost_on(matmul_graph(1024, 1024, 1024), {"cores=4", "noc.bandwidth=16B/cycle"});
  EXPECT_GT(cost.cycles.count(), (2 << 20) * 5 / 4 / 16);
  EXPECT_GT(cost.breakdown[Cause::OnChip], cost.breakdown[Cause::Memory] * 10);
}

// The weights alone would take one core's link 33 MB / 32 B cycles.
TEST(Network, ANarrowOneDoesNotDriveTheCompilerToOneCore) {
  const Cost cost = cost_on(load_workload("mlp"), {"cores=16", "noc.bandwidth=32B/cycle"});
  EXPECT_LT(cost.cycles.count(), 33'000'000 / 32 / 4);
}

TEST(Network, JoinsAsManyAs256Cores) {
  const Graph graph = matmul_graph(32'768, 256, 256);
  const ChipConfig chip = load_chip(
      "tpu-v3", {"cores=256", "hbm.model=ideal", "noc.bandwidth=32B/cycle", "noc.topology=mesh"});
  const CompiledRun run = compile_run(graph, {}, chip, {});
  EXPECT_EQ(run.described.layers.at(0).mapping.cores, 256);
  const auto cycles = [&](NocTopology topology) {
    ChipSpec joined = chip.hardware;
    joined.noc.topology = topology;
    return trial_cycles(run.program, joined);
  };
  const Cycles on_mesh = cycles(NocTopology::Mesh);
  EXPECT_LT(cycles(NocTopology::Crossbar), on_mesh);
  EXPECT_LT(on_mesh, cycles(NocTopology::Ring));
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"cores=257"}), "at most 256");
}

TEST(Network, ALatencyIsInCyclesOrATime) {
  for (const std::string text : {"5", "5 cycles", "5Cycle", "5 ns", "4.2ns"}) {
    const ChipSpec chip = load_chip("tpu-v3", {"clock=1GHz", "noc.latency=" + text}).hardware;
    EXPECT_EQ(Clock(chip.clock).cycles_of(chip.noc.latency).count(), 5) << text;
  }
}

TEST(ProcessingElements, StagesCostAreaAndNarrowSumsSaveIt) {
  const auto area = [](const Keys& keys) {
    return simulate(matmul_graph(8, 8, 8), load_chip("tpu-v4", keys)).die.mm2[DiePart::Mxu];
  };
  EXPECT_GT(area({"mxu.pipeline=2"}), area({}));
  EXPECT_LT(area({"mxu.accumulator=bf16"}), area({}));
  EXPECT_LT(area({"mxu.accumulator=int16"}), area({}));
  EXPECT_EQ(area({"mxu.accumulator=bfloat16"}), area({"mxu.accumulator=bf16"}));
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"mxu.accumulator=int16"}), "multiply no integers");
}

TEST(ProcessingElements, NarrowSumsTakeHalfTheRoom) {
  const Graph graph = matmul_graph(128, 128, 128);
  EXPECT_EQ((cost_on(graph, {}).vmem_peak_bytes -
             cost_on(graph, {"mxu.accumulator=fp16"}).vmem_peak_bytes)
                .count(),
            2 * 128 * 128);
}

}  // namespace
}  // namespace tpusim
