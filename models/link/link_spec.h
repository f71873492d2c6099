#pragma once

#include <cstdint>

#include "models/base/units.h"

namespace tpusim {

/// The links that join chips into a torus, two for each of its dimensions.
struct LinkSpec {
  /// 0 if the chip has no links.
  int64_t dimensions = 2;
  /// Of one link, each way.
  BytesPerSecond bandwidth{82'000'000'000};
  /// Of one hop.
  Picoseconds latency{1'000'000};
  /// For the replicas to meet and start a collective.
  Picoseconds setup;
  /// The replicas that share a chip's links.
  int64_t replicas_per_chip = 1;
  /// A row of fewer chips than this lacks the link that closes it into a ring.
  int64_t wraparound_from = 1;
  /// Gradients are exchanged while the backward pass goes on, this many bytes at a time.
  bool overlap = false;
  Bytes bucket{32 << 20};
};

/// Steps around a ring of replicas. In each, a replica sends `bytes` to its neighbour and waits for
/// as many from the other.
struct Send {
  int64_t steps = 1;
  Bytes bytes;
  /// The links that carry them side by side; a fraction where replicas share one.
  double links = 1;
  /// It is the first of its collective.
  bool starts = false;
  /// Otherwise the command finishes at once, and the links go on behind the program.
  bool awaited = false;
};

}  // namespace tpusim
