// How a descriptor's addresses fall on the channels, banks and rows, worked out from its strides
// rather than burst by burst.
#pragma once

#include "models/memory/dram/access_pattern.h"
#include "models/memory/dram/address_map.h"

namespace tpusim {

/// The values of an address field that a pattern visits: the first `width` of every `period`
/// values, counted from the field's value at the pattern's first byte.
struct FieldReach {
  int64_t count = 1;
  int64_t period = 1;
  int64_t width = 1;
};

struct AccessProfile {
  int64_t runs = 1;
  /// A whole burst is moved even if only a part of it is wanted.
  int64_t bursts = 0;
  FieldReach channels;
  /// The bursts of the busiest channel.
  double channel_bursts = 0;
  /// The bank groups and the banks that the pattern visits in one channel.
  int64_t groups = 1;
  int64_t banks = 1;
  /// The rows that the pattern opens, on all channels together.
  double rows = 0;
  /// The number of banks of one channel that a run of addresses interleaves.
  double rows_at_once = 1;
  /// The number of runs that start in the banks where the previous run ended, but in another row.
  double conflicts = 0;
};

AccessProfile profile_access(const AddressMap& map, Bytes burst, const AccessPattern& pattern);

/// AccessProfile assumes that a pattern loads its channels evenly. This slower count finds the
/// busiest channel's share, by walking as many runs as are needed to tell.
struct BusiestChannel {
  int64_t visits = 0;
  int64_t all_visits = 0;
};

BusiestChannel busiest_channel(const AddressMap::Digit& digit, const AccessPattern& pattern);

}  // namespace tpusim
