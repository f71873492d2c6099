#pragma once

#include <algorithm>
#include <vector>

#include "models/memory/dram/channel_controller.h"

namespace tpusim {

/// A controller for every pseudo-channel of every stack.
using Channels = std::vector<ChannelController>;

inline Channels make_channels(const HbmSpec& spec, const DramListener& listener) {
  Channels channels;
  for (int64_t channel = 0; channel < spec.buses(); ++channel) {
    channels.emplace_back(spec, channel, listener);
  }
  return channels;
}

inline DramStatistics statistics_of(const Channels& channels) {
  DramStatistics total;
  for (const ChannelController& channel : channels) {
    const DramStatistics& part = channel.statistics();
    total.read_bursts += part.read_bursts;
    total.write_bursts += part.write_bursts;
    total.activates += part.activates;
    total.last_clock = std::max(total.last_clock, part.last_clock);
    total.read_latency_sum += part.read_latency_sum;
  }
  return total;
}

}  // namespace tpusim
