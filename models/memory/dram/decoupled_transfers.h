// The transfer model for temporally decoupled initiators. They run ahead of simulated time, so
// their calls do not come in the order in which their requests arrive. A request waits only for
// requests that arrive no later than itself. A returned time is final: a later call with an earlier
// arrival delays only the requests that are made after that call.
#pragma once

#include <map>
#include <optional>

#include "models/memory/dram/transfer_model.h"

namespace tpusim {

class DecoupledTransfers {
 public:
  explicit DecoupledTransfers(TransferModel& committed) : committed_(committed) {}

  /// Returns the time of the last data.
  Picoseconds serve(const AccessPattern& pattern, bool write, Picoseconds now, Picoseconds arrival);

 private:
  struct Request {
    AccessPattern pattern;
    bool write;
  };

  /// The model that has served every request whose arrival time has passed.
  TransferModel& committed_;
  std::multimap<Picoseconds, Request> early_;
  /// A copy of `committed_` that has also served the early requests up to `speculative_until_`.
  std::optional<TransferModel> speculative_;
  Picoseconds speculative_until_;
};

}  // namespace tpusim
