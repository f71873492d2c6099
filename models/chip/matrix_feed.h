// What a block asks of VMEM's matrix port.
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
  const int64_t depth = block.groups * block.passes * block.taps * block.k;
  return {depth * block.m * pieces[Loop::N], depth * block.n * pieces[Loop::M]};
}

/// The time that the port needs to deliver one wave's operands.
inline Cycles feed_period(const ChipSpec& chip, const MatrixBlock& block, const FoldPlan& plan) {
  const OperandReads reads = operand_reads(chip.mxu, block, plan);
  const Bytes per_wave = bytes_of(block.type, reads.lhs / plan.waves + reads.rhs / plan.waves);
  return Cycles(static_cast<int64_t>(std::ceil(chip.vmem_port_cycles(per_wave))));
}

}  // namespace tpusim
