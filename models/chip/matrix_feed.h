// The traffic that a block puts on VMEM's matrix port.
#pragma once

#include <algorithm>

#include "models/array/wave_timing.h"
#include "models/chip/chip_spec.h"

namespace tpusim {

/// The operand elements that a block's folds read from VMEM.
struct OperandReads {
  int64_t lhs = 0;
  int64_t rhs = 0;
};

/// An operand is read again for each fold, or slice, of the loop that does not index it.
inline OperandReads operand_reads(const MxuSpec& mxu, const MatrixBlock& block,
                                  const FoldPlan& plan) {
  const LoopMapping mapping = loop_mapping(mxu.dataflow);
  EnumArray<Loop, int64_t, 3> pieces;
  pieces[mapping.rows] = plan.row_folds;
  pieces[mapping.cols] = plan.col_folds;
  pieces[mapping.time] = block.slices;
  const int64_t runs = block.groups * block.passes * block.taps;
  return {runs * (block.lhs_is_sparse ? block.depth() : block.k) * block.m * pieces[Loop::N],
          runs * (block.lhs_is_sparse ? block.k : block.depth()) * block.n * pieces[Loop::M]};
}

/// The words of VMEM that each of a block's waves reads.
struct WaveWords {
  int64_t lhs = 0;
  int64_t rhs = 0;
  /// What the busiest of the arrays' ports delivers.
  int64_t on_one_port = 0;
};

inline WaveWords wave_words(const ChipSpec& chip, const MatrixBlock& block, const FoldPlan& plan) {
  const OperandReads reads = operand_reads(chip.mxu, block, plan);
  const auto words = [&](int64_t elements) {
    return chip.vmem_words(bytes_of(block.type, elements));
  };
  const int64_t lhs = reads.lhs / plan.waves;
  const int64_t rhs = reads.rhs / plan.waves;
  const int64_t left = words(lhs);
  if (chip.vmem.has_buffers()) {
    return {left, words(rhs), std::max(left, words(rhs))};
  }
  const int64_t both = words(lhs + rhs);
  return {left, both - left, both};
}

/// The cycles for which each wave waits for its port. The port reads ahead in the gap between two
/// waves.
inline Cycles port_stalls(const ChipSpec& chip, const FoldPlan& plan, const WaveWords& words) {
  if (words.on_one_port <= plan.feed_cycles) {
    return {};
  }
  const int64_t gap = wave_timing(chip.mxu, plan).period.count() - plan.feed_cycles;
  const int64_t ahead = std::min(gap, VmemSpec::kPortDepth);
  return Cycles(std::max<int64_t>(0, words.on_one_port - plan.feed_cycles - ahead));
}

/// The timing of a block's waves if nothing else uses VMEM's banks.
inline WaveTiming fed_wave_timing(const ChipSpec& chip, const MatrixBlock& block,
                                  const FoldPlan& plan) {
  const WaveWords words = wave_words(chip, block, plan);
  const Cycles for_banks((words.lhs + words.rhs) / chip.vmem.banks - plan.feed_cycles);
  return wave_timing(chip.mxu, plan, std::max(port_stalls(chip, plan, words), for_banks));
}

}  // namespace tpusim
