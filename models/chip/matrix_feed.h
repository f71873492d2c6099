// The traffic that a block puts on VMEM's matrix port.
#pragma once

#include <algorithm>
#include <cmath>

#include "models/array/fold_plan.h"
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

/// The time that the port needs to deliver one wave's operands.
inline Cycles feed_period(const ChipSpec& chip, const MatrixBlock& block, const FoldPlan& plan) {
  const OperandReads reads = operand_reads(chip.mxu, block, plan);
  const int64_t lhs = reads.lhs / plan.waves;
  const int64_t rhs = reads.rhs / plan.waves;
  const Bytes per_wave =
      bytes_of(block.type, chip.vmem.has_buffers() ? std::max(lhs, rhs) : lhs + rhs);
  return Cycles(static_cast<int64_t>(std::ceil(chip.vmem_port_cycles(per_wave))));
}

}  // namespace tpusim
