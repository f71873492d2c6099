#include "models/base/calendar.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace tpusim {

Calendar::Service Calendar::book(double now, Flow flow) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  constexpr double kRoundingError = 1e-9;
  const auto stretch_at = [this](double time) {
    return std::prev(std::ranges::upper_bound(stretches_, time, {}, &Stretch::begin));
  };
  const double horizon = stretches_.front().begin;
  flow.begin = std::max(flow.begin, horizon);
  stretches_.erase(stretches_.begin(), stretch_at(std::clamp(now, horizon, flow.begin)));
  const size_t first = split(stretch_at(flow.begin) - stretches_.begin(), flow.begin);
  const double arrival = flow.end > flow.begin ? flow.amount / (flow.end - flow.begin) : 0;
  double time = flow.begin;
  double backlog = arrival > 0 ? 0 : flow.amount;
  double moment = 0;
  size_t at = first;
  while (time < flow.end || backlog > 0) {
    const double inflow = time < flow.end ? arrival : 0;
    const double spare = std::min(flow.most, capacity_ - stretches_[at].used);
    const double rate = backlog > 0 ? spare : std::min(spare, inflow);
    const double caught_up =
        backlog > 0 && rate > inflow ? time + backlog / (rate - inflow) : kNever;
    const double until = std::min({at + 1 < stretches_.size() ? stretches_[at + 1].begin : kNever,
                                   time < flow.end ? flow.end : kNever, caught_up});
    backlog = until == caught_up ? 0 : backlog + (inflow - rate) * (until - time);
    backlog = backlog < kRoundingError ? 0 : backlog;
    if (until > time) {
      const size_t next = split(at, until);
      double& used = stretches_[at].used;
      used = used + rate > capacity_ - kRoundingError ? capacity_ : used + rate;
      at = next;
    }
    moment += rate * (until - time) * (until + time) / 2;
    time = until;
  }
  // Neighbouring stretches that are now equally used become one.
  const auto from = stretches_.begin() + static_cast<ptrdiff_t>(std::max<size_t>(1, first) - 1);
  const auto to = stretches_.begin() + static_cast<ptrdiff_t>(at + 1);
  stretches_.erase(
      std::unique(from, to, [](const Stretch& a, const Stretch& b) { return a.used == b.used; }),
      to);
  return {time, flow.amount > 0 ? moment / flow.amount : time};
}

size_t Calendar::split(size_t at, double time) {
  if (stretches_[at].begin == time) {
    return at;
  }
  if (at + 1 == stretches_.size() || stretches_[at + 1].begin > time) {
    stretches_.insert(stretches_.begin() + static_cast<ptrdiff_t>(at) + 1,
                      {time, stretches_[at].used});
  }
  return at + 1;
}

}  // namespace tpusim
