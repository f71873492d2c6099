// HBM as the occupancy of its channels, a whole transfer at a time. Every cost comes from the
// DRAM's timings and the transfer's shape:
//
//   arrival
//      | PRE | ACT |                                     if another row is open, or none
//   channel 0      | bursts ........ |refresh| ... |     the longest of the data bus, the rate
//   channel 1  busy  | bursts ...... |refresh| ..... |   of ACTs and the banks' row cycles
//                                                    | CL | last data
//
// A transfer waits for its first row and for each of its channels, and then occupies each channel
// for the same time.
#pragma once

#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "models/memory/dram/access_profile.h"
#include "models/memory/dram/dram_counts.h"

namespace tpusim {

class TransferModel {
 public:
  explicit TransferModel(const HbmSpec& spec);

  /// Serves a transfer behind all earlier ones, and returns the time of its last data.
  /// An interleaved write turns the bus there and back for each queue of bursts, since other cores
  /// read meanwhile.
  Picoseconds serve(const AccessPattern& pattern, bool write, Picoseconds arrival,
                    bool is_interleaved = false);

  [[nodiscard]] DramCounts counts() const { return counts_; }

  /// The mean time for which a transfer occupies the memory, including refresh. It is an estimate
  /// for planning, and changes no state.
  [[nodiscard]] double mean_picoseconds(const AccessPattern& pattern) const;

 private:
  // All times are in picoseconds, after rounding up to memory clocks.

  struct Direction {
    double activate;   ///< From ACT to the column command
    double data;       ///< From the column command to the end of its data
    double precharge;  ///< From the column command to PRE
    double turn;       ///< From the column command to one in the other direction
  };

  /// The banks that a transfer opens side by side are tracked as one.
  struct OpenRow {
    int64_t row = -1;
    int64_t refreshes = 0;
    double may_precharge = 0;
  };

  /// Convert between real time and channel time, which stands still during each refresh.
  [[nodiscard]] double to_channel_time(double time) const;
  [[nodiscard]] double from_channel_time(double time) const;

  [[nodiscard]] double burst_pitch(const AccessProfile& profile) const;
  [[nodiscard]] double occupancy(const AccessProfile& profile, const Direction& way) const;
  void count_busiest_channel(AccessPattern pattern, AccessProfile& profile);
  OpenRow& row_at(int64_t address);
  double occupy_channels(const AccessProfile& profile, int64_t address, bool write, double ready,
                         double duration);

  struct Channel {
    /// A channel that has never been used owes no bus turnaround.
    double free = -std::numeric_limits<double>::infinity();
    bool writing = false;
  };

  HbmSpec spec_;
  AddressMap map_;
  Direction read_{};
  Direction write_{};
  double clock_;
  double burst_;
  double rp_;
  double ras_;
  double activate_pitch_;
  double refresh_interval_;
  double refresh_loss_;

  std::vector<Channel> channels_;
  /// All channels are in the same state, and only the first is kept up to date.
  bool in_step_ = true;
  using Counted = std::pair<AccessPattern, BusiestChannel>;
  std::array<Counted, 8> counted_{};
  size_t cache_misses_ = 0;
  std::vector<OpenRow> rows_;
  DramCounts counts_;
};

}  // namespace tpusim
