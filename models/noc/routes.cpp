#include "models/noc/routes.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {

// A quarter of all data crosses the middle of the network in each direction.
double busiest_link_share(NocTopology topology, int64_t cores) {
  const double links_across = topology == NocTopology::Ring ? 2 : std::sqrt(real(cores));
  return topology == NocTopology::Crossbar ? 0 : 1 / (4 * links_across);
}

double mean_distance(NocTopology topology, int64_t cores) {
  const double side = std::sqrt(real(cores));
  return topology == NocTopology::Ring ? real(cores) / 4 : 2 * (side - 1 / side) / 3;
}

Routes::Routes(NocTopology topology, int64_t cores)
    : topology_(topology),
      width_(topology == NocTopology::Mesh ? whole_units(std::sqrt(real(cores))) : cores),
      nodes_(round_up(cores, width_)) {}

size_t Routes::first_alike(size_t link) const {
  const bool is_in_row = link % kLinksOfNode <= static_cast<size_t>(Direction::West);
  return is_in_row ? link % (static_cast<size_t>(width_) * kLinksOfNode) : link;
}

std::vector<size_t> Routes::route(int64_t slice, int64_t core, bool is_store) const {
  using enum Direction;
  std::vector<size_t> links;
  int64_t at = slice;
  const auto go = [&](int64_t to, Direction forth, Direction back) {
    links.push_back(is_store ? link(to, back) : link(at, forth));
    at = to;
  };
  if (topology_ == NocTopology::Ring) {
    // Halfway round, even and odd slices go opposite ways.
    const bool goes_east = 2 * ((core - slice + nodes_) % nodes_) < nodes_ + slice % 2;
    while (at != core) {
      goes_east ? go((at + 1) % nodes_, East, West) : go((at + nodes_ - 1) % nodes_, West, East);
    }
  } else if (topology_ == NocTopology::Mesh) {
    while (at % width_ != core % width_) {
      at % width_ < core % width_ ? go(at + 1, East, West) : go(at - 1, West, East);
    }
    while (at != core) {
      at < core ? go(at + width_, South, North) : go(at - width_, North, South);
    }
  }
  links.push_back(own_link(core, is_store));
  if (is_store) {
    std::ranges::reverse(links);
  }
  return links;
}

RouteTree Routes::tree(const Traveller& traveller, int64_t slice) const {
  RouteTree tree;
  for (int index = 0; index < traveller.cores; ++index) {
    const std::vector<size_t> links =
        route(slice, traveller.first_core + index, traveller.is_store);
    size_t at = 0;
    for (const size_t link : links) {
      std::vector<size_t>& next = tree.hops[at].next;
      const auto known =
          std::ranges::find(next, link, [&](size_t hop) { return tree.hops[hop].link; });
      if (known != next.end()) {
        at = *known;
      } else {
        at = next.emplace_back(tree.hops.size());
        tree.hops.push_back({link});
      }
    }
    tree.hops[at].arrival = index;
  }
  return tree;
}

}  // namespace tpusim
