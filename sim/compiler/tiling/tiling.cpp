#include "sim/compiler/tiling/tiling.h"

#include <fmt/core.h>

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
    return wave_timing(mxu, plan, Cycles(0)).period * plan.waves;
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

}  // namespace

BlockSize block_size(const LoopNest& nest, const AxisValues& tile) {
  BlockSize size{.of = {{1, 1, 1, 1}}};
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    const Axis& axis = nest.axes[i];
    size.of[axis.role] *= tile[i];
    if (axis.role == Role::K && axis.kind == Axis::Kind::Tap) {
      size.taps *= tile[i];
    }
  }
  size.taps = ceil_div(size.taps, nest.taps_per_fold);
  return size;
}

MatrixBlock make_block(const ChipConfig& chip, const LoopNest& nest, const BlockSize& size,
                       bool swapped) {
  MatrixBlock block{
      .groups = size.of[Role::Group],
      .m = size.of[swapped ? Role::N : Role::M],
      .n = size.of[swapped ? Role::M : Role::N],
      .k = size.of[Role::K],
      .type = nest.type,
      .passes = nest.passes,
      .skipped = nest.skipped,
      .lhs_is_sparse = nest.operands[Side::Rhs].packing.sparsity.is_sparse() == swapped};
  if (!chip.compiler.taps_share_fold) {
    block.taps = size.taps;
    block.k = ceil_div(block.k, size.taps);
  }
  if (chip.compiler.pack_groups) {
    pack_groups(chip.hardware.mxu, block);
  }
  slice_stream(chip.hardware.mxu, block);
  return block;
}

std::pair<MatrixBlock, int64_t> usual_block(const ChipConfig& chip, const Layer& layer) {
  const Tiling& tiling = layer.cores[0].tiling;
  const LoopNest& nest = layer.matrix()->nest;
  const BlockSize size = block_size(nest, tiling.tile);
  const MatrixBlock block = make_block(chip, nest, size, tiling.swapped);
  return {block, std::max(block.m / size.of[tiling.swapped ? Role::N : Role::M],
                          block.n / size.of[tiling.swapped ? Role::M : Role::N])};
}

std::string describe_tiling(const Layer& layer) {
  const Tiling& tiling = layer.cores[0].tiling;
  if (const auto* exchange = std::get_if<ExchangeTask>(&layer.task)) {
    const size_t rings = exchange->collective.rings.size();
    return fmt::format("on {} link{} at once", rings, rings == 1 ? "" : "s");
  }
  std::string text;
  if (std::holds_alternative<AttentionTask>(layer.task)) {
    text = fmt::format("{} groups, {} queries, {} keys, ", tiling.tile[AttentionTask::Groups],
                       tiling.tile[AttentionTask::Queries], tiling.tile[AttentionTask::Keys]);
  }
  if (const MatrixTask* matrix = layer.matrix()) {
    const PerRole<int64_t> size = block_size(matrix->nest, tiling.tile).of;
    if (size[Role::Group] > 1) {
      text = fmt::format("{} groups, ", size[Role::Group]);
    }
    text +=
        fmt::format("m {}, n {}, k {}, {} outer, {}", size[Role::M], size[Role::N], size[Role::K],
                    tiling.outer == Side::Lhs ? "m" : "n", tiling.swapped ? "swapped, " : "");
  }
  return fmt::format("{}{} step{}{}", text, tiling.steps, tiling.steps == 1 ? "" : "s",
                     tiling.buffers == 1 ? ", single-buffered" : "") +
         (layer.cores.size() > 1 ? fmt::format(", on each of {} cores", layer.cores.size()) : "");
}

}  // namespace tpusim
