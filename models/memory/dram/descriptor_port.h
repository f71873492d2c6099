// The command-level memory behind whole descriptors, without SystemC. Times are in memory clocks.
//
// Each channel takes its bursts in order of arrival, as its own queue has room. So no later arrival
// can affect a channel until it has taken all of an earlier descriptor, and submit() simulates that
// far into the future at once. Only what is left in the queues must wait for time to pass.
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
  /// Takes the clock of a descriptor's last data, which may lie ahead.
  using Done = std::function<void(int64_t clock)>;

  explicit DescriptorPort(const HbmSpec& spec);

  /// Returns the clock at which the last burst enters its queue.
  int64_t submit(const AccessPattern& pattern, bool write, int64_t arrival, Done done);

  /// Runs to `clock`, before which nothing more may arrive, and reports the descriptors whose ends
  /// are now certain. Returns a later clock before which none of the others can end, if any is
  /// left.
  std::optional<int64_t> run_until(int64_t clock);

  [[nodiscard]] DramStatistics statistics() const { return statistics_of(channels_); }

 private:
  struct Descriptor {
    bool write;
    int64_t arrival;
    Done done;
    /// By channel.
    std::vector<BurstTally> tallies;
  };

  [[nodiscard]] int64_t soonest_end(const Descriptor& descriptor) const;

  BurstCursor cursor_;
  Channels channels_;
  std::list<Descriptor> unfinished_;
};

}  // namespace tpusim
