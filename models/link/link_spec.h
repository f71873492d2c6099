#pragma once

#include <cstdint>
#include "models/base/units.h"

namespace tpusim {

/// The links that join chips into a torus, two for each of its dimensions.
struct LinkSpec {
  /// 0 if the chip has no links.
  int64_t dimensions = 2;
  /// Of one link, each way, and the part of it that carries data.
  BytesPerSecond bandwidth{82'000'000'000};
  int64_t payload_percent = 100;
  /// Of one hop.
  Picoseconds latency{1'000'000};
  /// For the devices to meet and start a collective.
  Picoseconds setup;
  /// The devices that share a chip's links, and the bandwidth between them, in links.
  int64_t replicas_per_chip = 1;
  int64_t within_chip = 1;
  /// A row of fewer chips than this lacks the link that closes it into a ring.
  int64_t wraparound_from = 1;
  /// No row closes unless those of all dimensions do.
  bool wraparound_together = false;
  /// Gradients are exchanged while the backward pass goes on, this many bytes at a time.
  bool overlap = false;
  Bytes bucket{32 << 20};
  /// A chip's share of the data-centre network, which joins slices.
  BytesPerSecond dcn_bandwidth{6'250'000'000};
  Picoseconds dcn_latency{10'000'000};
  bool dcn_overlap = false;
};

}  // namespace tpusim
