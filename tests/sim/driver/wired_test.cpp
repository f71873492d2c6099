#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/support/cases.h"
#include "tests/support/grid_recorder.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

struct Outcome {
  GridRecorder registers;
  std::vector<float> sums;
  std::vector<float> expected;
  Result result;
};

/// A matmul of small whole numbers, whose sums are exact in any order, on a chip with slow memory.
Outcome run_seed(int seed, const std::string& model) {
  Random random(seed);
  std::vector<std::string> keys = random_chip(random, 8);
  keys.push_back(fmt::format("hbm.bandwidth={} GB/s", random.pick({1, 4, 25, 900})));
  keys.push_back(fmt::format("dma.setup={} ns", random.between(0, 50)));
  keys.push_back("mxu.model=" + model);
  const int64_t m = random.between(1, 30);
  const int64_t n = random.between(1, 30);
  const int64_t k = random.between(1, 30);
  std::vector<float> operands((m + n) * k);
  std::ranges::generate(operands, [&] { return static_cast<float>(random.between(-99, 99)); });
  Outcome outcome{GridRecorder(), std::vector<float>(m * n), std::vector<float>(m * n), {}};
  const BlockValues values{
      {operands.data(), k, 1}, {&operands[m * k], n, 1}, {outcome.sums.data(), n, 1}};
  for (int64_t i = 0; i < m * n; ++i) {
    for (int64_t step = 0; step < k; ++step) {
      outcome.expected[i] += values.lhs.at(i / n, step) * values.rhs.at(step, i % n);
    }
  }
  outcome.result = simulate_values(matmul_graph(m, n, k), model == "timed" ? BlockValues() : values,
                                   unpadded_v3(keys), {}, {.probes = {.grid = &outcome.registers}});
  return outcome;
}

TEST(WiredChip, HoldsTheBitsOfClockedAndTakesTheCyclesOfTimedUnderMemoryStalls) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Outcome wired = run_seed(seed, "wired");
    const Outcome clocked = run_seed(seed, "clocked");
    ASSERT_TRUE(wired.registers.matches(clocked.registers));
    ASSERT_EQ(wired.sums, wired.expected);
    ASSERT_EQ(clocked.sums, wired.expected);
    ASSERT_EQ(wired.result.total.breakdown, clocked.result.total.breakdown);
    ASSERT_EQ(wired.result.total.breakdown, run_seed(seed, "timed").result.total.breakdown);
  }
}

TEST(WiredChip, AGridTooLargeToBuildIsRefused) {
  EXPECT_INPUT_ERROR(
      unpadded_v3({"mxu.model=wired", "mxu.count=1", "mxu.rows=256", "mxu.cols=257"}), "65792",
      "wired takes at most 65536");
}

}  // namespace
}  // namespace tpusim
