#include "models/memory/dram/decoupled_transfers.h"

namespace tpusim {

Picoseconds DecoupledTransfers::serve(const AccessPattern& pattern, bool write, Picoseconds now,
                                      Picoseconds arrival) {
  for (; !early_.empty() && early_.begin()->first <= now; early_.erase(early_.begin())) {
    const auto& [time, request] = *early_.begin();
    settled_.serve(request.pattern, request.write, time);
  }
  if (arrival < foreseen_until_ || foreseen_until_ <= now) {
    foreseen_.reset();
  }
  if (arrival == now) {
    return settled_.serve(pattern, write, arrival);
  }
  auto next = foreseen_ ? early_.upper_bound(foreseen_until_) : early_.begin();
  if (!foreseen_) {
    foreseen_ = settled_;
  }
  for (; next != early_.end() && next->first <= arrival; ++next) {
    foreseen_->serve(next->second.pattern, next->second.write, next->first);
  }
  early_.emplace(arrival, Request{pattern, write});
  foreseen_until_ = arrival;
  return foreseen_->serve(pattern, write, arrival);
}

}  // namespace tpusim
