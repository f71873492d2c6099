// Where each tensor's elements lie in HBM.
#pragma once

#include <vector>

#include "models/numerics/units.h"
#include "sim/config/chip_config.h"
#include "sim/workload/graph.h"

namespace tpusim {

/// The two most minor dimensions are cut into tiles of `sublanes` x `lanes` elements, each stored
/// whole, so they are padded to those multiples.
struct Layout {
  /// The tensor's dimensions, from major to minor.
  std::vector<int> order;
  int64_t sublanes = 1;
  int64_t lanes = 1;

  /// The multiple that the dimension at `position` in `order` is padded to.
  [[nodiscard]] int64_t tile_at(size_t position) const {
    const size_t from_minor = order.size() - 1 - position;
    return from_minor == 0 ? lanes : (from_minor == 1 ? sublanes : 1);
  }
};

int64_t padded_elements(const Shape& shape, const Layout& layout);

struct Placement {
  Layout layout;
  /// Padding included.
  int64_t elements = 0;
  Bytes bytes;
  uint64_t address = 0;
};

/// Chooses a layout and an address for each of the graph's tensors.
std::vector<Placement> place_tensors(const Graph& graph, const CompilerPolicy& policy);

}  // namespace tpusim
