#include "sim/compiler/matmul/tile_copies.h"

#include <algorithm>
#include <numeric>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// What is prefetched of each tile is a multiple of this, so that the rest is whole bursts.
constexpr int64_t kBurstAlignment = 256;

bool is_indexed_by(const Dimension& dim, size_t axis) {
  return dim.axis == axis || (dim.kind != Dimension::Kind::Plain && dim.inner == axis);
}

/// How far one iteration of the axis moves along the dimension, or along its dilated form.
int64_t step_along(const LoopNest& nest, const Dimension& dim, size_t axis) {
  if (dim.kind == Dimension::Kind::Windowed) {
    return dim.axis == axis ? dim.window.stride : dim.window.dilation;
  }
  return dim.kind == Dimension::Kind::Grouped && dim.axis == axis ? nest.axes[dim.inner].extent : 1;
}

/// After so many tiles along the axis, the cuts fall on the same places of the layout's tiles.
int64_t operand_period(const LoopNest& nest, Side side, size_t axis, int64_t size) {
  int64_t period = 1;
  for (const Dimension& dim : nest.operands[side].dims) {
    if (is_indexed_by(dim, axis)) {
      const int64_t grain =
          dim.tile * (dim.kind == Dimension::Kind::Windowed ? dim.window.input_dilation : 1);
      period = std::lcm(period, grain / std::gcd(grain, size * step_along(nest, dim, axis)));
    }
  }
  return period;
}

/// The tiles of a loop that no edge of the operand, and no padding, makes special.
std::pair<int64_t, int64_t> regular_tiles(const LoopNest& nest, Side side, const TileLoop& loop) {
  int64_t begin = 0;
  int64_t end = nest.axes[loop.axis].extent / loop.size;
  for (const Dimension& dim : nest.operands[side].dims) {
    const int64_t step = loop.size * step_along(nest, dim, loop.axis);
    if (dim.kind == Dimension::Kind::Windowed && is_indexed_by(dim, loop.axis)) {
      const auto [first, last] = tiles_clear_of_padding(nest, loop.axis, loop.size);
      // The first taps read as far as the stride, however few they are.
      const int64_t within_stride =
          dim.inner == loop.axis ? ceil_div(dim.window.stride + dim.window.dilation - 1, step) : 0;
      begin = std::max({begin, int64_t{1}, first, within_stride});
      end = std::min({end, loop.tiles - 1, last});
    } else if (dim.axis == loop.axis) {
      end = std::min(end, dim.size / step);
    }
  }
  return {begin, end};
}

/// The share of each tile that is prefetched.
class PrefetchShare {
 public:
  PrefetchShare(const FusedMatmul& matmul, const Tiling& tiling, Side side, Bytes prefetched)
      : prefetched_(prefetched.count()) {
    if (prefetched_ > 0) {
      tiles_ = all_tiles(matmul.nest, side, tiling.tile, tiling.hold[side] == Hold::Whole);
    }
    for (const auto& [bytes, count] : tiles_) {
      whole_ += bytes.count() * count;
    }
  }

  [[nodiscard]] int64_t of(int64_t bytes) const {
    return prefetched_ >= whole_
               ? bytes
               : mul_div(bytes, prefetched_, whole_) / kBurstAlignment * kBurstAlignment;
  }
  [[nodiscard]] int64_t total() const {
    int64_t sum = 0;
    for (const auto& [bytes, count] : tiles_) {
      sum += of(bytes.count()) * count;
    }
    return sum;
  }

 private:
  int64_t prefetched_;
  std::vector<EqualTiles> tiles_;
  int64_t whole_ = 0;
};

/// Splits the loops of one operand into cases. A case is measured at its first tile, and one tile
/// further along each loop for the strides.
class TileCases {
 public:
  TileCases(const FusedMatmul& matmul, const Tiling& tiling, const std::vector<TileLoop>& loops,
            Side side, PrefetchedInput prefetched, KernelBuilder& builder, const TileCopy& copy)
      : nest_(matmul.nest),
        side_(side),
        only_new_(side != Side::Out && tiling.hold[side] == Hold::Whole),
        is_contiguous_(nest_.operands[side].in_tile_order || prefetched.bytes > Bytes(0)),
        builder_(builder),
        copy_(copy),
        box_{.size = tiling.tile} {
    for (const TileLoop& loop : loops) {
      if (std::ranges::any_of(nest_.operands[side].dims, [&](const Dimension& dim) {
            return is_indexed_by(dim, loop.axis);
          })) {
        loops_.push_back(&loop);
      }
    }
    if (prefetched.is_left_out) {
      share_.emplace(matmul, tiling, side, prefetched.bytes);
    }
  }

  void split(size_t depth) {
    if (depth == loops_.size()) {
      emit();
      return;
    }
    const TileLoop& loop = *loops_[depth];
    const auto [begin, end] = regular_tiles(nest_, side_, loop);
    const int64_t period = operand_period(nest_, side_, loop.axis, loop.size) > 1 ? loop.period : 1;
    for (int64_t index = 0; index < loop.tiles;) {
      const bool is_regular = index >= begin && index < end;
      move_to(box_, loop, index);
      if (is_regular && index + period < end) {
        std::vector conditions{ir::at_least(loop.index, begin), ir::less(loop.index, end)};
        if (period > 1) {
          conditions.push_back(ir::equal(loop.phase, index % period));
        }
        strides_.push_back(
            {&loop, index + period, (period > 1 ? loop.round : loop.index) - index / period});
        builder_.when(std::move(conditions), [&] { split(depth + 1); });
        strides_.pop_back();
      } else {
        builder_.when({ir::equal(loop.index, index)}, [&] { split(depth + 1); });
      }
      index = is_regular && index + 1 == begin + period ? end : index + 1;
    }
  }

  [[nodiscard]] bool has_empty_case() const { return has_empty_case_; }

 private:
  /// A loop along which the case has more than one tile.
  struct Stride {
    const TileLoop* loop;
    int64_t second_tile;
    /// How many of the case's tiles lie before the present one.
    Affine tiles_before;
  };

  void move_to(Box& box, const TileLoop& loop, int64_t index) const {
    box.start[loop.axis] = index * loop.size;
    box.size[loop.axis] = std::min(loop.size, nest_.axes[loop.axis].extent - index * loop.size);
  }

  /// The bytes of the tiles that the loops visit before this one.
  [[nodiscard]] int64_t bytes_before(Box box) const {
    int64_t bytes = 0;
    for (size_t depth = loops_.size(); depth-- > 0;) {
      const size_t axis = loops_[depth]->axis;
      box.size[axis] = std::exchange(box.start[axis], 0);
      bytes += box.size[axis] > 0 ? tile_pattern(nest_, side_, box, true).bytes().count() : 0;
      box.size[axis] = nest_.axes[axis].extent;
    }
    return bytes;
  }

  [[nodiscard]] AccessPattern measure(const Box& box) const {
    const AccessPattern pattern = tile_pattern(nest_, side_, box, only_new_);
    if (!is_contiguous_) {
      return pattern;
    }
    const int64_t bytes = pattern.bytes().count();
    const int64_t before = bytes_before(box);
    return share_
               ? AccessPattern{static_cast<uint64_t>(share_->total() + before - share_->of(before)),
                               Bytes(bytes - share_->of(bytes))}
               : AccessPattern{static_cast<uint64_t>(before), Bytes(bytes)};
  }

  void emit() {
    const AccessPattern pattern = measure(box_);
    if (pattern.bytes() == Bytes(0)) {
      has_empty_case_ = true;
      return;
    }
    Affine offset = static_cast<int64_t>(pattern.address);
    for (const Stride& stride : strides_) {
      Box second = box_;
      move_to(second, *stride.loop, stride.second_tile);
      offset = offset + stride.tiles_before *
                            static_cast<int64_t>(measure(second).address - pattern.address);
    }
    copy_(pattern, offset);
  }

  const LoopNest& nest_;
  Side side_;
  bool only_new_;
  /// The tiles lie end to end, in the order of the loops.
  bool is_contiguous_;
  KernelBuilder& builder_;
  const TileCopy& copy_;
  std::optional<PrefetchShare> share_;
  std::vector<const TileLoop*> loops_;
  Box box_;
  std::vector<Stride> strides_;
  bool has_empty_case_ = false;
};

}  // namespace

std::vector<TileLoop> tile_loops(const FusedMatmul& matmul, const Tiling& tiling) {
  const LoopNest& nest = matmul.nest;
  std::vector<TileLoop> loops;
  for (const Role role : {Role::Group, own_role(tiling.outer), own_role(tiling.inner()), Role::K}) {
    for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
      TileLoop loop{axis, tiling.tile[axis], ceil_div(nest.axes[axis].extent, tiling.tile[axis])};
      if (nest.axes[axis].role != role || loop.tiles == 1) {
        continue;
      }
      for (const Side side : kSides) {
        loop.period = std::lcm(
            loop.period, matmul.copies(side) ? operand_period(nest, side, axis, loop.size) : 1);
      }
      loops.push_back(loop);
    }
  }
  return loops;
}

bool for_each_tile_case(const FusedMatmul& matmul, const Tiling& tiling,
                        const std::vector<TileLoop>& loops, Side side, PrefetchedInput prefetched,
                        KernelBuilder& builder, const TileCopy& copy) {
  TileCases cases(matmul, tiling, loops, side, prefetched, builder, copy);
  cases.split(0);
  return !cases.has_empty_case();
}

Bytes sum_of_tile_shares(const FusedMatmul& matmul, const Tiling& tiling, Side side,
                         Bytes prefetched) {
  return Bytes(PrefetchShare(matmul, tiling, side, prefetched).total());
}

}  // namespace tpusim
