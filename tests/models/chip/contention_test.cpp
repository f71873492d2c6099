// VMEM's banks, the vector pipeline and the network, with cycles worked out by hand. The fast and
// the clocked models must both give them.
#include <gmock/gmock.h>

#include "models/array/grid_observer.h"
#include "tests/models/chip/hand_program.h"

namespace tpusim::hand {
namespace {

using testing::ElementsAre;

ChipSpec clocked_chip() {
  ChipSpec chip = small_chip();
  chip.is_clocked = true;
  chip.mxu.model = MxuModel::Clocked;
  return chip;
}

/// Links of 10 bytes a cycle, and an ideal HBM.
ChipSpec with_network(ChipSpec chip, NocTopology topology, int64_t cores, int64_t latency) {
  chip.cores = cores;
  chip.noc = {topology, {10}, {latency}};
  chip.hbm.model = HbmModel::Ideal;
  return chip;
}

/// A loop that copies so many registers, each of which is a word of 40 bytes.
Line copy_registers(int64_t count) {
  return vector_loop({.loads = Bytes(40 * count), .stores = Bytes(40 * count)});
}

class BothModels : public testing::TestWithParam<bool> {
 protected:
  ChipSpec chip = GetParam() ? clocked_chip() : small_chip();
};

INSTANTIATE_TEST_SUITE_P(Units, BothModels, testing::Bool(),
                         [](const auto& model) { return model.param ? "Clocked" : "Fast"; });

TEST_P(BothModels, LoadsAndStoresTakeTurnsAtOneBank) {
  chip.vmem.bandwidth = {40};
  EXPECT_EQ(run_kernel(chip, {copy_registers(10)}).cycles, 10 + 1);
  chip.vmem.banks = 1;
  EXPECT_EQ(run_kernel(chip, {copy_registers(10)}).cycles, 10 + 10);
}

// Each store is issued in the same cycle as the next load. If the result begins one word after the
// input, the two want the same bank, and the stores run a cycle later.
TEST(ClockedBanks, AConflictFollowsFromTheAddresses) {
  ChipSpec chip = clocked_chip();
  chip.vmem.bandwidth = {40};
  for (const auto& [word, cycles] : {std::pair{16, 11}, {17, 12}, {18, 11}, {25, 12}}) {
    Line loop = copy_registers(10);
    loop.command.addresses.write = int64_t{40} * word;
    EXPECT_EQ(run_kernel(chip, {loop}).cycles, cycles) << word;
  }
}

// The block reads 100 words of 8 bytes in its 96 feed cycles, so alone it stalls for 4.
TEST_P(BothModels, TheOlderCommandGetsTheBank) {
  chip.vmem.bandwidth = {8};
  chip.vmem.banks = 1;
  const Line loop = vector_loop({.loads = Bytes(int64_t{8} * 50)});
  EXPECT_EQ(run_kernel(chip, {multiply(96)}).cycles, 4 + 96 + 6 + 4);
  EXPECT_EQ(run_kernel(chip, {loop, multiply(96)}).cycles, 50 + 110);
  EXPECT_EQ(run_kernel(chip, {multiply(96), loop}).cycles, 100 + 50);
}

// From cycle 30 to 130, HBM gives the older load a word every other cycle. The block, which would
// read a word in every cycle, loses 50 of them.
TEST_P(BothModels, DmaStallsTheArraysInTheMiddleOfABlock) {
  chip.mxu.rows = chip.mxu.cols = 16;
  chip.vmem.bandwidth = {32};
  chip.vmem.banks = 1;
  chip.dma.setup = cycles(30);
  const Line block = line(Multiply{.block = {.m = 200, .n = 16, .k = 16}}, Queue::Matrix);
  EXPECT_EQ(run_kernel(chip, {load(1600), block}).cycles - run_kernel(chip, {block}).cycles, 50);
}

TEST(ClockedBanks, AStalledGridKeepsItsRegisters) {
  struct Watcher : GridObserver {
    void on_cycle(const GridSnapshot& snapshot) override {
      seen += (snapshot.pe(0, 0, 0).control & kPeValid) != 0 ? 'v' : '.';
    }
    void on_stall(Cycles /*cycle*/) override { seen += '_'; }
    std::string seen;
  } watcher;
  ChipSpec chip = clocked_chip();
  chip.vmem.bandwidth = {8};
  // Each of the 4 feed cycles needs two words. The weights load meanwhile, and 4 rows then stream.
  run(chip, {kernel(0), multiply(4)}, {.grid = &watcher});
  EXPECT_EQ(watcher.seen, "_._._._.vvvv......");
}

class VectorChains : public BothModels {
 protected:
  VectorChains() {
    chip.vmem.bandwidth = {40};
    chip.vector.latency = {{1, 3, 2, 7, 20, 4}};
    chip.vector.loop_cycles = 5;
  }

  [[nodiscard]] int64_t cycles_of(int64_t registers) const {
    const int64_t elements = 10 * registers;
    return run_kernel(chip, {vector_loop({elements, elements, elements, Bytes(4 * elements),
                                          Bytes(4 * elements)})})
        .cycles;
  }
};

INSTANTIATE_TEST_SUITE_P(Units, VectorChains, testing::Bool(),
                         [](const auto& model) { return model.param ? "Clocked" : "Fast"; });

TEST_P(VectorChains, OneRegisterWaitsForEachLatencyInTurn) {
  EXPECT_EQ(cycles_of(1), 5 + 3 + 2 + 7 + 20 + 4);
}

TEST_P(VectorChains, MoreRegistersFollowAtTheRateOfTheSlowestStage) {
  EXPECT_EQ(cycles_of(10), 5 + 36 + 9 * chip.vector.cross_lane_cycles);
}

TEST_P(VectorChains, AnIterationWaitsForAFreeRegister) {
  chip.vector.registers = 1;
  EXPECT_EQ(cycles_of(10), 5 + 10 * 36);
}

TEST_P(BothModels, TwoFlowsOnOneLinkGoOldestFirst) {
  chip = with_network(chip, NocTopology::Crossbar, 2, 3);
  EXPECT_THAT(run_kernel(chip, {load(1000), load(500)}).transfer_ends, ElementsAre(103, 153));
  EXPECT_THAT(run_kernel(chip, {load(1000), load(500).on_core(1)}).transfer_ends,
              ElementsAre(53, 103));
  EXPECT_EQ(run_kernel(chip, {load(1000), store(500)}).cycles, 103);
}

// Each core loads 160 flits. A quarter of them all cross the middle in each direction: over 2 links
// in the ring of 16, and over 8 in the mesh of 64. That is only a lower bound, since the middle
// links idle while older transfers that do not need them hold the links before.
TEST(Networks, TheMiddleOfARingOrAMeshBoundsItsCores) {
  for (const auto& [topology, cores, least] : {std::tuple{NocTopology::Crossbar, 64, 160},
                                               {NocTopology::Ring, 16, 16 * 160 / 4 / 2},
                                               {NocTopology::Mesh, 64, 64 * 160 / 4 / 8}}) {
    std::vector<Line> loads;
    while (std::ssize(loads) < cores) {
      loads.push_back(load(1600).on_core(static_cast<int>(loads.size())));
    }
    const int64_t clocked =
        run_kernel(with_network(clocked_chip(), topology, cores, 1), loads).cycles;
    const int64_t fast = run_kernel(with_network(small_chip(), topology, cores, 1), loads).cycles;
    EXPECT_GT(clocked, least) << cores;
    EXPECT_NEAR(real(fast) / real(clocked), 1, 0.1) << cores;
  }
}

TEST_P(BothModels, AMulticastIsReadOnceWhenAllItsCoresAreReady) {
  chip.cores = 2;
  Line shared = load(1600);
  shared.command.multicast.cores = 2;
  const Line late = Line(shared).on_core(1).after(Queue::Finish, 1);
  const Outcome outcome = run_kernel(chip, {shared, vector_for(30).on_core(1), late});
  EXPECT_THAT(outcome.transfer_starts, ElementsAre(30));
  EXPECT_EQ(outcome.cycles, 30 + 100);
}

// With 4 requests in flight, a request takes 100 / 4 cycles of the bus if it misses and 40 / 4 if
// it hits. A run of 80 bytes takes two requests.
TEST_P(BothModels, ABusTakesLongerOverWhatItsCacheLacks) {
  chip.dma.bus = {Bytes(64), 4, Bytes(1000), cycles(40), cycles(100)};
  const auto tile = [](uint64_t address) {
    Line rows = load(80);
    AccessPattern& pattern = std::get<Copy>(rows.command.work).pattern;
    pattern.address = address;
    pattern.repeat(5, 128);
    return rows;
  };
  // The cache has room for two of these tiles.
  EXPECT_THAT(
      run_kernel(chip, {tile(0), tile(1024), tile(0), tile(2048), tile(1024)}).transfer_ends,
      ElementsAre(250, 500, 600, 850, 1100));
}

}  // namespace
}  // namespace tpusim::hand
