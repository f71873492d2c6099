// HBM as the occupancy of its channels, a whole transfer at a time.
#pragma once

#include <vector>

#include "models/memory/access_pattern.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

class TransferModel {
 public:
  explicit TransferModel(const HbmSpec& spec);

  /// Serves a transfer behind all earlier ones, and returns the time of its last data.
  Picoseconds serve(const AccessPattern& pattern, Picoseconds arrival);

  /// The mean time for which a transfer holds the memory, refresh included: a guide for planning.
  [[nodiscard]] double mean_picoseconds(const AccessPattern& pattern) const;

 private:
  [[nodiscard]] Picoseconds finish(Picoseconds start, Picoseconds work) const;

  HbmSpec spec_;
  double channel_picoseconds_per_byte_;
  std::vector<Picoseconds> channel_free_;
};

}  // namespace tpusim
