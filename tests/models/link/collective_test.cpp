// Collectives on the links. On small_chip(), a link sends 1000 bytes in 100 cycles, and a hop takes
// 50 more.
#include <gmock/gmock.h>

#include <stdexcept>

#include "tests/models/chip/hand_program.h"

namespace tpusim::hand {
namespace {

using testing::ElementsAre;

/// With ideal memory, only the links take time.
ChipSpec links_only() {
  ChipSpec chip = small_chip();
  chip.hbm.model = HbmModel::Ideal;
  return chip;
}

RingStep step(int64_t bytes, size_t link = 0) { return {.link = link, .bytes = Bytes(bytes)}; }

Collective one_step(const RingStep& only, int channel = 0) {
  return {.rings = {{only}}, .channel = channel};
}

Outcome run_alone(const ChipSpec& chip, const Collective& collective) {
  return run_kernel(chip, {start(collective), await(collective)});
}

int64_t time_of(const RingStep& only, const ChipSpec& chip = links_only()) {
  return run_alone(chip, one_step(only)).cycles;
}

TEST(RingSteps, TakeTheirBytesOverTheBandwidthAndThenTheLatency) {
  EXPECT_EQ(time_of(step(1000)), 100 + 50);
  EXPECT_EQ(time_of(step(1001)), 101 + 50);
}

TEST(RingSteps, GetOnlyThePayloadsShareOfTheBandwidth) {
  ChipSpec chip = links_only();
  chip.link.payload_percent = 80;
  EXPECT_EQ(time_of(step(1000), chip), 1000 / 8 + 50);
}

TEST(RingSteps, PayTheLatencyForEachHop) {
  EXPECT_EQ(time_of({.bytes = Bytes(1000), .hops = 3}), 100 + 3 * 50);
}

TEST(RingSteps, AreSlowedByOtherDevicesTraffic) {
  const Outcome outcome = run_alone(links_only(), one_step({.bytes = Bytes(1000), .load = 2.5}));
  EXPECT_EQ(outcome.cycles, 250 + 50);
}

TEST(RingSteps, OverDcnHaveItsBandwidthAndLatency) {
  ChipSpec chip = links_only();
  chip.link.dcn_bandwidth = bytes_per_cycle(2);
  chip.link.dcn_latency = cycles(700);
  // The share of payload is a property of the torus's links only.
  chip.link.payload_percent = 50;
  EXPECT_EQ(time_of(step(1000, kDcnLink), chip), 500 + 700);
}

TEST(RingSteps, ReadHbmBeforeSendingAndWriteItOnArrival) {
  const Outcome outcome = run_alone(small_chip(), one_step(step(1600)));
  EXPECT_THAT(outcome.transfer_ends, ElementsAre(100, 100 + 160 + 50 + 100));
  EXPECT_EQ(outcome.cycles, 410);
  const Activity& layer = outcome.layers[0];
  EXPECT_EQ(layer.busy[Unit::Hbm], Cycles(200));
}

TEST(RingSteps, ContendWithTheCoresForHbm) {
  // The collective is ready to read at 30, but the core's load holds the bus until 100.
  ChipSpec chip = small_chip();
  chip.link.setup = cycles(30);
  const Collective collective = one_step(step(1600));
  EXPECT_EQ(run_kernel(chip, {load(1600), start(collective), await(collective)}).cycles,
            100 + 100 + 160 + 50 + 100);
}

constexpr int64_t kChunk = 512 << 10;

TEST(Chunks, ArePipelinedThroughTwoBuffers) {
  // HBM moves a chunk in T cycles, and the link in 4 T.
  //
  //   read   0: 0-T      1: T-2T     2: 5T-6T, once chunk 0 has left its buffer
  //   link   0: T-5T     1: 5T-9T    2: 9T-13T
  //   write  0: arrives at 5T + 50, and follows read 2 and the bus's 2 cycles of rest
  //          1 and 2: for T cycles from their arrival
  constexpr int64_t kT = kChunk / 16;
  ChipSpec chip = small_chip();
  chip.link.bandwidth = bytes_per_cycle(4);
  const Outcome outcome = run_alone(chip, one_step(step(3 * kChunk)));
  EXPECT_THAT(outcome.transfer_ends,
              ElementsAre(kT, 2 * kT, 6 * kT, 7 * kT + 2, 10 * kT + 50, 14 * kT + 50));
  EXPECT_EQ(outcome.cycles, 14 * kT + 50);
}

TEST(Chunks, GrowSoThatAStepHasAtMost64AndStillCarryEveryByte) {
  // Each chunk is read once and written once. Only the last one's latency is exposed.
  ChipSpec chip = links_only();
  chip.link.bandwidth = bytes_per_cycle(1024);
  EXPECT_EQ(run_alone(chip, one_step(step(2 * kChunk))).transfer_ends.size(), 2U * 1);
  EXPECT_EQ(run_alone(chip, one_step(step(2 * kChunk + 1))).transfer_ends.size(), 2U * 3);
  const Outcome longest = run_alone(chip, one_step(step(200 * kChunk)));
  EXPECT_EQ(longest.transfer_ends.size(), 2U * 64);
  EXPECT_EQ(longest.cycles, 200 * 512 + 50);
}

TEST(Rings, TakeTheirStepsInOrderAfterOneSetup) {
  ChipSpec chip = links_only();
  chip.link.setup = cycles(30);
  EXPECT_EQ(run_alone(chip, {.rings = {{step(1000, 0), step(2000, 2)}}}).cycles,
            30 + (100 + 50) + (200 + 50));
}

TEST(Rings, RunSideBySideUnlessTheyShareALink) {
  EXPECT_EQ(run_alone(links_only(), {.rings = {{step(1000, 0)}, {step(2000, 1)}}}).cycles,
            200 + 50);
  EXPECT_EQ(run_alone(links_only(), {.rings = {{step(1000, 0)}, {step(2000, 0)}}}).cycles,
            100 + 200 + 50);
}

/// Starts both collectives at once, on links with a setup of 30 cycles.
int64_t time_of_both(const Collective& first, const Collective& second) {
  ChipSpec chip = links_only();
  chip.link.setup = cycles(30);
  return run_kernel(chip, {start(first), start(second), await(first), await(second)}).cycles;
}

TEST(LinkChannels, OneRunsItsCollectivesInOrderEvenOnDifferentLinks) {
  EXPECT_EQ(time_of_both(one_step(step(1000, 0)), one_step(step(2000, 1))),
            (30 + 100 + 50) + (30 + 200 + 50));
}

TEST(LinkChannels, TwoOverlapButForTheirTimeOnASharedLink) {
  EXPECT_EQ(time_of_both(one_step(step(1000, 0), 0), one_step(step(2000, 1), 1)), 30 + 200 + 50);
  EXPECT_EQ(time_of_both(one_step(step(1000, 0), 0), one_step(step(2000, 0), 1)),
            30 + 100 + 200 + 50);
}

/// Starts a collective of 150 cycles, computes for `overlapped` cycles, awaits the collective, and
/// computes for 10 more. Each part is a layer.
std::vector<int64_t> await_after(int64_t overlapped) {
  const Collective collective = one_step(step(1000));
  return run(links_only(), {kernel(0), start(collective), kernel(1), vector_for(overlapped),
                            kernel(2), await(collective), kernel(3), vector_for(10)})
      .layer_cycles;
}

TEST(Await, BeforeTheEndWaitsForWhatIsLeft) {
  EXPECT_THAT(await_after(40), ElementsAre(0, 40, 150 - 40, 10));
}

TEST(Await, AtOrAfterTheEndTakesNoTime) {
  EXPECT_THAT(await_after(150), ElementsAre(0, 150, 0, 10));
  EXPECT_THAT(await_after(200), ElementsAre(0, 200, 0, 10));
}

TEST(Await, WaitsForEachRunOfACollectiveThatIsStartedAgain) {
  const Collective collective = one_step(step(1000));
  EXPECT_THAT(run(links_only(), {kernel(0), start(collective), await(collective), kernel(1),
                                 start(collective), await(collective)})
                  .layer_cycles,
              ElementsAre(150, 150));
}

TEST(Await, OfACollectiveThatNeverStartsIsAnError) {
  const Collective collective = one_step(step(1000));
  EXPECT_THROW(run_kernel(links_only(), {await(collective)}), std::logic_error);
}

}  // namespace
}  // namespace tpusim::hand
