// A collective, as what it asks of one device's links.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>
#include "models/base/integer.h"
#include "models/base/units.h"

namespace tpusim {

/// The links are numbered: two for each axis of the torus, one each way, and then these.
inline constexpr size_t kMostAxes = 6;
inline constexpr size_t kLinkWithinChip = 2 * kMostAxes;
inline constexpr size_t kDcnLink = kLinkWithinChip + 1;

/// What a device sends along one ring, and as much as it receives.
struct Leg {
  size_t link = 0;
  Bytes bytes;
  /// The bytes that the busiest link carries for each of them: other devices' pass through it too.
  double load = 1;
  /// That the furthest byte makes.
  int64_t hops = 1;

  bool operator==(const Leg&) const = default;

  /// A long leg has longer chunks, which bounds the host's time.
  [[nodiscard]] int64_t chunks() const {
    constexpr int64_t kChunkBytes = 512 << 10;
    constexpr int64_t kMostChunks = 64;
    return std::min(kMostChunks, ceil_div(bytes.count(), kChunkBytes));
  }
};

struct Collective {
  /// Each is a part of the data, which takes its legs in turn. They run side by side.
  std::vector<std::vector<Leg>> strands;
  /// Collectives of one channel run in order. Those of different channels share the links.
  int channel = 0;
  /// In HBM: what is sent, and where what arrives goes.
  uint64_t source = 0;
  uint64_t destination = 0;

  [[nodiscard]] Bytes bytes() const {
    Bytes all;
    for (const std::vector<Leg>& strand : strands) {
      for (const Leg& leg : strand) {
        all += leg.bytes;
      }
    }
    return all;
  }
};

/// Finishes at once, and the collective goes on behind the program, as XLA's all-gather-start does.
struct StartCollective {
  const Collective* collective = nullptr;
};

/// Finishes when that collective has.
struct AwaitCollective {
  const Collective* collective = nullptr;
};

}  // namespace tpusim
