#include "sim/compiler/forecast/forecast.h"

#include <algorithm>
#include <tuple>

namespace tpusim {
namespace {

TileLoad total_load(const Pipeline& pipeline) {
  return pipeline.lhs.mean * pipeline.lhs.count + pipeline.rhs.mean * pipeline.rhs.count +
         pipeline.out.mean * pipeline.out.count;
}

/// The first load and the last store, which nothing hides.
double exposed_cycles(const Pipeline& pipeline) {
  return 2 * pipeline.latency + pipeline.lhs.first.serial() + pipeline.rhs.first.serial() +
         pipeline.out.mean.serial();
}

/// A step that loads and stores these tiles. Its buffer goes round a loop of load, multiply and
/// drain, which a second buffer halves only where the neighbouring steps are alike.
double step_cycles(const Pipeline& pipeline, TileLoad in, TileLoad out, bool isolated) {
  const TileLoad both = in + out;
  const double wait = both.memory > 0 ? pipeline.latency + both.memory : 0;
  const double refill = wait + in.vector + pipeline.fill;
  if (pipeline.buffers == 1) {
    return refill + pipeline.block + out.vector;
  }
  if (pipeline.serial) {
    return std::max({pipeline.block + pipeline.fill + both.vector, both.memory,
                     isolated ? wait : (refill + pipeline.block) / 2});
  }
  return std::max({pipeline.block, both.memory, both.vector,
                   isolated ? refill : (refill + pipeline.block) / 2});
}

}  // namespace

double least_cycles(const Pipeline& pipeline) {
  const TileLoad total = total_load(pipeline);
  const double turns =
      pipeline.serial ? pipeline.steps * pipeline.block + total.vector + 2 * pipeline.latency : 0;
  return std::max(std::max(turns, exposed_cycles(pipeline) + pipeline.steps * pipeline.block),
                  2 * pipeline.latency + std::max(total.memory, total.vector));
}

double forecast_cycles(const Pipeline& pipeline) {
  const auto& [lhs, rhs, out] = std::tie(pipeline.lhs, pipeline.rhs, pipeline.out);
  const double later_steps = pipeline.steps - 1;
  double cycles = exposed_cycles(pipeline) + pipeline.block + pipeline.fill;
  if (later_steps == 0) {
    return cycles;
  }
  const double stores = (out.count - 1) / later_steps;
  const double both = lhs.count * rhs.count / pipeline.steps;
  const std::array<std::pair<double, TileLoad>, 4> kinds{{
      {both - 1, lhs.mean + rhs.mean},
      {lhs.count - both, lhs.mean},
      {rhs.count - both, rhs.mean},
      {pipeline.steps - lhs.count - rhs.count + both, {}},
  }};
  double middle = 0;
  for (const auto& [count, in] : kinds) {
    if (count > 0) {
      middle += count * (stores * step_cycles(pipeline, in, out.mean, stores < 1) +
                         (1 - stores) * step_cycles(pipeline, in, {}, false));
    }
  }
  // The sums' buffer goes round a loop too: multiply, drain, finish, store.
  const double sums_loop = pipeline.steps / out.count * pipeline.block + pipeline.fill +
                           out.mean.serial() + pipeline.latency;
  cycles += std::max(middle, (out.count - 1) * sums_loop / pipeline.buffers);
  return std::max(cycles, least_cycles(pipeline));
}

CostGuide::CostGuide(const ChipSpec& chip, int cores)
    : chip_(chip),
      memory_(chip.hbm),
      cores_(cores),
      cycles_per_picosecond_(chip.clock.real() / kPicosecondsPerSecond) {}

double CostGuide::latency() const {
  return chip_.transfer_latency().real() * cycles_per_picosecond_;
}

double CostGuide::untiled(double core_cycles, Bytes traffic) const {
  const double memory =
      chip_.ideal_memory() ? 0 : traffic.real() / chip_.hbm.bandwidth.real() * chip_.clock.real();
  return 2 * latency() + std::max(core_cycles, memory) + std::min(core_cycles, memory) / 2;
}

double CostGuide::transfer(const AccessPattern& pattern) const {
  if (chip_.ideal_memory()) {
    return 0;
  }
  const double moving =
      std::max(cores_ * memory_.mean_picoseconds(pattern) * cycles_per_picosecond_,
               chip_.vmem_port_cycles(pattern.bytes()));
  // A transfer also holds one of the DMA engine's slots, through its latency.
  return std::max(moving, (moving + latency()) / static_cast<double>(chip_.dma.outstanding));
}

}  // namespace tpusim
