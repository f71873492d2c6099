#include "sim/compiler/nests/operand_tile.h"

#include <algorithm>

#include <map>
#include <utility>
#include "models/base/integer.h"

namespace tpusim {
namespace {

/// A range along one dimension, counted in layout tiles.
struct Span {
  int64_t first = 0;
  int64_t count = 0;
};

int64_t in_tiles(const Dimension& dim, int64_t index) {
  index = std::clamp<int64_t>(index, 0, dim.size);
  return dim.tile == 1 ? index : ceil_div(index, dim.tile);
}

/// A layout tile that a boundary cuts goes to the span before it, so that none is moved twice.
Span between(const Dimension& dim, int64_t begin, int64_t end) {
  const int64_t first = in_tiles(dim, begin);
  return {first, in_tiles(dim, end) - first};
}

/// The first input element at or after a place in the padded, dilated input.
int64_t input_index(const Window& window, int64_t place) {
  return ceil_div(std::max<int64_t>(0, place - window.pad_before), window.input_dilation);
}

/// How far past its last position a run of windows reads. A stride's gap goes with the window
/// before it, since the rows of a tensor move whole.
int64_t reach(const Window& window, int64_t taps) {
  return std::max((taps - 1) * window.dilation + 1, window.stride);
}

Span windowed_span(const LoopNest& nest, const Dimension& dim, const Box& box, bool only_new) {
  const Window& window = dim.window;
  const int64_t first = box.start[dim.axis];
  const int64_t next = first + box.size[dim.axis];
  const int64_t first_tap = box.start[dim.inner];
  const bool is_last = next == nest.axes[dim.axis].extent;
  const auto end_of = [&](int64_t position, int64_t taps) {
    return input_index(window, position * window.stride + reach(window, taps));
  };
  const int64_t taps = first_tap + box.size[dim.inner];
  if (only_new && first == 0 && is_last) {
    return between(dim, first_tap == 0 ? 0 : end_of(next - 1, first_tap),
                   taps == window.size ? dim.size : end_of(next - 1, taps));
  }
  if (only_new) {
    return first_tap > 0 ? Span{}
                         : between(dim, first == 0 ? 0 : end_of(first - 1, window.size),
                                   is_last ? dim.size : end_of(next - 1, window.size));
  }
  const int64_t place = first * window.stride + first_tap * window.dilation;
  return between(dim, place == 0 ? 0 : input_index(window, place),
                 is_last && taps == window.size ? dim.size : end_of(next - 1, taps));
}

Span span(const LoopNest& nest, const Dimension& dim, const Box& box, bool only_new) {
  const int64_t start = box.start[dim.axis];
  const int64_t size = box.size[dim.axis];
  if (dim.kind == Dimension::Kind::Plain) {
    return between(dim, start, start + size);
  }
  if (dim.kind == Dimension::Kind::Grouped) {
    const int64_t group = nest.axes[dim.inner].extent;
    const int64_t first = start * group + box.start[dim.inner];
    return between(dim, first, first + (size - 1) * group + box.size[dim.inner]);
  }
  return windowed_span(nest, dim, box, only_new);
}

Span largest_span(const LoopNest& nest, const Dimension& dim, const AxisValues& size) {
  int64_t length = size[dim.axis];
  if (dim.kind == Dimension::Kind::Grouped) {
    length = (length - 1) * nest.axes[dim.inner].extent + size[dim.inner];
  } else if (dim.kind == Dimension::Kind::Windowed) {
    const Window& window = dim.window;
    const int64_t positions = nest.axes[dim.axis].extent;
    const int64_t covered =
        input_index(window, (positions - 1) * window.stride + reach(window, window.size));
    // The first and last tiles also take what cropping or the stride leaves unread.
    const int64_t unread = input_index(window, 0) + std::max<int64_t>(0, dim.size - covered);
    length = unread + ceil_div((length - 1) * window.stride + reach(window, size[dim.inner]),
                               window.input_dilation);
  }
  return {0, in_tiles(dim, length)};
}

template <typename SpanOf>
AccessPattern pattern_over(const Operand& operand, SpanOf span_of) {
  int64_t tile = 1;
  for (const Dimension& dim : operand.dims) {
    tile *= dim.tile;
  }
  // What is packed is counted in elements first.
  int64_t stride = operand.is_packed() ? tile : packed_bytes(operand.element_bits, tile).count();
  AccessPattern pattern{.run = Bytes(stride)};
  for (size_t i = operand.dims.size(); i-- > 0;) {
    const Dimension& dim = operand.dims[i];
    const Span along = span_of(dim);
    if (along.count <= 0) {
      return {};
    }
    pattern.address += static_cast<uint64_t>(along.first * stride);
    pattern.repeat(along.count, stride);
    stride *= ceil_div(dim.stored_size, dim.tile);
  }
  if (operand.is_packed()) {
    const auto pack = [&](int64_t elements) {
      return operand.packing.bytes(elements, operand.element_bits);
    };
    return {static_cast<uint64_t>(pack(static_cast<int64_t>(pattern.address)).count()),
            pack(pattern.bytes().count())};
  }
  return pattern;
}

}  // namespace

AccessPattern tile_pattern(const LoopNest& nest, Side side, const Box& box, bool only_new) {
  return pattern_over(nest.operands[side],
                      [&](const Dimension& dim) { return span(nest, dim, box, only_new); });
}

AccessPattern largest_tile_pattern(const LoopNest& nest, Side side, const AxisValues& size) {
  return pattern_over(nest.operands[side],
                      [&](const Dimension& dim) { return largest_span(nest, dim, size); });
}

std::vector<EqualTiles> all_tiles(const LoopNest& nest, Side side, const AxisValues& size,
                                  bool only_new) {
  const Operand& operand = nest.operands[side];
  const auto tiles = [&](size_t axis) { return ceil_div(nest.axes[axis].extent, size[axis]); };
  const auto place = [&](Box& box, size_t axis, int64_t index) {
    box.start[axis] = index * size[axis];
    box.size[axis] = std::min(size[axis], nest.axes[axis].extent - box.start[axis]);
  };
  // The dimensions are independent, so one box stands for all whose spans are as long.
  std::vector<std::pair<Box, int64_t>> boxes{{Box{.size = size}, 1}};
  for (const Dimension& dim : operand.dims) {
    const bool has_inner = dim.kind != Dimension::Kind::Plain;
    const int64_t inner_tiles = has_inner ? tiles(dim.inner) : 1;
    const auto move_to = [&](Box& box, int64_t index) {
      place(box, dim.axis, index / inner_tiles);
      if (has_inner) {
        place(box, dim.inner, index % inner_tiles);
      }
    };
    // By length: the index of one such span, and their number.
    std::map<int64_t, std::pair<int64_t, int64_t>> spans;
    Box box{.size = size};
    for (int64_t index = 0; index < tiles(dim.axis) * inner_tiles; ++index) {
      move_to(box, index);
      ++spans.try_emplace(span(nest, dim, box, only_new).count, index, 0).first->second.second;
    }
    for (const auto& [earlier, count] : std::exchange(boxes, {})) {
      for (const auto& [length, alike] : spans) {
        move_to(boxes.emplace_back(earlier, count * alike.second).first, alike.first);
      }
    }
  }
  std::vector<EqualTiles> all;
  all.reserve(boxes.size());
  for (const auto& [box, count] : boxes) {
    all.push_back({tile_pattern(nest, side, box, only_new).bytes(), count});
  }
  return all;
}

std::pair<int64_t, int64_t> tiles_clear_of_padding(const LoopNest& nest, size_t axis,
                                                   int64_t size) {
  int64_t begin = 0;
  int64_t end = ceil_div(nest.axes[axis].extent, size);
  for (const Operand& operand : nest.operands.values) {
    for (const Dimension& dim : operand.dims) {
      if (dim.kind == Dimension::Kind::Windowed && (dim.axis == axis || dim.inner == axis)) {
        const Window& window = dim.window;
        const int64_t step = dim.axis == axis ? window.stride : window.dilation;
        const int64_t covered =
            (nest.axes[dim.axis].extent - 1) * window.stride + reach(window, window.size) - 1;
        const int64_t past_end =
            covered - window.pad_before - (dim.size - 1) * window.input_dilation;
        begin = std::max(begin, ceil_div(std::max<int64_t>(0, window.pad_before), step * size));
        if (past_end > 0) {
          end = std::min(end, (nest.axes[axis].extent - ceil_div(past_end, step)) / size);
        }
      }
    }
  }
  return {begin, end};
}

bool tiles_overlap(const LoopNest& nest, Side side, const AxisValues& size) {
  const auto cut = [&](size_t axis) { return size[axis] < nest.axes[axis].extent; };
  return std::ranges::any_of(nest.operands[side].dims, [&](const Dimension& dim) {
    return dim.kind == Dimension::Kind::Windowed &&
           (cut(dim.inner) ||
            (cut(dim.axis) && reach(dim.window, dim.window.size) > dim.window.stride));
  });
}

bool splits_layout_tiles(const LoopNest& nest, Side side, const AxisValues& size) {
  return std::ranges::any_of(nest.operands[side].dims, [&](const Dimension& dim) {
    return dim.kind == Dimension::Kind::Plain &&
           size[dim.axis] < std::min(dim.tile, nest.axes[dim.axis].extent);
  });
}

PerSide<uint64_t> narrow_nest(LoopNest& nest, size_t axis, int64_t from, int64_t to) {
  Box box{.size = nest.extents()};
  box.start[axis] = from;
  box.size[axis] = to - from;
  PerSide<uint64_t> offsets;
  for (const Side side : kSides) {
    offsets[side] = tile_pattern(nest, side, box, false).address;
    for (Dimension& dim : nest.operands[side].dims) {
      if (dim.axis == axis) {
        const Span along = span(nest, dim, box, false);
        const int64_t first = along.first * dim.tile;
        dim.size = std::max<int64_t>(1, std::min(dim.size - first, along.count * dim.tile));
        if (dim.kind == Dimension::Kind::Windowed) {
          dim.window.pad_before += first * dim.window.input_dilation - from * dim.window.stride;
        }
      }
    }
  }
  nest.axes[axis].extent = to - from;
  return offsets;
}

}  // namespace tpusim
