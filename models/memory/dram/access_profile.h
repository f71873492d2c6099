// How a descriptor's addresses fall on the channels, banks and rows, worked out from its strides
// rather than burst by burst.
#pragma once

#include "models/memory/dram/access_pattern.h"
#include "models/memory/dram/address_map.h"

namespace tpusim {

/// The values of an address field that a pattern visits: of every `period` values, counted from
/// that of its first byte, the first `width`.
struct FieldReach {
  int64_t count = 1;
  int64_t period = 1;
  int64_t width = 1;
};

struct AccessProfile {
  int64_t runs = 1;
  /// Whole bursts move, however little of one is wanted.
  int64_t bursts = 0;
  FieldReach channels;
  /// The bursts of the busiest channel.
  double channel_bursts = 0;
  /// Of one channel.
  int64_t groups = 1;
  int64_t banks = 1;
  /// Rows that are opened, on all channels together.
  double rows = 0;
  /// The banks of one channel that take turns within a run of addresses.
  double rows_at_once = 1;
  /// The runs that start in another row of the banks in which the run before them ended.
  double conflicts = 0;
};

AccessProfile profile_access(const AddressMap& map, Bytes burst, const AccessPattern& pattern);

/// The profile takes a pattern's channels to be evenly loaded. This counts the bursts of each, over
/// as many runs as it takes to tell, which is slower.
struct BusiestChannel {
  int64_t visits = 0;
  int64_t all_visits = 0;
};

BusiestChannel busiest_channel(const AddressMap::Digit& digit, const AccessPattern& pattern);

}  // namespace tpusim
