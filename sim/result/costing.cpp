#include "sim/result/costing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "models/base/integer.h"

namespace tpusim {
namespace {

double peak_macs_per_cycle(const ChipSpec& chip, DataType type) {
  return real(chip.cores) * chip.macs_per_cycle(type);
}

/// If no ideal part saves anything, because the time would only move to other layers, the bound is
/// the part with the largest share.
void set_bound(Cost& cost, const PerUnit<Cycles>& savings) {
  using enum Cause;
  const PerCause<Cycles>& shares = cost.breakdown;
  const PerUnit<Cycles> of_units{{shares[Matrix] + shares[FillDrain], shares[Vector],
                                  shares[Memory], shares[Interconnect], shares[OnChip],
                                  shares[Host]}};
  const auto& ranked =
      (savings == PerUnit<Cycles>{} && shares[Launch] == Cycles(0) ? of_units : savings).values;
  const auto unit = static_cast<Unit>(std::ranges::max_element(ranked) - ranked.begin());
  cost.bound_saving = std::max(savings[unit], shares[Launch]);
  if (cost.cycles == Cycles(0)) {
    cost.bound = "none";
  } else {
    cost.bound = shares[Launch] > savings[unit] ? kCauseNames[Launch] : kUnitNames[unit];
  }
}

void set_power(Cost& cost) {
  if (cost.seconds > 0) {
    cost.watts = (cost.energy_joules + cost.static_energy_joules) / cost.seconds;
    cost.tflops_per_watt = cost.flops_per_second / 1e12 / cost.watts;
  }
}

/// Adds the figures that add up, apart from the bound's saving.
void add_counts(Cost& sum, const Cost& run, int64_t times) {
  const auto add = [times]<typename Count>(Count& own, Count each) {
    own = Count(checked_add(own.count(), checked_mul(each.count(), times)));
  };
  const auto add_all = [&](auto& own, const auto& each) {
    for (size_t i = 0; i < own.values.size(); ++i) {
      add(own.values[i], each.values[i]);
    }
  };
  for (const auto cycles :
       {&Cost::cycles, &Cost::useful_cycles, &Cost::recomputation_cycles, &Cost::weight_load}) {
    add(sum.*cycles, run.*cycles);
  }
  for (const auto bytes : {&Cost::hbm_read_bytes, &Cost::hbm_write_bytes, &Cost::link_bytes}) {
    add(sum.*bytes, run.*bytes);
  }
  for (const auto amount : {&Cost::seconds, &Cost::energy_joules, &Cost::static_energy_joules}) {
    sum.*amount += run.*amount * real(times);
  }
  for (size_t i = 0; i < sum.energy.values.size(); ++i) {
    sum.energy.values[i] += run.energy.values[i] * real(times);
  }
  add_all(sum.breakdown, run.breakdown);
  add_all(sum.busy, run.busy);
  add_all(sum.memory_stalls.awaiting, run.memory_stalls.awaiting);
  add(sum.memory_stalls.latency, run.memory_stalls.latency);
  add(sum.memory_stalls.bandwidth, run.memory_stalls.bandwidth);
  sum.macs = checked_add(sum.macs, checked_mul(run.macs, times));
  sum.accesses.add(run.accesses, times);
}

}  // namespace

Cost sum_costs(std::span<const std::pair<Cost, int64_t>> runs) {
  Cost sum;
  std::map<std::string, Cycles> savings;
  for (const auto& [run, times] : runs) {
    add_counts(sum, run, times);
    savings[run.bound] += run.bound_saving * times;
    sum.vmem_peak_bytes = std::max(sum.vmem_peak_bytes, times > 0 ? run.vmem_peak_bytes : Bytes());
  }
  // Each share and rate is weighted by what it is a share of.
  const auto average = [&](double Cost::*figure, auto weight) {
    for (const auto& [run, times] : runs) {
      sum.*figure += weight(sum) > 0 ? run.*figure * real(times) * weight(run) / weight(sum) : 0;
    }
  };
  for (const auto rate :
       {&Cost::flops_per_second, &Cost::mxu_utilization, &Cost::hbm_bytes_per_second}) {
    average(rate, [](const Cost& cost) { return cost.seconds; });
  }
  average(&Cost::mapping_efficiency,
          [](const Cost& cost) { return cost.breakdown[Cause::Matrix].real(); });
  average(&Cost::row_hit_rate,
          [](const Cost& cost) { return (cost.hbm_read_bytes + cost.hbm_write_bytes).real(); });
  set_power(sum);
  std::tie(sum.bound, sum.bound_saving) =
      *std::ranges::max_element(savings, {}, [](const auto& saving) { return saving.second; });
  return sum;
}

Work::Work(int64_t useful_macs, double recomputed_macs, const std::optional<MatrixBlock>& block,
           const ChipSpec& chip)
    : macs(useful_macs) {
  if (block) {
    array_macs = macs;
    skipped = block->skipped;
    peak_cycles = real(macs) * block->skipped.density() / peak_macs_per_cycle(chip, block->type);
    recomputation_cycles =
        recomputed_macs * block->skipped.density() / peak_macs_per_cycle(chip, block->type);
    pass_cycles = peak_cycles * real(block->passes);
  }
}

Work& Work::operator+=(const Work& other) {
  macs = checked_add(macs, other.macs);
  array_macs += other.array_macs;
  peak_cycles += other.peak_cycles;
  pass_cycles += other.pass_cycles;
  recomputation_cycles += other.recomputation_cycles;
  return *this;
}

double Work::peak_flops_per_second(const ChipSpec& chip) const {
  const double without_arrays =
      chip.mxu.vector_fallback
          ? real(chip.cores * chip.vector_macs_per_cycle())
          : peak_macs_per_cycle(chip, chip.mxu.multiplied_type(DataType::BFloat16));
  const double macs_per_cycle = peak_cycles > 0 ? real(array_macs) / peak_cycles : without_arrays;
  return 2 * macs_per_cycle * chip.clock.real();
}

Cost make_cost(const Activity& activity, const Account& account, const Work& work,
               const ChipConfig& chip, const Die& die) {
  Cost cost;
  cost.cycles = activity.cycles;
  cost.seconds = cost.cycles.real() / chip.hardware.clock.real();
  cost.macs = work.macs;
  if (cost.cycles > Cycles(0)) {
    cost.flops_per_second = 2 * real(work.macs) / cost.seconds;
    cost.hbm_bytes_per_second = activity.hbm_bytes_moved / cost.seconds;
    cost.mxu_utilization = work.peak_cycles / cost.cycles.real();
  }
  const Cycles fed = account.breakdown[Cause::Matrix];
  if (fed > Cycles(0)) {
    cost.mapping_efficiency = work.pass_cycles / fed.real();
  }
  const auto at_most = [](double cycles, Cycles most) {
    return cycles < most.real() ? Cycles(std::llround(cycles)) : most;
  };
  cost.useful_cycles = at_most(work.peak_cycles, fed);
  cost.recomputation_cycles = at_most(work.recomputation_cycles, fed - cost.useful_cycles);
  cost.hbm_read_bytes = activity.accesses.hbm_read_bytes;
  cost.hbm_write_bytes = activity.accesses.hbm_write_bytes;
  cost.link_bytes = activity.accesses.link_bytes;
  cost.vmem_peak_bytes = activity.vmem_peak_bytes;
  cost.breakdown = account.breakdown;
  cost.busy = activity.busy;
  cost.memory_stalls = account.memory_stalls;
  cost.weight_load = account.weight_load;
  if (const DramCounts& dram = activity.dram; dram.bursts > 0) {
    cost.row_hit_rate = std::max(0.0, 1 - real(dram.activates) / real(dram.bursts));
  }
  cost.accesses = activity.accesses;
  cost.energy = estimate_joules(activity.accesses, chip, die);
  cost.energy_joules = std::accumulate(cost.energy.values.begin(), cost.energy.values.end(), 0.0);
  cost.static_energy_joules = die.total_static_watts() * cost.seconds;
  set_power(cost);
  set_bound(cost, account.savings);
  return cost;
}

}  // namespace tpusim
