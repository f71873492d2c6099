#include "models/memory/dram/decoupled_transfers.h"

namespace tpusim {

Picoseconds DecoupledTransfers::serve(const AccessPattern& pattern, bool write, Picoseconds now,
                                      Picoseconds arrival) {
  for (; !early_.empty() && early_.begin()->first <= now; early_.erase(early_.begin())) {
    const auto& [time, request] = *early_.begin();
    committed_.serve(request.pattern, request.write, time);
  }
  if (arrival < speculative_until_ || speculative_until_ <= now) {
    speculative_.reset();
  }
  if (arrival == now) {
    return committed_.serve(pattern, write, arrival);
  }
  auto next = speculative_ ? early_.upper_bound(speculative_until_) : early_.begin();
  if (!speculative_) {
    speculative_ = committed_;
  }
  for (; next != early_.end() && next->first <= arrival; ++next) {
    speculative_->serve(next->second.pattern, next->second.write, next->first);
  }
  early_.emplace(arrival, Request{pattern, write});
  speculative_until_ = arrival;
  return speculative_->serve(pattern, write, arrival);
}

}  // namespace tpusim
