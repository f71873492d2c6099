#include "sim/compiler/nests/blocks.h"

#include <algorithm>
#include <numeric>

#include "models/array/wave_timing.h"
#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Puts as many groups along the diagonal of one fold as the array has room for.
void pack_groups(const MxuSpec& mxu, MatrixBlock& block) {
  const LoopMapping mapping = loop_mapping(mxu.dataflow);
  const EnumArray<Loop, int64_t*, 3> loops{{&block.m, &block.n, &block.k}};
  const int64_t packed =
      std::min({block.groups, mxu.rows / *loops[mapping.rows], mxu.cols / *loops[mapping.cols]});
  if (packed > 1) {
    block.groups = ceil_div(block.groups, packed);
    *loops[mapping.rows] *= packed;
    *loops[mapping.cols] *= packed;
  }
}

/// Where the folds do not fill the last wave of arrays, slicing the streamed loop may fill it.
void slice_stream(const MxuSpec& mxu, MatrixBlock& block) {
  if (loop_mapping(mxu.dataflow).sums_stay()) {
    return;
  }
  const FoldPlan whole = plan_folds(mxu, block);
  if (whole.folds % whole.arrays == 0) {
    return;
  }
  const auto duration = [&](const FoldPlan& plan) {
    return wave_timing(mxu, plan).period * plan.waves;
  };
  Cycles best = duration(whole);
  MatrixBlock trial = block;
  for (const int64_t slices :
       {whole.arrays / whole.folds, whole.arrays / std::gcd(whole.folds, whole.arrays)}) {
    trial.slices = std::clamp<int64_t>(slices, 1, whole.steps);
    if (const Cycles cycles = duration(plan_folds(mxu, trial)); cycles < best) {
      best = cycles;
      block.slices = trial.slices;
    }
  }
}

/// Spreads over the tiles the padding that fills a core's part up to whole tiles of a library.
int64_t padded(const LoopNest& nest, Role role, int64_t size) {
  if (nest.library_tile[role] == 1) {
    return size;
  }
  const int64_t whole = block_size(nest, nest.extents()).of[role];
  return ceil_div(checked_mul(size, round_up(whole, nest.library_tile[role])), whole);
}

/// The time of the commands that stream one row of an image.
int64_t cycles_of_commands(const ChipConfig& chip, int64_t row) {
  const int64_t most = chip.hardware.mxu.rows;
  const int64_t least = chip.compiler.command_cycles;
  return row / most * std::max(most, least) + (row % most == 0 ? 0 : std::max(row % most, least));
}

}  // namespace

BlockSize block_size(const LoopNest& nest, const AxisValues& tile) {
  BlockSize size{.of = {{1, 1, 1, 1}}};
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    const Axis& axis = nest.axes[i];
    size.of[axis.role] *= tile[i];
    if (axis.role == Role::K && axis.kind == Axis::Kind::Tap) {
      size.taps *= tile[i];
    }
    size.row = axis.role == Role::M && axis.kind == Axis::Kind::Position ? tile[i] : size.row;
  }
  return size;
}

MatrixBlock make_block(const ChipConfig& chip, const LoopNest& nest, const BlockSize& size,
                       bool swapped) {
  const int64_t m = padded(nest, Role::M, size.of[Role::M]);
  const int64_t n = padded(nest, Role::N, size.of[Role::N]);
  MatrixBlock block{
      .groups = size.of[Role::Group],
      .m = swapped ? n : m,
      .n = swapped ? m : n,
      .k = size.of[Role::K],
      .type = nest.type,
      .passes = nest.passes,
      .skipped = nest.skipped,
      .lhs_is_sparse = nest.operands[Side::Rhs].packing.sparsity.is_sparse() == swapped};
  if (!nest.taps_share_fold) {
    block.taps = size.taps;
    block.k = ceil_div(block.k, size.taps);
  }
  if (chip.compiler.command_cycles > 0 && size.row > 0 && !swapped) {
    block.m = ceil_div(block.m, size.row) * cycles_of_commands(chip, size.row);
  }
  if (chip.compiler.pack_groups) {
    pack_groups(chip.hardware.mxu, block);
  }
  slice_stream(chip.hardware.mxu, block);
  return block;
}

}  // namespace tpusim
