#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "models/base/calendar.h"
#include "models/base/clock.h"
#include "models/memory/dma_path.h"
#include "models/noc/routes.h"

namespace tpusim {

inline Traveller traveller_of(const Passage& passage) {
  return {passage.endpoints.front().core, static_cast<int>(passage.endpoints.size()),
          passage.is_store};
}

/// The fast model of the network. A transfer books its share of its flits on each link, for the
/// time at which the links before have passed them on.
class TimedNetwork {
 public:
  TimedNetwork(const NocSpec& spec, int64_t cores, Clock clock);

  /// Moves the passage's `begin` and `end` to the far side of the network.
  void cross(Passage& passage);

 private:
  /// What a transfer asks of one link. Shares are of all of its flits.
  struct LinkUse {
    size_t link = 0;
    double share = 0;
    /// The links from which flits come to this one, each with the part of `share` that it gives.
    /// The rest comes straight from the source.
    std::map<size_t, double> feeders;
    /// The most hops from the start of this link to the end of a route.
    int64_t hops_left = 0;
  };
  /// Upstream links come first.
  using Footprint = std::vector<LinkUse>;

  using Footprints = std::map<Traveller, Footprint>;

  /// Footprints take far longer to find than to use, and a search runs many programs on one
  /// network. So a network starts with those of the network before, if that had the same shape.
  static std::shared_ptr<Footprints> known_footprints(NocTopology topology, int64_t cores);
  const Footprint& footprint(const Traveller& traveller);

  Routes routes_;
  double flit_bytes_;
  double hop_cycles_;
  std::vector<Calendar> links_;
  std::shared_ptr<Footprints> footprints_;
  /// For each link, when the present transfer's flits reach its far end.
  std::vector<Calendar::Service> passed_;
};

}  // namespace tpusim
