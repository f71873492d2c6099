#include "models/memory/dram/descriptor_port.h"

#include <algorithm>
#include <utility>

namespace tpusim {
namespace {

template <typename Visit>
void for_each_run(const AccessPattern& pattern, int depth, uint64_t address, const Visit& visit) {
  if (depth == 0) {
    visit(address);
    return;
  }
  const AccessPattern::Level& level = pattern.levels[static_cast<size_t>(depth - 1)];
  for (int64_t index = 0; index < level.count; ++index) {
    for_each_run(pattern, depth - 1, address + static_cast<uint64_t>(index * level.stride), visit);
  }
}

bool is_served(const BurstTally& tally) { return tally.queued == 0; }

}  // namespace

DescriptorPort::DescriptorPort(const HbmSpec& spec)
    : cursor_(spec), channels_(make_channels(spec, {})) {}

int64_t DescriptorPort::submit(const AccessPattern& pattern, bool write, int64_t arrival,
                               Done done) {
  unfinished_.push_back(
      {write, arrival, std::move(done), std::vector<BurstTally>(channels_.size())});
  std::vector<BurstTally>& tallies = unfinished_.back().tallies;
  for (ChannelController& channel : channels_) {
    channel.fence();
  }
  int64_t accepted = arrival;
  for_each_run(pattern, pattern.depth, pattern.address, [&](uint64_t address) {
    cursor_.walk(address, pattern.run, [&](const DramLocation& at) {
      const auto channel = static_cast<size_t>(at.channel);
      accepted =
          std::max(accepted, channels_[channel].accept(at, write, arrival, &tallies[channel]));
    });
  });
  for (size_t channel = 0; write && channel < channels_.size(); ++channel) {
    if (!is_served(tallies[channel])) {
      channels_[channel].flush_writes();
    }
  }
  return accepted;
}

int64_t DescriptorPort::expected_end_of_latest() const {
  const Descriptor& latest = unfinished_.back();
  int64_t end = soonest_end(latest);
  for (size_t channel = 0; channel < channels_.size(); ++channel) {
    if (!is_served(latest.tallies[channel])) {
      end = std::max(end, channels_[channel].end_of_queue(latest.write));
    }
  }
  return end;
}

std::optional<int64_t> DescriptorPort::run_until(int64_t clock) {
  for (ChannelController& channel : channels_) {
    channel.run_until(clock);
  }
  std::optional<int64_t> next;
  for (auto descriptor = unfinished_.begin(); descriptor != unfinished_.end();) {
    const int64_t end = soonest_end(*descriptor);
    if (std::ranges::all_of(descriptor->tallies, is_served)) {
      descriptor->done(end);
      descriptor = unfinished_.erase(descriptor);
    } else {
      next = std::min(next.value_or(end), end);
      ++descriptor;
    }
  }
  return next;
}

/// A lower bound on the clock of the descriptor's last data. It is exact once every burst has been
/// served.
int64_t DescriptorPort::soonest_end(const Descriptor& descriptor) const {
  int64_t end = descriptor.arrival;
  for (size_t channel = 0; channel < channels_.size(); ++channel) {
    const BurstTally& tally = descriptor.tallies[channel];
    end = std::max(end, is_served(tally)
                            ? tally.data_end
                            : channels_[channel].soonest_end(tally.queued, descriptor.write));
  }
  return end;
}

}  // namespace tpusim
