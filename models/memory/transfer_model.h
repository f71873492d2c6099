// HBM as the occupancy of its channels, a whole transfer at a time. Every cost comes from the
// DRAM's timings and the transfer's shape.
#pragma once

#include <vector>

#include "models/memory/access_profile.h"
#include "models/memory/dram_counts.h"

namespace tpusim {

class TransferModel {
 public:
  explicit TransferModel(const HbmSpec& spec);

  /// Serves a transfer behind all earlier ones, and returns the time of its last data.
  Picoseconds serve(const AccessPattern& pattern, bool write, Picoseconds arrival);

  [[nodiscard]] DramCounts counts() const { return counts_; }

  /// From a read's arrival at an idle memory to its first data.
  [[nodiscard]] Picoseconds latency() const;

  /// The mean time for which a transfer holds the memory, refresh included: a guide for planning.
  [[nodiscard]] double mean_picoseconds(const AccessPattern& pattern) const;

 private:
  [[nodiscard]] double timing(Picoseconds time) const;
  [[nodiscard]] double channel_time(const AccessProfile& profile, bool write) const;

  HbmSpec spec_;
  AddressMap map_;
  DramCounts counts_;
  double open_;
  std::vector<double> channel_free_;
};

}  // namespace tpusim
