#pragma once

#include <cstdint>

#include "models/base/units.h"

namespace tpusim {

enum class NocTopology : uint8_t { Crossbar, Ring, Mesh };

/// The network on chip, which joins the cores to shared memory and to HBM.
struct NocSpec {
  NocTopology topology = NocTopology::Crossbar;
  /// Of one link, each way. What a link moves in a cycle is a flit.
  PortBandwidth bandwidth = kUnlimitedPort;
  /// Of one hop.
  Latency latency;
  /// Cores that load the same data get it from one read.
  bool multicast = false;

  bool operator==(const NocSpec&) const = default;
};

}  // namespace tpusim
