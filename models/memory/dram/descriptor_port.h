// The command-level DRAM model, driven by whole DMA descriptors, without SystemC. Times are in
// memory clocks.
//
// Each channel accepts bursts in order of arrival, as its queue has room. So no later descriptor
// can affect a channel until the channel has accepted all of an earlier one, and submit() simulates
// that far into the future at once. Only the bursts left in the queues must wait for time to pass.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "models/memory/dram/access_pattern.h"
#include "models/memory/dram/burst_cursor.h"
#include "models/memory/dram/channels.h"

namespace tpusim {

class DescriptorPort {
 public:
  /// Called with the clock of a descriptor's last data, which may be in the future.
  using Done = std::function<void(int64_t clock)>;

  explicit DescriptorPort(const HbmSpec& spec);

  /// Returns the clock at which the last burst enters its queue.
  int64_t submit(const AccessPattern& pattern, bool write, int64_t arrival, Done done);

  /// The clock of the last data of the descriptor that was just submitted, if its channels serve
  /// their queues in order and without a gap.
  [[nodiscard]] int64_t expected_end_of_latest() const;

  /// Runs to `clock`, and reports the descriptors whose end times are now certain. No descriptor
  /// may later arrive before `clock`. If descriptors remain, returns a later clock before which
  /// none of them can end.
  std::optional<int64_t> run_until(int64_t clock);

  [[nodiscard]] DramStatistics statistics() const { return statistics_of(channels_); }

 private:
  struct Descriptor {
    bool write;
    int64_t arrival;
    Done done;
    /// Indexed by channel.
    std::vector<BurstTally> tallies;
  };

  [[nodiscard]] int64_t soonest_end(const Descriptor& descriptor) const;

  BurstCursor cursor_;
  Channels channels_;
  std::list<Descriptor> unfinished_;
};

}  // namespace tpusim
