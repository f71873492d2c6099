// Copies between memories. On small_chip(), HBM moves 1600 bytes in 100 cycles.
#include <gmock/gmock.h>

#include "tests/models/chip/hand_program.h"

namespace tpusim::hand {
namespace {

using testing::ElementsAre;

TEST(Copies, TakeTheirBytesOverHbmBandwidth) {
  EXPECT_EQ(run_kernel(small_chip(), {load(1600)}).cycles, 100);
  EXPECT_EQ(run_kernel(small_chip(), {store(800)}).cycles, 50);
}

TEST(Copies, PayTheSetupAndTheDramLatencyBeforeTheirData) {
  ChipSpec chip = small_chip();
  chip.dma.setup = cycles(20);
  EXPECT_EQ(run_kernel(chip, {load(1600)}).cycles, 20 + 100);
  // The row opens in tRCD, and the data follows each read command by CL.
  chip.hbm.timing.rcd_read = cycles(14);
  chip.hbm.timing.cl = cycles(10);
  EXPECT_EQ(run_kernel(chip, {load(1600)}).cycles, 20 + 14 + 10 + 100);
}

TEST(Copies, MoveWholeBursts) {
  // Each of 50 runs of 8 bytes needs a burst of 32 bytes, which takes 2 cycles.
  Copy strided{.pattern = {.run = Bytes(8)}};
  strided.pattern.repeat(50, 64);
  const Outcome outcome = run_kernel(small_chip(), {line(strided, Queue::Load)});
  EXPECT_EQ(outcome.cycles, 50 * 2);
}

TEST(Copies, ShareTheBusWhichRestsBetweenAReadAndAWrite) {
  EXPECT_THAT(run_kernel(small_chip(), {load(1600), store(800)}).transfer_ends,
              ElementsAre(100, 100 + 2 + 50));
}

TEST(Copies, AreLimitedByANarrowVmemPort) {
  ChipSpec chip = small_chip();
  chip.vmem.bandwidth = {8};
  EXPECT_THAT(run_kernel(chip, {load(1600), load(800)}).transfer_ends, ElementsAre(200, 300));
}

TEST(Copies, AreLimitedByThePortOfTheirOwnPayloadOnly) {
  // The weights need 1600 / 4 cycles on their port. They leave HBM's bus at 100, so the activations
  // behind them end at 200.
  ChipSpec chip = small_chip();
  chip.dma.ports[Payload::Weights] = {4};
  EXPECT_THAT(run_kernel(chip, {load(1600, Payload::Weights), load(1600)}).transfer_ends,
              ElementsAre(200, 400));
}

TEST(Copies, TakeNoTimeOnIdealMemory) {
  ChipSpec chip = small_chip();
  chip.dma.setup = cycles(20);
  chip.hbm.model = HbmModel::Ideal;
  const Outcome outcome = run_kernel(
      chip, {load(1600), vector_for(30).after(Queue::Load, 1), store(800).after(Queue::Finish, 1)});
  EXPECT_THAT(outcome.transfer_ends, ElementsAre(0, 30));
}

TEST(DmaSlots, LetSetupsOverlapAsFarAsTheyGo) {
  ChipSpec chip = small_chip();
  chip.dma.setup = cycles(300);
  const auto with_slots = [&](int64_t slots) {
    chip.dma.outstanding = slots;
    return run_kernel(chip, {load(1600), load(1600), load(1600)});
  };
  // One slot: each copy takes 300 + 100 in turn.
  EXPECT_THAT(with_slots(1).transfer_ends, ElementsAre(400, 800, 1200));
  // Two: the third copy gets the first one's slot at 400, and only then begins its setup.
  EXPECT_THAT(with_slots(2).transfer_starts, ElementsAre(0, 0, 400));
  EXPECT_THAT(with_slots(2).transfer_ends, ElementsAre(400, 500, 800));
  // Three: all setups overlap, and the copies queue for the bus.
  EXPECT_THAT(with_slots(3).transfer_ends, ElementsAre(400, 500, 600));
}

ChipSpec chip_with_cmem() {
  ChipSpec chip = small_chip();
  chip.cmem = {.capacity = Bytes(1 << 20), .read_bandwidth = {32}, .write_bandwidth = {8}};
  return chip;
}

Line hbm_to_shared(int64_t bytes) {
  return copy(bytes, Payload::Weights, Space::Hbm, Space::Shared, Queue::LoadShared);
}

Line shared_to_vmem(int64_t bytes) {
  return copy(bytes, Payload::Weights, Space::Shared, Space::Vmem, Queue::Load);
}

TEST(SharedMemory, StagesATileAtTheRateOfEachPort) {
  // In: the write port's 1600 / 8 is slower than HBM's 100. Out: 1600 / 32.
  const Outcome outcome = run_kernel(
      chip_with_cmem(), {hbm_to_shared(1600), shared_to_vmem(1600).after(Queue::LoadShared, 1)});
  EXPECT_THAT(outcome.transfer_ends, ElementsAre(200, 250));
  const Activity& layer = outcome.layers[0];
  EXPECT_EQ(layer.busy[Unit::Hbm], Cycles(200));
  EXPECT_EQ(layer.busy[Unit::OnChip], Cycles(50));
}

TEST(SharedMemory, ReadsWritesAndHbmWorkAtOnce) {
  // 3200 / 32, 640 / 8 and 960 / 16.
  const Line spill = copy(640, Payload::WriteBack, Space::Shared, Space::Vmem, Queue::Store);
  EXPECT_THAT(run_kernel(chip_with_cmem(), {shared_to_vmem(3200), spill, load(960)}).transfer_ends,
              ElementsAre(60, 80, 100));
}

TEST(SharedMemory, HasOneReadPortForAllCores) {
  ChipSpec chip = chip_with_cmem();
  chip.cores = 2;
  EXPECT_THAT(
      run_kernel(chip, {shared_to_vmem(3200), shared_to_vmem(3200).on_core(1)}).transfer_ends,
      ElementsAre(100, 200));
}

TEST(SharedMemory, WithoutCmemHasThePortsOfAllVmemsTogether) {
  // The shared port moves 2 x 16 bytes a cycle, and serves the copies at 0-50 and 50-100. Each
  // core's own port needs 1600 / 16 from its first data.
  ChipSpec chip = small_chip();
  chip.cores = 2;
  chip.vmem.bandwidth = {16};
  EXPECT_THAT(
      run_kernel(chip, {shared_to_vmem(1600), shared_to_vmem(1600).on_core(1)}).transfer_ends,
      ElementsAre(100, 50 + 100));
}

}  // namespace
}  // namespace tpusim::hand
