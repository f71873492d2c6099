#include "sim/compiler/matmul/matmul_task.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/compiler/nests/blocks.h"

namespace tpusim {
namespace {

template <typename AnyMatmul, typename Visitor>
void for_each_matmul_stream(AnyMatmul& matmul, const Visitor& visit) {
  for (const Side side : kSides) {
    if (matmul.nest.operands[side].is_stored) {
      visit(matmul.tensors[side]);
    }
    for_each_stream(matmul.stages[side], visit);
  }
}

}  // namespace

void MatmulTask::visit_streams(const StreamVisitor& visit) const {
  for_each_matmul_stream(matmul_, visit);
}

void MatmulTask::edit_streams(const StreamEditor& edit) { for_each_matmul_stream(matmul_, edit); }

void MatmulTask::narrow(const Cut& cut, int64_t index) {
  const auto [from, to] = cut.range(matmul_.nest, index);
  matmul_.narrow(cut.axis, from, to);
}

void MatmulTask::narrow_to_grid(const Cut& cut) {
  for (size_t axis = 0; axis < matmul_.nest.axes.size(); ++axis) {
    if (const int64_t size = cut.grid.value()[axis]; size < matmul_.nest.axes[axis].extent) {
      matmul_.keep_first(axis, size);
    }
  }
}

std::string MatmulTask::describe(const Tiling& tiling) const {
  const PerRole<int64_t> size = block_size(matmul_.nest, tiling.tile).of;
  return fmt::format("{}m {}, n {}, k {}, {} outer, {}{}",
                     size[Role::Group] > 1 ? fmt::format("{} groups, ", size[Role::Group]) : "",
                     size[Role::M], size[Role::N], size[Role::K],
                     tiling.outer == Side::Lhs ? "m" : "n", tiling.swapped ? "swapped, " : "",
                     Task::describe(tiling));
}

CoreMapping MatmulTask::mapping_of(const Tiling& tiling) const {
  return {.outer = static_cast<size_t>(tiling.outer),
          .hold = {tiling.hold[Side::Lhs], tiling.hold[Side::Rhs]},
          .swapped = tiling.swapped,
          .buffers = tiling.buffers};
}

std::optional<TileBlock> MatmulTask::tile_block(const Tiling& tiling,
                                                const ChipConfig& chip) const {
  const BlockSize size = block_size(matmul_.nest, tiling.tile);
  const MatrixBlock block = make_block(chip, matmul_.nest, size, tiling.swapped);
  return TileBlock{block, std::max(block.m / size.of[tiling.swapped ? Role::N : Role::M],
                                   block.n / size.of[tiling.swapped ? Role::M : Role::N])};
}

std::optional<TilingPin> MatmulTask::whole_folds(const Tiling& tiling,
                                                 const MxuSpec& /*mxu*/) const {
  if (!tiling.is_below_array) {
    return std::nullopt;
  }
  return TilingPin{.swapped = tiling.swapped, .whole_folds = true};
}

}  // namespace tpusim
