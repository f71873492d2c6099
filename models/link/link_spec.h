#pragma once

#include <cstdint>
#include "models/base/units.h"

namespace tpusim {

/// The links that join chips into a torus, two for each of its dimensions.
struct LinkSpec {
  /// The dimensions of the torus, or 0 if the chip has no links.
  int64_t dimensions = 2;
  /// The bandwidth of one link in each direction, and the share of it that carries data.
  BytesPerSecond bandwidth{82'000'000'000};
  int64_t payload_percent = 100;
  /// The latency of one hop.
  Picoseconds latency{1'000'000};
  /// The time that the devices take to synchronise and start a collective.
  Picoseconds setup;
  /// The number of devices that share a chip's links, and the bandwidth between those devices as a
  /// multiple of one link's.
  int64_t replicas_per_chip = 1;
  int64_t within_chip = 1;
  /// A row of fewer chips than this lacks the wraparound link that closes it into a ring.
  int64_t wraparound_from = 1;
  /// No dimension has wraparound links unless all dimensions are long enough to have them.
  bool wraparound_together = false;
  /// Gradients are exchanged in buckets of at least `bucket` bytes. With `overlap`, the backward
  /// pass goes on meanwhile.
  bool overlap = false;
  Bytes bucket{32 << 20};
  /// One chip's share of the data-centre network (DCN), which joins slices.
  BytesPerSecond dcn_bandwidth{6'250'000'000};
  Picoseconds dcn_latency{10'000'000};
  bool dcn_overlap = false;

  bool operator==(const LinkSpec&) const = default;
};

}  // namespace tpusim
