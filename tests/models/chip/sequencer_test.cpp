// When commands issue, and to which layer their cycles go. On small_chip(), a copy of 1600 bytes
// and multiply(90) each take 100 cycles.
#include <gmock/gmock.h>

#include <stdexcept>

#include "tests/models/chip/hand_program.h"

namespace tpusim::hand {
namespace {

using testing::ElementsAre;

TEST(Launch, IsPaidOnceAndBookedToTheFirstLayer) {
  ChipSpec chip = small_chip();
  chip.launch = cycles(50);
  EXPECT_THAT(run(chip, {kernel(0), vector_for(30), kernel(1), vector_for(20)}).layer_cycles,
              ElementsAre(50 + 30, 20));
}

TEST(Launch, HoldsBackCopiesUntilTheNextClockEdge) {
  ChipSpec chip = small_chip();
  chip.launch = cycles(50) + Picoseconds(1);
  EXPECT_THAT(run_kernel(chip, {load(1600)}).transfer_ends, ElementsAre(51 + 100));
}

TEST(Queues, IssueInOrderButDoNotBlockEachOther) {
  // The long load waits until 50. The short one is stuck behind it only in the same queue.
  const auto ends = [](Queue queue) {
    return run_kernel(small_chip(),
                      {vector_for(50), load(1600).after(Queue::Finish, 1), load(160).in(queue)})
        .transfer_ends;
  };
  EXPECT_THAT(ends(Queue::Load), ElementsAre(150, 160));
  EXPECT_THAT(ends(Queue::Prefetch), ElementsAre(10, 150));
}

TEST(Queues, IssueTheOldestReadyCommandFirst) {
  const Line prefetch = load(160).in(Queue::Prefetch);
  EXPECT_THAT(run_kernel(small_chip(), {prefetch, load(1600)}).transfer_ends, ElementsAre(10, 110));
  EXPECT_THAT(run_kernel(small_chip(), {load(1600), prefetch}).transfer_ends,
              ElementsAre(100, 110));
}

TEST(Queues, CountFinishedCommandsInOrder) {
  // The second load ends at 200, but the count stays at 0 until the first, on a port of 4 bytes a
  // cycle, ends at 400.
  ChipSpec chip = small_chip();
  chip.dma.ports[Payload::Weights] = {4};
  EXPECT_EQ(run_kernel(chip, {load(1600, Payload::Weights), load(1600),
                              vector_for(10).after(Queue::Load, 1)})
                .cycles,
            400 + 10);
}

TEST(Queues, PassATileFromUnitToUnitWithNoDelay) {
  EXPECT_EQ(run_kernel(small_chip(),
                       {load(1600), multiply(90).after(Queue::Load, 1),
                        vector_for(30).after(Queue::Matrix, 1), store(800).after(Queue::Finish, 1)})
                .cycles,
            100 + 100 + 30 + 50);
}

TEST(Queues, ACommandWaitsForTheLastOfItsCounts) {
  const auto time = [](int64_t vector_cycles) {
    return run_kernel(small_chip(), {load(1600), vector_for(vector_cycles).in(Queue::Prepare),
                                     multiply(90).after(Queue::Load, 1).after(Queue::Prepare, 1)})
        .cycles;
  };
  EXPECT_EQ(time(30), 100 + 100);
  EXPECT_EQ(time(130), 130 + 100);
}

TEST(Queues, RunAProgramFarLongerThanTheWindowWithoutGaps) {
  EXPECT_EQ(run_kernel(small_chip(), std::vector(2000, vector_for(3))).cycles, 2000 * 3);
}

/// Loads and multiplies four tiles. A load waits for the block that last read its buffer.
int64_t four_tiles(int64_t buffers, int64_t bytes, int64_t rows) {
  std::vector<Line> lines;
  for (int64_t tile = 0; tile < 4; ++tile) {
    lines.push_back(load(bytes).after(Queue::Matrix, std::max<int64_t>(0, tile + 1 - buffers)));
    lines.push_back(multiply(rows).after(Queue::Load, tile + 1));
  }
  return run_kernel(small_chip(), lines).cycles;
}

TEST(Buffering, ASecondBufferHidesTheBlocksBehindSlowLoads) {
  // Loads of 100 cycles, and blocks of 60.
  EXPECT_EQ(four_tiles(1, 1600, 50), 4 * (100 + 60));
  EXPECT_EQ(four_tiles(2, 1600, 50), 4 * 100 + 60);
}

TEST(Buffering, ASecondBufferHidesTheLoadsBehindSlowBlocks) {
  // Loads of 40 cycles, and blocks of 100. Blocks that follow each other fill and drain only once.
  EXPECT_EQ(four_tiles(1, 640, 90), 4 * (40 + 100));
  EXPECT_EQ(four_tiles(2, 640, 90), 40 + 4 * 90 + 10);
}

TEST(Kernels, ComputeInOrderEvenOnDifferentUnits) {
  EXPECT_EQ(run(small_chip(), {kernel(0), multiply(90), kernel(1), vector_for(30)}).cycles,
            100 + 30);
}

Outcome two_kernels(const Line& second_load) {
  return run(small_chip(), {kernel(0), multiply(90), store(800).after(Queue::Matrix, 1), kernel(1),
                            second_load, vector_for(70).after(Queue::Load, 1)});
}

TEST(Kernels, OverlapTheirTransfersWithTheirNeighbours) {
  //   kernel 0   block 0-100    store 100-150
  //   kernel 1   load 0-80      vector 100-170
  const Outcome outcome = two_kernels(load(1280));
  EXPECT_THAT(outcome.transfer_ends, ElementsAre(80, 150));
  EXPECT_EQ(outcome.cycles, 170);
}

TEST(Kernels, AfterKernelsWaitsForTheirStoresToo) {
  //   kernel 0   block 0-100    store 100-150
  //   kernel 1                                  load 150-230    vector 230-300
  const Outcome outcome = two_kernels(load(1280).after_kernels(1));
  EXPECT_THAT(outcome.transfer_ends, ElementsAre(150, 230));
  EXPECT_EQ(outcome.cycles, 300);
}

TEST(Kernels, AProducerIsAwaitedWithoutTheKernelsBeforeIt) {
  // Kernel 0's store, on a port of 4 bytes a cycle, ends at 400. Kernel 1 ends at 150.
  ChipSpec chip = small_chip();
  chip.dma.ports[Payload::WriteBack] = {4};
  const auto starts = [&](const Line& consumer) {
    return run(chip, {kernel(0), store(1600), kernel(1), vector_for(150), kernel(2), consumer})
        .transfer_starts;
  };
  EXPECT_THAT(starts(load(160).after_producer(1)), ElementsAre(0, 150));
  EXPECT_THAT(starts(load(160).after_producer(0)), ElementsAre(0, 400));
  EXPECT_THAT(starts(load(160).after_kernels(2)), ElementsAre(0, 400));
}

TEST(Kernels, FinishWithoutWaitingForTheirPrefetches) {
  // Kernel 0 starts a copy of 200 cycles for kernel 2. As a prefetch, it lets kernel 1 run at
  // 30-50. As an ordinary load, it holds kernel 1 back until 200.
  const auto layers = [](Queue queue) {
    return run(small_chip(),
               {kernel(0), load(3200).in(queue), vector_for(30), kernel(1),
                vector_for(20).after_kernels(1), kernel(2), vector_for(10).after(queue, 1)})
        .layer_cycles;
  };
  EXPECT_THAT(layers(Queue::Prefetch), ElementsAre(30, 20, 210 - 50));
  EXPECT_THAT(layers(Queue::Load), ElementsAre(200, 20, 10));
}

TEST(Booking, ALayerEndsWhenTheNextBeginsToCompute) {
  // Kernel 1 computes from 100, while kernel 0 is still storing.
  EXPECT_THAT(two_kernels(load(1280)).layer_cycles, ElementsAre(100, 70));
}

TEST(Booking, ALayerEndsWhenItsOwnCommandsHaveFinished) {
  // Kernel 0's store ends at 150, and kernel 1 computes only from 230.
  EXPECT_THAT(two_kernels(load(1280).after_kernels(1)).layer_cycles, ElementsAre(150, 150));
}

TEST(Booking, BusyTimeGoesToTheLayerThatIsRunning) {
  // Layer 1's load runs during layer 0's cycles, and layer 0's store during layer 1's.
  const std::vector<Activity> layers = two_kernels(load(1280)).layers;
  EXPECT_EQ(layers[0].busy[Unit::Hbm], Cycles(80));
  EXPECT_EQ(layers[1].busy[Unit::Hbm], Cycles(50));
}

TEST(Booking, ACommandCanHandTheRestOfItsKernelToAnotherLayer) {
  EXPECT_THAT(
      run_kernel(small_chip(), {multiply(90).then_layer(1), vector_for(30).after(Queue::Matrix, 1)})
          .layer_cycles,
      ElementsAre(100, 30));
}

TEST(Booking, ALayerThatRunsTwiceGetsTheSum) {
  EXPECT_THAT(run(small_chip(),
                  {kernel(0), vector_for(10), kernel(1), vector_for(20), kernel(0), vector_for(40)})
                  .layer_cycles,
              ElementsAre(10 + 40, 20));
}

TEST(Deadlock, AWaitThatNeverEndsIsAnError) {
  const ChipSpec chip = small_chip();
  // A load that does not exist.
  EXPECT_THROW(run_kernel(chip, {load(160), multiply(90).after(Queue::Load, 2)}), std::logic_error);
  // Two commands that wait for each other.
  EXPECT_THROW(
      run_kernel(chip, {load(160).after(Queue::Matrix, 1), multiply(90).after(Queue::Load, 1)}),
      std::logic_error);
  // The command's own kernel.
  EXPECT_THROW(run_kernel(chip, {load(160).after_kernels(1)}), std::logic_error);
}

TEST(Deadlock, IsFoundEvenWhileTheProgressProbeKeepsTime) {
  EXPECT_THROW(run(small_chip(), {kernel(0), load(16000), multiply(90).after(Queue::Load, 2)},
                   {.pulse = [](Cycles /*busy*/) {}}),
               std::logic_error);
}

}  // namespace
}  // namespace tpusim::hand
