#include <gtest/gtest.h>

#include "models/base/integer.h"
#include "tests/models/array/array_driver.h"

namespace tpusim {
namespace {

constexpr Dataflow kWs = Dataflow::WeightStationary;
constexpr Dataflow kOs = Dataflow::OutputStationary;
constexpr Dataflow kIs = Dataflow::InputStationary;

MxuSpec textbook(int64_t rows, int64_t cols, Dataflow dataflow) {
  return {.rows = rows, .cols = cols, .dataflow = dataflow, .overlap = false};
}

Submission matmul(int64_t m, int64_t n, int64_t k) { return {.block = {.m = m, .n = n, .k = k}}; }

class ArrayTiming : public testing::TestWithParam<MxuModel> {
 protected:
  static std::vector<Completion> run(const MxuSpec& mxu, const std::vector<Submission>& blocks) {
    return run_blocks(mxu, GetParam(), blocks);
  }
  static int64_t cycles(const MxuSpec& mxu, const std::vector<Submission>& blocks) {
    return run(mxu, blocks).at(blocks.size() - 1).end.count();
  }
};

INSTANTIATE_TEST_SUITE_P(Models, ArrayTiming, testing::Values(MxuModel::Timed, MxuModel::Clocked),
                         [](const auto& model) {
                           return model.param == MxuModel::Timed ? "Timed" : "Clocked";
                         });

TEST_P(ArrayTiming, FollowsTheTextbookFormulas) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t r = draw(random, 1, 9);
    const int64_t c = draw(random, 1, 9);
    const int64_t m = draw(random, 1, 20);
    const int64_t n = draw(random, 1, 20);
    const int64_t k = draw(random, 1, 20);
    EXPECT_EQ(cycles(textbook(r, c, kWs), {matmul(m, n, k)}),
              ceil_div(k, r) * ceil_div(n, c) * (m + 2 * r + c - 2));
    EXPECT_EQ(cycles(textbook(r, c, kIs), {matmul(m, n, k)}),
              ceil_div(k, r) * ceil_div(m, c) * (n + 2 * r + c - 2));
    EXPECT_EQ(cycles(textbook(r, c, kOs), {matmul(m, n, k)}),
              ceil_div(m, r) * ceil_div(n, c) * (k + r + c - 2) + 1);
  }
}

TEST_P(ArrayTiming, OutputStationary4x4x4DrainsItsLastSumAfterTheMacInCycle10) {
  EXPECT_EQ(cycles(textbook(4, 4, kOs), {matmul(4, 4, 4)}), 10 + 1);
}

TEST_P(ArrayTiming, ASinglePeDoesAtMostOneMacACycle) {
  EXPECT_EQ(cycles(textbook(1, 1, kWs), {matmul(1, 1, 1)}), 2);
  EXPECT_EQ(cycles(textbook(1, 1, kWs), {matmul(2, 2, 2)}), 12);
  EXPECT_EQ(cycles(textbook(1, 1, kOs), {matmul(1, 1, 1)}), 2);
  EXPECT_EQ(cycles(textbook(1, 1, kOs), {matmul(2, 2, 2)}), 9);
}

TEST_P(ArrayTiming, TheNextBlocksWeightsLoadBehindTheCurrentStream) {
  const std::vector<Completion> expected{{Cycles(30), {Cycles(4), Cycles(10), Cycles(10), 2}},
                                         {Cycles(40), {Cycles(24), Cycles(10), Cycles(10), 1}}};
  EXPECT_EQ(run({.rows = 4, .cols = 4}, {matmul(10, 4, 8), matmul(10, 4, 4)}), expected);
}

TEST_P(ArrayTiming, TwoBusesLoadAColumnInHalfTheTime) {
  EXPECT_EQ(run({.rows = 8, .cols = 4, .load_rate = 2}, {matmul(1, 4, 24)}).at(0).streaming,
            (PeriodicInterval{Cycles(4), Cycles(1), Cycles(4), 3}));
}

TEST_P(ArrayTiming, TwoRowsACycleHalveTheStreamButNotTheLoad) {
  EXPECT_EQ(run({.rows = 4, .cols = 4, .rows_per_cycle = 2}, {matmul(19, 4, 8)}).at(0).streaming,
            (PeriodicInterval{Cycles(4), Cycles(10), Cycles(10), 2}));
}

TEST_P(ArrayTiming, ShortStreamsWaitForTheirWeights) {
  EXPECT_EQ(run({.rows = 8, .cols = 4}, {matmul(1, 4, 24)}).at(0).streaming,
            (PeriodicInterval{Cycles(8), Cycles(1), Cycles(8), 3}));
}

TEST_P(ArrayTiming, AShortOutputStationaryWaveDrainsOnlyAfterTheLongOneBeforeIt) {
  const auto ends =
      run({.rows = 8, .cols = 2, .dataflow = kOs}, {matmul(8, 2, 20), matmul(8, 2, 1)});
  EXPECT_EQ((ends.at(1).end - ends.at(0).end).count(), 8);
}

// Alone, a fold of 4 rows takes 4 cycles to load, 4 to stream and 6 to drain. The second block
// starts at cycle 4, and is fed in the 4 cycles after that, while the first is still in the grid.
TEST_P(ArrayTiming, AStallHoldsUpEveryBlockInTheGrid) {
  Submission starved = matmul(4, 4, 4);
  starved.stalls = Cycles(50);
  const auto ends = run({.rows = 4, .cols = 4}, {matmul(4, 4, 4), starved, matmul(4, 4, 4)});
  EXPECT_EQ(ends.at(0).end.count(), 14 + 50);
  EXPECT_EQ(ends.at(1).end.count(), 4 + 14 + 50);
  EXPECT_EQ(ends.at(2).end.count(), 8 + 14 + 50);
}

// A sum passes 3 stages in each of 4 rows, and the last column is 3 cycles behind the first.
TEST_P(ArrayTiming, ASumPassesEveryStageOfEveryRow) {
  const auto ends = run({.rows = 4, .cols = 4, .pipeline = 3}, {matmul(10, 4, 4)});
  EXPECT_EQ(ends.at(0).end.count(), 4 + 10 + (3 * 4 - 1) + 3);
}

TEST_P(ArrayTiming, ASumThatStaysIsAddedToOnceItHasLeftThePipeline) {
  const auto cycles = [&](int64_t stages) {
    return run({.rows = 4, .cols = 4, .dataflow = kOs, .pipeline = stages}, {matmul(4, 4, 10)})
        .at(0)
        .end;
  };
  EXPECT_EQ((cycles(3) - cycles(1)).count(), 2 * 10);
}

TEST_P(ArrayTiming, ArraysShareTheFoldsThoughSomeGetNone) {
  EXPECT_EQ(run({.count = 4, .rows = 4, .cols = 4}, {matmul(9, 20, 4)}).at(0).streaming.count, 2);
}

TEST_P(ArrayTiming, LanesShareTheFoldsAndASlowMultiplierStretchesTheStream) {
  MxuSpec mxu = textbook(4, 4, kWs);
  mxu.rate[DataType::BFloat16] = 2;
  EXPECT_EQ(cycles(mxu, {matmul(5, 8, 8)}), 2 * (5 + 10));
  mxu.rate[DataType::BFloat16] = 0.125;
  EXPECT_EQ(cycles(mxu, {matmul(5, 8, 8)}), 4 * (8 * 5 + 10));
}

TEST_P(ArrayTiming, PassesAreMoreFoldsOrWhereSumsStayMoreSteps) {
  Submission block = matmul(4, 4, 8);
  block.block.passes = 3;
  EXPECT_EQ(cycles(textbook(4, 4, kWs), {block}), 3 * 2 * (4 + 10));
  EXPECT_EQ(cycles(textbook(4, 4, kOs), {block}), 3 * 8 + 6 + 1);
}

Submission random_submission(std::mt19937& random, const MxuSpec& mxu) {
  const Arithmetic arithmetic = random_arithmetic(random);
  return {.block = {.groups = draw(random, 1, 2),
                    .m = draw(random, 1, 14),
                    .n = draw(random, 1, 14),
                    .k = draw(random, 1, 14),
                    .taps = draw(random, 1, 2),
                    .slices = mxu.dataflow == kOs ? 1 : draw(random, 1, 3),
                    .type = arithmetic.type,
                    .passes = arithmetic.passes},
          .stalls = Cycles(draw(random, 0, 1) * draw(random, 0, 30)),
          .delay = Cycles(draw(random, 0, 1) * draw(random, 0, 150)),
          .when_idle = draw(random, 0, 4) == 0};
}

TEST(ArrayModels, ClockedAndTimedFinishEveryBlockOnTheSameCycle) {
  for (int seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    const MxuSpec mxu = random_mxu(random);
    std::vector<Submission> blocks(draw(random, 1, 6));
    for (Submission& block : blocks) {
      block = random_submission(random, mxu);
    }
    const std::vector<Completion> clocked = run_blocks(mxu, MxuModel::Clocked, blocks);
    ASSERT_EQ(clocked.size(), blocks.size()) << "seed " << seed;
    ASSERT_EQ(clocked, run_blocks(mxu, MxuModel::Timed, blocks)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tpusim
