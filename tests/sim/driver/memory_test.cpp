#include <gtest/gtest.h>

#include "models/memory/dram/transfer_model.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

/// One v3 core's memory: 32 pseudo-channels that take 32 B in turn, and rows of 1 KiB.
double nanoseconds(int64_t run, int64_t count, int64_t stride) {
  AccessPattern pattern{.run = Bytes(run)};
  pattern.repeat(count, stride);
  return TransferModel(HbmSpec()).serve(pattern, false, Picoseconds(0)).real() / 1000;
}

TEST(TransferModel, ASequentialReadRunsAtThePeakBetweenRefreshes) {
  EXPECT_NEAR(nanoseconds(900'000, 1, 0), 2000 + 14 + 14, 10);
  // Each tREFI of 3900 ns loses tRFC = 350 ns, and tRTP + tRP + tRCD = 33 ns.
  EXPECT_NEAR(nanoseconds(900'000'000, 1, 0), 2e6 * 3900 / (3900 - 383), 4000);
}

TEST(TransferModel, NarrowRunsPayForWholeBursts) {
  EXPECT_NEAR(nanoseconds(4, 8192, 32), nanoseconds(8192 * int64_t{32}, 1, 0), 5);
}

TEST(TransferModel, AStrideThatStaysOnOneBankPaysARowCycleForEachRun) {
  // tRAS + tRP is 48 ns, before rounding to clocks of 1.14 ns.
  EXPECT_NEAR(nanoseconds(32, 50, 512 << 10), 49 * 48 + 28, 49 * 2);
}

TEST(MemoryStalls, BothSplitsAddUpAndNameWhatWasAwaited) {
  const auto stalls_of = [](const Graph& graph) {
    const Cost cost = simulate(graph, load_chip("tpu-v3")).total;
    const MemoryStalls& stalls = cost.memory_stalls;
    const auto& [weights, activations, kv_cache, write_back, collectives] = stalls.awaiting.values;
    EXPECT_EQ(weights + activations + write_back, cost.breakdown[Cause::Memory]);
    EXPECT_EQ(stalls.latency + stalls.bandwidth, cost.breakdown[Cause::Memory]);
    return stalls;
  };
  const MemoryStalls thin = stalls_of(matmul_graph(8, 8192, 8192));
  EXPECT_GT(thin.awaiting[Traffic::Weights], thin.awaiting[Traffic::Activations] * 2);
  EXPECT_GT(thin.bandwidth, thin.latency * 5);
  const MemoryStalls outer = stalls_of(matmul_graph(4096, 4096, 8));
  EXPECT_GT(outer.awaiting[Traffic::WriteBack], outer.awaiting[Traffic::Weights] * 5);
  const MemoryStalls tiny = stalls_of(matmul_graph(8, 8, 8));
  EXPECT_GT(tiny.latency, tiny.bandwidth * 2);
}

// Rarely, a transfer ends just before a refresh under one model and waits it out under the other.
TEST(MemoryModels, TransferIsWithinThreePercentOfCommand) {
  constexpr double kRefreshCycles = 0.94 * 383;
  int split_by_a_refresh = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Graph graph = random_layer(random, 1500);
    const Result fast = simulate(graph, load_chip("tpu-v3"));
    const Cost exact = simulate(graph, load_chip("tpu-v3", {"hbm.model=command"})).total;
    SCOPED_TRACE(describe_case(fast, {}));
    const double gap = std::abs((fast.total.cycles - exact.cycles).real());
    if (gap > 0.03 * exact.cycles.real()) {
      EXPECT_NEAR(gap, kRefreshCycles, 0.01 * exact.cycles.real());
      ++split_by_a_refresh;
    }
    if (exact.hbm_read_bytes > Bytes(1 << 18)) {
      EXPECT_NEAR(fast.total.row_hit_rate, exact.row_hit_rate, 0.1);
    }
    EXPECT_EQ(fast.total.hbm_read_bytes, exact.hbm_read_bytes);
  }
  EXPECT_LE(split_by_a_refresh, 1);
}

TEST(MemoryModels, TheyAgreeOnResNet50) {
  const auto cycles = [](const char* model) {
    return simulate(load_chip("tpu-v3", {model}), {.workload = "resnet50"}).total.cycles.real();
  };
  EXPECT_NEAR(cycles("hbm.model=transfer") / cycles("hbm.model=command"), 1, 0.03);
}

}  // namespace
}  // namespace tpusim
