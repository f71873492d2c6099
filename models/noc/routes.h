// The links that data crosses between the memories and the cores.
//
//   crossbar      ring              mesh           Each node has a router, a core and an equal
//    [ switch ]    0 - 1 - 2         0 - 1 - 2     slice of shared memory and of HBM. Addresses
//     |  |  |      |       |         |   |   |     are hashed, so every transfer is spread evenly
//     0  1  2      5 - 4 - 3         3 - 4 - 5     over the slices.
//
// A ring takes the shorter way. In a mesh, a load goes along its row first and a store goes back
// the same way. The last link of a load, and the first of a store, is the core's own.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "models/noc/noc_spec.h"

namespace tpusim {

/// The cores of a transfer, which are consecutive, and its direction.
struct Traveller {
  int first_core = 0;
  int cores = 1;
  bool is_store = false;

  auto operator<=>(const Traveller&) const = default;
};

/// The way of one slice's data. It branches only for a multicast.
struct RouteTree {
  struct Hop {
    size_t link = 0;
    /// The hops that follow, as indices into `hops`.
    std::vector<size_t> next;
    /// The traveller's core, counted from its first, whose data has arrived after this hop; or -1.
    int arrival = -1;
  };

  /// The first is no link: its `next` are the hops that leave the source.
  std::vector<Hop> hops{1};
};

/// Roughly the share of all cores' loads that crosses the busiest link between two routers.
double busiest_link_share(NocTopology topology, int64_t cores);

/// Roughly the mean distance from a slice of the memories to a core, in sides of a core. A crossbar
/// is laid out as a mesh is.
double mean_distance(NocTopology topology, int64_t cores);

class Routes {
 public:
  Routes(NocTopology topology, int64_t cores);

  [[nodiscard]] int64_t slices() const { return topology_ == NocTopology::Crossbar ? 1 : nodes_; }
  [[nodiscard]] size_t links() const { return static_cast<size_t>(nodes_) * kLinksOfNode; }
  /// The link between a core and its router.
  [[nodiscard]] static size_t own_link(int64_t core, bool is_store) {
    return link(core, is_store ? Direction::FromCore : Direction::ToCore);
  }
  /// The first of the links whose load always equals this one's. All rows of a mesh carry the same.
  [[nodiscard]] size_t first_alike(size_t link) const;

  [[nodiscard]] RouteTree tree(const Traveller& traveller, int64_t slice) const;

 private:
  enum class Direction : uint8_t { East, West, South, North, ToCore, FromCore };
  static constexpr size_t kLinksOfNode = 6;

  /// The link that leaves `node` in `direction`.
  static size_t link(int64_t node, Direction direction) {
    return static_cast<size_t>(node) * kLinksOfNode + static_cast<size_t>(direction);
  }
  [[nodiscard]] std::vector<size_t> route(int64_t slice, int64_t core, bool is_store) const;

  NocTopology topology_;
  /// The nodes in a row. A mesh is as square as it can be, and nodes that its last row has to spare
  /// have no core.
  int64_t width_;
  int64_t nodes_;
};

}  // namespace tpusim
