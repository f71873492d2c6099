#include "sim/engine/activity_sum.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Visits the amounts that grow with the cores' time, starting with the cycles.
template <typename AnyActivity, typename Visit>
void for_each_core_amount(AnyActivity& activity, Visit visit) {
  visit(activity.cycles);
  for (size_t unit = 0; unit < activity.busy.values.size(); ++unit) {
    if (static_cast<Unit>(unit) != Unit::Link) {
      visit(activity.busy.values[unit]);
    }
  }
  std::ranges::for_each(activity.waits.awaiting.values, visit);
  visit(activity.waits.latency);
  visit(activity.waits.bandwidth);
  visit(activity.weight_load);
  visit(activity.hbm_bytes_moved);
  visit(activity.dram.bursts);
  visit(activity.dram.activates);
  for (auto& group : activity.collectives) {
    visit(group.awaited);
  }
}

template <typename AnyActivity, typename Visit>
void for_each_link_amount(AnyActivity& activity, Visit visit) {
  visit(activity.busy[Unit::Link]);
  for (auto& group : activity.collectives) {
    visit(group.busy);
  }
}

double amount_of(Cycles cycles) { return cycles.real(); }
double amount_of(int64_t count) { return real(count); }
double amount_of(double amount) { return amount; }

using Amounts = boost::container::small_vector_base<double>;

void add_amount(Amounts& sums, size_t at, double amount) {
  (at < sums.size() ? sums[at] : sums.emplace_back()) += amount;
}

/// A visitor that sets each amount in turn from `sums`.
auto setter_from(const Amounts& sums, size_t& at) {
  return [&]<typename Amount>(Amount& own) {
    const double sum = at < sums.size() ? std::max(0.0, sums[at++]) : 0;
    if constexpr (std::is_same_v<Amount, double>) {
      own = sum;
    } else {
      own = Amount(std::llround(sum));
    }
  };
}

}  // namespace

void ActivitySum::add_links(const Activity& activity, double times) {
  size_t at = 0;
  for_each_link_amount(activity, [&](Cycles own) { add_amount(links_, at++, own.real() * times); });
}

void ActivitySum::add_cores(const Activity& activity, double times) {
  size_t at = 0;
  for_each_core_amount(activity,
                       [&](auto own) { add_amount(cores_, at++, amount_of(own) * times); });
}

void ActivitySum::add(const ActivitySum& other, double times) {
  const auto add_part = [times](Amounts& sums, const Amounts& more) {
    sums.resize(std::max(sums.size(), more.size()));
    for (size_t at = 0; at < more.size(); ++at) {
      sums[at] += more[at] * times;
    }
  };
  add_part(cores_, other.cores_);
  add_part(links_, other.links_);
}

Activity ActivitySum::rounded() const {
  Activity activity;
  activity.collectives.resize(std::max<size_t>(1, links_.size()) - 1);
  size_t at = 0;
  for_each_core_amount(activity, setter_from(cores_, at));
  at = 0;
  for_each_link_amount(activity, setter_from(links_, at));
  for (Cycles& busy : activity.busy.values) {
    busy = std::min(busy, activity.cycles);
  }
  return activity;
}

}  // namespace tpusim
