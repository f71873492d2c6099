#include "models/chip/feed_union.h"

#include <algorithm>
#include <utility>

namespace tpusim {

void FeedUnion::start(size_t cores) { pending_.resize(cores); }

void FeedUnion::add(size_t core, const PeriodicInterval& interval) {
  if (pending_.size() == 1) {
    count_ += interval.length * interval.count;
    return;
  }
  const bool unbroken = interval.length == interval.period;
  pending_[core].push_back(
      unbroken ? PeriodicInterval{interval.begin, interval.length * interval.count, {}, 1}
               : interval);
  // A core with nothing pending may yet report a run that is earlier than the others'.
  while (std::ranges::none_of(pending_, [](const auto& queue) { return queue.empty(); })) {
    count_earliest();
  }
}

Cycles FeedUnion::finish() {
  while (std::ranges::any_of(pending_, [](const auto& queue) { return !queue.empty(); })) {
    count_earliest();
  }
  return std::exchange(count_, {});
}

void FeedUnion::count_earliest() {
  auto& queue = *std::ranges::min_element(pending_, {}, [](const auto& runs) {
    return std::pair(runs.empty(), runs.empty() ? Cycles(0) : runs.front().begin);
  });
  PeriodicInterval& runs = queue.front();
  const Cycles end = std::max(counted_until_, runs.begin + runs.length);
  count_ += end - std::max(counted_until_, runs.begin);
  counted_until_ = end;
  runs.begin += runs.period;
  if (--runs.count == 0) {
    queue.pop_front();
  }
}

}  // namespace tpusim
