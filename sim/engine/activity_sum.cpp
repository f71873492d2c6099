#include "sim/engine/activity_sum.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Visits all that an activity has of time, and the DRAM's counts, which follow time.
template <typename AnyActivity, typename Visit>
void for_each_amount(AnyActivity& activity, Visit visit) {
  const auto visit_all = [&](auto& cycles) { std::ranges::for_each(cycles.values, visit); };
  visit_all(activity.breakdown);
  visit_all(activity.critical_path);
  visit_all(activity.busy);
  visit_all(activity.memory_stalls.awaiting);
  visit(activity.memory_stalls.latency);
  visit(activity.memory_stalls.bandwidth);
  visit(activity.dram.bursts);
  visit(activity.dram.activates);
  std::ranges::for_each(activity.cores, visit_all);
}

double amount_of(Cycles cycles) { return cycles.real(); }
double amount_of(int64_t count) { return real(count); }

/// Gives one part the cycles that are known, and shares the rest of the whole among the others, or
/// gives it to `otherwise` if they have none.
template <typename Parts, typename Key>
void fit_parts(Parts& parts, Key known, Cycles cycles, Key otherwise, Cycles whole) {
  parts[known] = {};
  parts[otherwise] += Cycles(parts == Parts{} ? 1 : 0);
  parts.values = apportion(parts.values, whole - cycles);
  parts[known] = cycles;
}

}  // namespace

void ActivitySum::add_links(const Activity& activity, double times) {
  links_busy_ += activity.busy[Unit::Link].real() * times;
  links_critical_ += activity.critical_path[Wait::Interconnect].real() * times;
}

void ActivitySum::add_cores(const Activity& activity, double times) {
  size_t at = 0;
  for_each_amount(activity, [&](auto own) { amount(at++) += amount_of(own) * times; });
  cycles_ += activity.cycles().real() * times;
}

void ActivitySum::add(const ActivitySum& other, double times) {
  for (size_t at = 0; at < other.amounts_.size(); ++at) {
    amount(at) += other.amounts_[at] * times;
  }
  cycles_ += other.cycles_ * times;
  links_busy_ += other.links_busy_ * times;
  links_critical_ += other.links_critical_ * times;
}

Activity ActivitySum::rounded(std::span<const Cycles> streaming) {
  Activity activity;
  activity.cores.resize(streaming.size());
  size_t at = 0;
  for_each_amount(activity, [&]<typename Amount>(Amount& own) {
    own = Amount(std::llround(std::max(0.0, amount(at++))));
  });
  const Cycles cycles = std::max(Cycles(std::llround(cycles_)), std::ranges::max(streaming));
  Cycles all_streaming;
  for (size_t core = 0; core < streaming.size(); ++core) {
    fit_parts(activity.cores[core], Cause::Matrix, streaming[core], Cause::FillDrain, cycles);
    all_streaming += streaming[core];
  }
  const Cycles mean_streaming(ceil_div(all_streaming.count(), std::ssize(streaming)));
  fit_parts(activity.breakdown, Cause::Matrix, mean_streaming, Cause::FillDrain, cycles);
  const auto at_most_all = [&](double part) {
    return std::clamp(Cycles(std::llround(part)), Cycles(0), cycles);
  };
  fit_parts(activity.critical_path, Wait::Interconnect, at_most_all(links_critical_), Wait::Matrix,
            cycles);
  activity.busy[Unit::Link] = at_most_all(links_busy_);
  for (Cycles& busy : activity.busy.values) {
    busy = std::min(busy, cycles);
  }
  MemoryStalls& stalls = activity.memory_stalls;
  const Cycles stalled = activity.breakdown[Cause::Memory];
  stalls.awaiting[Payload::Activations] += Cycles(stalls.awaiting == PerPayload<Cycles>{} ? 1 : 0);
  stalls.awaiting.values = apportion(stalls.awaiting.values, stalled);
  stalls.latency = std::min(stalls.latency, stalled);
  stalls.bandwidth = stalled - stalls.latency;
  return activity;
}

}  // namespace tpusim
