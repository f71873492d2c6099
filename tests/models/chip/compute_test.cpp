// The vector unit, the arrays, and chips of several cores.
#include <gmock/gmock.h>

#include "tests/models/chip/hand_program.h"

namespace tpusim::hand {
namespace {

using testing::ElementsAre;

TEST(VectorLoops, TakeTheTimeOfTheResourceThatTheyUseMost) {
  ChipSpec chip = small_chip();
  chip.vector.transcendental_cycles = 3;
  chip.vector.cross_lane_cycles = 8;
  chip.vector.gather_cycles = 10;
  chip.vector.scatter_cycles = 100;
  chip.vmem.bandwidth = {100};
  const auto time = [&](const VectorWork& work) {
    return run_kernel(chip, {vector_loop(work)}).cycles;
  };
  // 1000 elements are 100 registers. Two ALUs take 50 cycles, which the other resources overlap,
  // except for their work on the first register or on the last.
  EXPECT_EQ(time({.alu = 1000}), 50);
  EXPECT_EQ(time({.alu = 1000, .transcendental = 100, .cross_lane = 50}), 50 + 3 + 8);
  EXPECT_EQ(time({.alu = 1000, .transcendental = 1000}), 1 + 100 * 3);
  EXPECT_EQ(time({.alu = 1000, .transcendental = 1000, .cross_lane = 1000}), 1 + 3 + 100 * 8);
  // Loads and stores go on at once, each at the port's 100 bytes a cycle.
  EXPECT_EQ(time({.alu = 1000, .loads = Bytes(7000), .stores = Bytes(6000)}), 70 + 1 + 1);
  EXPECT_EQ(time({.alu = 1000, .loads = Bytes(6000), .stores = Bytes(9000)}), 90);
  // Gathers and scatters both go through the scalar unit, so their times add.
  EXPECT_EQ(time({.alu = 1000, .gathers = 4, .scatters = 2}), 4 * 10 + 2 * 100 + 1);
  // A part of a cycle is a whole one.
  EXPECT_EQ(time({.alu = 1001}), 51);
}

TEST(VectorLoops, RunOneAtATimeAndEachPaysItsOverhead) {
  ChipSpec chip = small_chip();
  chip.vector.loop_cycles = 5;
  const Outcome outcome = run_kernel(chip, {vector_for(30).in(Queue::Prepare), vector_for(20)});
  EXPECT_EQ(outcome.cycles, (30 + 5) + (20 + 5));
  EXPECT_EQ(outcome.layers[0].busy[Unit::Vector], Cycles(60));
}

class Blocks : public testing::TestWithParam<MxuModel> {
 protected:
  Blocks() { chip.mxu.model = GetParam(); }

  ChipSpec chip = small_chip();
};

INSTANTIATE_TEST_SUITE_P(Models, Blocks, testing::Values(MxuModel::Timed, MxuModel::Clocked),
                         [](const auto& model) {
                           return model.param == MxuModel::Timed ? "Timed" : "Clocked";
                         });

TEST_P(Blocks, LoadStreamAndDrain) {
  EXPECT_EQ(run_kernel(chip, {multiply(90)}).cycles, 4 + 90 + 6);
}

TEST_P(Blocks, OverlapTheirFoldsUnlessTheArrayCannot) {
  EXPECT_EQ(run_kernel(chip, {multiply(90, 8)}).cycles, 4 + 90 + 90 + 6);
  chip.mxu.overlap = false;
  EXPECT_EQ(run_kernel(chip, {multiply(90, 8)}).cycles, 2 * (4 + 90 + 6));
}

TEST_P(Blocks, WithShortFoldsWaitForTheWeightsToLoad) {
  // Three folds load for 4 cycles each, and only the last one's 2 rows and drain are exposed.
  EXPECT_EQ(run_kernel(chip, {multiply(2, 12)}).cycles, 3 * 4 + 2 + 6);
}

TEST_P(Blocks, RunAFoldOnEachArray) {
  // Three folds on two arrays are two waves.
  chip.mxu.count = 2;
  EXPECT_EQ(run_kernel(chip, {multiply(90, 8)}).cycles, 4 + 90 + 6);
  EXPECT_EQ(run_kernel(chip, {multiply(90, 12)}).cycles, 4 + 90 + 90 + 6);
}

TEST_P(Blocks, FollowEachOtherWithoutAGapUnlessOneWaitsForTheOther) {
  EXPECT_EQ(run_kernel(chip, {multiply(90), multiply(40)}).cycles, 4 + 90 + 40 + 6);
  EXPECT_EQ(run_kernel(chip, {multiply(90), multiply(40).after(Queue::Matrix, 1)}).cycles,
            100 + 50);
}

TEST_P(Blocks, AreStalledByANarrowVmemPort) {
  // A fold reads 90 x 4 + 4 x 4 elements of 2 bytes, which takes 752 / 4 = 188 cycles.
  chip.vmem.bandwidth = {4};
  EXPECT_EQ(run_kernel(chip, {multiply(90, 8)}).cycles, 4 + 188 + 188 + 6);
}

TEST_P(Blocks, RunBesideTheVectorUnit) {
  const Outcome outcome = run_kernel(chip, {multiply(90), vector_for(70)});
  EXPECT_EQ(outcome.cycles, 100);
  EXPECT_EQ(outcome.layers[0].busy[Unit::Mxu], Cycles(100));
  EXPECT_EQ(outcome.layers[0].busy[Unit::Vector], Cycles(70));
}

ChipSpec two_cores() {
  ChipSpec chip = small_chip();
  chip.cores = 2;
  return chip;
}

TEST(SeveralCores, EachHasItsOwnArraysAndVectorUnit) {
  EXPECT_EQ(run_kernel(two_cores(), {multiply(90), multiply(90).on_core(1)}).cycles, 100);
  EXPECT_EQ(run_kernel(two_cores(), {vector_for(30), vector_for(50).on_core(1)}).cycles, 50);
}

TEST(SeveralCores, EachHasItsOwnDmaSlotsButAllShareHbm) {
  ChipSpec chip = two_cores();
  chip.dma.outstanding = 1;
  chip.dma.setup = cycles(20);
  EXPECT_THAT(run_kernel(chip, {load(1600), load(1600).on_core(1)}).transfer_ends,
              ElementsAre(120, 220));
}

TEST(SeveralCores, EachCountsOnlyItsOwnCommands) {
  // Core 0's load ends at 100, but core 1 waits for its own, which ends at 200.
  EXPECT_EQ(run_kernel(two_cores(), {load(1600), load(1600).on_core(1),
                                     vector_for(30).on_core(1).after(Queue::Load, 1)})
                .cycles,
            200 + 30);
}

TEST(SeveralCores, AllFinishComputingAKernelBeforeAnyComputesTheNext) {
  EXPECT_THAT(run(two_cores(),
                  {kernel(0), vector_for(10), vector_for(80).on_core(1), kernel(1), vector_for(30)})
                  .layer_cycles,
              ElementsAre(80, 30));
}

}  // namespace
}  // namespace tpusim::hand
