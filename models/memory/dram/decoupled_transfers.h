// The transfer model for initiators that run ahead of simulated time, and so do not ask in the
// order in which their requests arrive. A request waits only for those that arrive no later than it
// does. An answer is final: an earlier request that is made afterwards delays only what is asked
// from then on.
#pragma once

#include <map>
#include <optional>

#include "models/memory/dram/transfer_model.h"

namespace tpusim {

class DecoupledTransfers {
 public:
  explicit DecoupledTransfers(TransferModel& settled) : settled_(settled) {}

  /// Returns the time of the last data.
  Picoseconds serve(const AccessPattern& pattern, bool write, Picoseconds now, Picoseconds arrival);

 private:
  struct Request {
    AccessPattern pattern;
    bool write;
  };

  /// It has served all that has arrived.
  TransferModel& settled_;
  std::multimap<Picoseconds, Request> early_;
  /// What `settled_` will be once it has served the early requests up to `foreseen_until_`.
  std::optional<TransferModel> foreseen_;
  Picoseconds foreseen_until_;
};

}  // namespace tpusim
