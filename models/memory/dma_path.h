// What lies between a transfer's outer memory and the place on the chip at its other end.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "models/base/units.h"
#include "models/kernel/completion.h"

namespace tpusim {

/// A core that a transfer writes to, or that a store reads from.
struct Endpoint {
  int core = 0;
  /// The address in the core's VMEM.
  int64_t address = 0;
  Ticket ticket = 0;
};

/// A transfer's data on its way. Times are in cycles.
struct Passage {
  Bytes bytes;
  bool is_store = false;
  /// Consecutive cores, in order. Only a multicast has more than one.
  std::span<const Endpoint> endpoints;
  /// When the descriptor got its slot, and when its set-up ended.
  double issued = 0;
  double start = 0;
  /// The outer memory gives or takes the data evenly between these times.
  double begin = 0;
  double end = 0;
};

class DmaPath {
 public:
  using Arrived = std::function<void(Cycles end)>;

  virtual ~DmaPath() = default;

  /// Returns the cycle at which all of the data has arrived. A clocked path returns nothing, and
  /// calls `arrived` later. The endpoints and `arrived` stay valid until then.
  virtual std::optional<Cycles> carry(const Passage& passage, const Arrived& arrived) = 0;
};

}  // namespace tpusim
