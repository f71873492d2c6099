#pragma once

#include <array>
#include <deque>

#include "models/array/array_model.h"
#include "models/chip/command.h"
#include "models/chip/matrix_feed.h"
#include "models/kernel/ticker.h"
#include "models/memory/vmem_banks.h"

namespace tpusim {

/// The arrays' ports to VMEM, cycle by cycle. They read each block's words from the banks, a few
/// ahead of the arrays, which stall when the next word has not come.
class OperandPorts : public OperandGate {
 public:
  OperandPorts(const ChipSpec& chip, VmemBanks& banks, Ticker& ticker);

  void enqueue(const MatrixBlock& block, const FoldPlan& plan, const VmemAddresses& addresses,
               Cycles now);
  bool admit(int64_t step) override;

 private:
  /// An operand's tile, which is read from start to end and then again.
  struct Tile {
    int64_t first_word = 0;
    int64_t size = 1;
    int64_t words_of_wave = 0;
    int64_t read = 0;
  };
  /// What one port reads for a block. In each wave the first tile's words come first.
  struct Reading {
    std::array<Tile, 2> tiles;
    int64_t waves = 0;
    VmemBanks::Age issued;

    [[nodiscard]] int64_t words_of_wave() const {
      return tiles[0].words_of_wave + tiles[1].words_of_wave;
    }
  };
  struct Port {
    VmemPort name = VmemPort::Arrays;
    /// The blocks that have words left to ask for.
    std::deque<Reading> readings;
    /// Words since the start of the run.
    int64_t asked = 0;
    int64_t arrived = 0;
    int64_t used = 0;
    int64_t of_earlier_blocks = 0;
  };
  struct UnfedBlock {
    FoldPlan plan;
    /// For each port.
    std::array<int64_t, 2> words_of_wave{};
  };

  void request(Port& port);

  const ChipSpec& chip_;
  VmemBanks& banks_;
  Ticker& ticker_;
  std::array<Port, 2> ports_{Port{VmemPort::Arrays}, Port{VmemPort::ArraysRhs}};
  std::deque<UnfedBlock> unfed_;
};

}  // namespace tpusim
