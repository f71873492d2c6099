// A collective, described by the traffic that it puts on one device's links.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>
#include "models/base/integer.h"
#include "models/link/link_spec.h"

namespace tpusim {

/// Links are numbered from 0, with two for each axis of the torus, one in each direction. The link
/// between the devices of one chip, the data-centre network and the two directions of the host's
/// link follow those.
inline constexpr size_t kMaxTorusAxes = 6;
inline constexpr size_t kLinkWithinChip = 2 * kMaxTorusAxes;
inline constexpr size_t kDcnLink = kLinkWithinChip + 1;
inline constexpr size_t kLinkToHost = kDcnLink + 1;
inline constexpr size_t kLinkFromHost = kDcnLink + 2;

/// The data that a device sends along one ring in one phase of a collective. The device receives
/// the same amount, except on the host's link, where data goes only one way.
struct RingStep {
  size_t link = 0;
  Bytes bytes;
  /// The bytes that the busiest link carries for each byte that this device sends, since other
  /// devices' traffic passes through that link too.
  double load = 1;
  /// The number of hops that the furthest-travelling byte makes.
  int64_t hops = 1;

  bool operator==(const RingStep&) const = default;

  [[nodiscard]] bool uses_host() const { return link >= kLinkToHost; }

  /// Each step is double-buffered: one chunk is read from HBM while the other is on the link.
  static constexpr int64_t kBuffers = 2;
  static constexpr int64_t kChunkBytes = 512 << 10;

  [[nodiscard]] bool fits_buffers() const { return bytes.count() <= kBuffers * kChunkBytes; }

  /// The number of chunks in which the step is sent. A very large step uses larger chunks, which
  /// bounds the time to simulate it.
  [[nodiscard]] int64_t chunks() const {
    constexpr int64_t kMaxChunks = 64;
    return fits_buffers() ? 1 : std::min(kMaxChunks, ceil_div(bytes.count(), kChunkBytes));
  }
};

/// The time for which some of a step's bytes occupy its busiest link.
inline double wire_picoseconds(const LinkSpec& link, BytesPerSecond host, const RingStep& step,
                               Bytes bytes) {
  double rate = link.bandwidth.real() * real(link.payload_percent) / 100;
  if (step.link >= kDcnLink) {
    rate = (step.uses_host() ? host : link.dcn_bandwidth).real();
  }
  return bytes.real() * step.load / rate * kPicosecondsPerSecond;
}

/// Whether a ring's data stays in the links' buffers from its first step to its last.
inline bool stays_on_chip(const std::vector<RingStep>& ring) {
  return std::ranges::all_of(ring, &RingStep::fits_buffers);
}

struct Collective {
  /// Each ring carries a part of the data, and takes its steps in order. The rings run
  /// concurrently.
  std::vector<std::vector<RingStep>> rings;
  /// Collectives of one channel run in order. Collectives of different channels run concurrently,
  /// and share the links.
  int channel = 0;
  /// The HBM addresses from which data is sent, and at which arriving data is written.
  uint64_t source = 0;
  uint64_t destination = 0;
  /// The ledger adds up the time of the collectives that have the same group.
  size_t group = 0;

  /// Whether the collective moves a tensor to or from the host's RAM.
  [[nodiscard]] bool uses_host() const {
    return !rings.empty() && !rings[0].empty() && rings[0][0].uses_host();
  }

  [[nodiscard]] Bytes bytes() const {
    Bytes all;
    for (const std::vector<RingStep>& ring : rings) {
      for (const RingStep& step : ring) {
        all += step.bytes;
      }
    }
    return all;
  }
  [[nodiscard]] int64_t chunks() const {
    int64_t all = 0;
    for (const std::vector<RingStep>& ring : rings) {
      for (const RingStep& step : ring) {
        all += step.chunks();
      }
    }
    return all;
  }
};

/// The time for which a collective occupies the link that it uses most.
inline double busiest_link_picoseconds(const LinkSpec& link, BytesPerSecond host,
                                       const Collective& collective) {
  std::array<double, kLinkFromHost + 1> links{};
  for (const std::vector<RingStep>& ring : collective.rings) {
    for (const RingStep& step : ring) {
      links[step.link] += wire_picoseconds(link, host, step, step.bytes);
    }
  }
  return std::ranges::max(links);
}

/// Starts a collective. The command finishes at once and the collective runs in the background,
/// like XLA's all-gather-start.
struct StartCollective {
  const Collective* collective = nullptr;
};

/// Finishes when the collective has ended.
struct AwaitCollective {
  const Collective* collective = nullptr;
};

}  // namespace tpusim
