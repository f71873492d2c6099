#include "sim/compiler/passes/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "models/base/integer.h"

namespace tpusim {
namespace {

using Order = std::vector<int>;

/// Another order is taken only if it saves a tenth of the elements, since a tensor that is laid out
/// unlike its neighbours costs a transposition.
constexpr int64_t kSavingThatCounts = 10;

int64_t rows_in_word(DataType type) { return 32 / element_bits(type); }

int64_t size_of(const Shape& shape, int dim) { return shape[dim]; }

/// The size of the dimension `places` positions from the minor end, or 1 if there is none.
int64_t minor_size(const Shape& shape, const Order& order, size_t places) {
  return places < order.size() ? size_of(shape, order[order.size() - 1 - places]) : 1;
}

Order row_major(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order with_minor(Order order, int sublane_dim, int lane_dim) {
  for (const int dim : {sublane_dim, lane_dim}) {
    std::erase(order, dim);
    order.push_back(dim);
  }
  return order;
}

/// The candidate orders for an image or a filter. A convolution slides over the spatial dimensions,
/// so they stay major: features go on the lanes and the batch on the sublanes, or the reverse. A
/// filter has its input and output features on the lanes and sublanes.
std::vector<Order> convolution_orders(const Shape& shape, LayoutUse use,
                                      const CompilerPolicy& policy) {
  const Order plain = row_major(shape.size());
  if (use == LayoutUse::Filter) {
    return {with_minor(plain, 1, 0), with_minor(plain, 0, 1)};
  }
  std::vector<Order> orders{with_minor(plain, 0, 1), with_minor(plain, 1, 0)};
  if (policy.layout_sublanes == 1 || (policy.space_to_batch && shape[0] < policy.layout_sublanes)) {
    orders.insert(orders.begin(), with_minor(plain, plain.back(), 1));
  }
  return orders;
}

std::vector<Order> plain_orders(const Shape& shape, const Order& usual) {
  std::vector<Order> orders{usual};
  for (size_t lane = usual.size(); lane-- > 0;) {
    for (size_t sublane = usual.size(); sublane-- > 0;) {
      if (lane != sublane && size_of(shape, usual[lane]) > 1) {
        orders.push_back(with_minor(usual, usual[sublane], usual[lane]));
      }
    }
  }
  return orders;
}

/// How a reshape maps the dimensions of `from` to the dimensions of `to`. A run of consecutive
/// dimensions of `from` becomes a run of `to`, which `replacement` lists under the first dimension
/// of the run of `from`. Dimensions of size 1 are left out.
struct Regrouping {
  std::vector<Order> replacement;
  /// For each dimension of `from`, the previous dimension in its run, or -1 if it starts the run.
  Order follows;
};

Regrouping regroup(const Shape& from, const Shape& to) {
  Regrouping result{std::vector<Order>(from.size()), Order(from.size(), -1)};
  int64_t from_elements = 1;
  int64_t to_elements = 1;
  size_t next = 0;
  size_t first = 0;
  int previous = -1;
  for (size_t dim = 0; dim < from.size(); ++dim) {
    if (from[dim] == 1) {
      continue;
    }
    if (from_elements == to_elements) {
      first = dim;
    } else {
      result.follows[dim] = previous;
    }
    previous = static_cast<int>(dim);
    for (from_elements *= from[dim]; to_elements < from_elements; ++next) {
      to_elements *= to[next];
      if (to[next] > 1) {
        result.replacement[first].push_back(static_cast<int>(next));
      }
    }
  }
  return result;
}

}  // namespace

Layout tiled_layout(const Shape& shape, Order order, const CompilerPolicy& policy) {
  const auto rows =
      static_cast<uint64_t>(std::clamp<int64_t>(minor_size(shape, order, 1), 2, 1024));
  return {std::move(order),
          std::min(policy.layout_sublanes, static_cast<int64_t>(std::bit_ceil(rows))),
          policy.layout_lanes};
}

int64_t padded_elements(const Shape& shape, const Layout& layout) {
  int64_t elements = 1;
  for (size_t position = 0; position < layout.order.size(); ++position) {
    elements = checked_mul(
        elements, round_up(size_of(shape, layout.order[position]), layout.tile_at(position)));
  }
  return elements;
}

Layout choose_layout(const Shape& shape, LayoutUse use, const Order& usual,
                     const CompilerPolicy& policy, const std::set<int>& off_lanes) {
  const bool plain = use == LayoutUse::Plain || shape.size() < 3;
  const Order first = usual.size() == shape.size() ? usual : row_major(shape.size());
  const auto is_small = [&](const Layout& layout, int64_t other) {
    const int64_t elements = padded_elements(shape, layout);
    return elements - elements / kSavingThatCounts <= other;
  };
  if (Layout layout = tiled_layout(shape, first, policy);
      plain && !off_lanes.contains(layout.minor()) && is_small(layout, element_count(shape))) {
    return layout;
  }
  std::vector<Layout> layouts;
  int64_t least = std::numeric_limits<int64_t>::max();
  std::vector<Order> orders =
      plain ? plain_orders(shape, first) : convolution_orders(shape, use, policy);
  const auto is_ruled_out = [&](const Order& order) {
    return !order.empty() && off_lanes.contains(order.back());
  };
  if (!std::ranges::all_of(orders, is_ruled_out)) {
    std::erase_if(orders, is_ruled_out);
  }
  for (Order& order : orders) {
    layouts.push_back(tiled_layout(shape, std::move(order), policy));
    least = std::min(least, padded_elements(shape, layouts.back()));
  }
  // Take the first layout whose size is within a tenth of the smallest.
  return *std::ranges::find_if(layouts,
                               [&](const Layout& layout) { return is_small(layout, least); });
}

std::optional<Layout> reshaped_layout(const Shape& from, const Layout& layout, const Shape& to,
                                      const CompilerPolicy& policy) {
  const Regrouping runs = regroup(from, to);
  Order units = row_major(to.size());
  std::erase_if(units, [&](int dim) { return size_of(to, dim) > 1; });
  Order order;
  int previous = -1;
  for (size_t position = 0; position < layout.order.size(); ++position) {
    const auto dim = static_cast<size_t>(layout.order[position]);
    if (from[dim] > 1) {
      if (runs.follows[dim] >= 0 && runs.follows[dim] != previous) {
        return std::nullopt;
      }
      previous = static_cast<int>(dim);
      order.insert(order.end(), runs.replacement[dim].begin(), runs.replacement[dim].end());
    } else if (layout.tile_at(position) > 1 && !units.empty()) {
      order.push_back(units.back());
      units.pop_back();
    }
  }
  order.insert(order.begin(), units.begin(), units.end());
  const Layout result = tiled_layout(to, order, policy);
  const auto same_tiles = [&](size_t places, int64_t tile, bool may_merge) {
    const int64_t before = minor_size(from, layout.order, places);
    const int64_t after = minor_size(to, order, places);
    return before == after || (may_merge && before % tile == 0 && after % tile == 0);
  };
  const bool same = same_tiles(0, policy.layout_lanes, policy.layout_sublanes == 1) &&
                    same_tiles(1, policy.layout_sublanes, true) &&
                    padded_elements(to, result) == padded_elements(from, layout);
  return same ? std::optional(result) : std::nullopt;
}

Layout transposed_layout(Layout layout, const Order& permutation) {
  for (int& dim : layout.order) {
    dim = static_cast<int>(std::ranges::find(permutation, dim) - permutation.begin());
  }
  return layout;
}

void pack_rows(Layout& layout, DataType type) {
  layout.sublanes = std::max(layout.sublanes, layout.sublanes > 1 ? rows_in_word(type) : 1);
}

std::string format_tensor(const Tensor& tensor, const Layout& layout) {
  std::string tile = layout.lanes * layout.sublanes > 1
                         ? fmt::format(":T({},{})", layout.sublanes, layout.lanes)
                         : "";
  if (const int64_t rows = rows_in_word(tensor.type); rows > 1 && layout.sublanes > 1) {
    tile += fmt::format("({},1)", rows);
  }
  return fmt::format("{}[{}]{{{}{}}}", kDataTypeNames[tensor.type], fmt::join(tensor.shape, ","),
                     fmt::join(layout.order.rbegin(), layout.order.rend(), ","), tile);
}

}  // namespace tpusim
