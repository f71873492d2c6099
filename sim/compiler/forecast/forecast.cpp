#include "sim/compiler/forecast/forecast.h"

#include <algorithm>
#include <tuple>

#include "models/base/integer.h"
#include "models/noc/routes.h"

namespace tpusim {
namespace {

TileLoad total_load(const Pipeline& pipeline) {
  return pipeline.lhs.mean * pipeline.lhs.count + pipeline.rhs.mean * pipeline.rhs.count +
         pipeline.out.mean * pipeline.out.count;
}

double latency_of(const Pipeline& pipeline, TileLoad load) {
  return load.transfers() > 0 ? pipeline.latency : 0;
}

double end_latencies(const Pipeline& pipeline) {
  return latency_of(pipeline, pipeline.lhs.first + pipeline.rhs.first) +
         latency_of(pipeline, pipeline.out.mean);
}

/// The cycles of the first load and the last store, which the layer's own work cannot hide.
double exposed_cycles(const Pipeline& pipeline) {
  return end_latencies(pipeline) + pipeline.lhs.first.serial() + pipeline.rhs.first.serial() +
         pipeline.out.mean.serial();
}

/// The cycles of a step that loads the tiles `in` and stores the tiles `out`. An input buffer is
/// occupied through load, multiply and drain. Double buffering halves that time only if the
/// neighbouring steps move the same tiles, that is, if the step is not `isolated`.
double step_cycles(const Pipeline& pipeline, TileLoad in, TileLoad out, bool isolated) {
  const TileLoad both = in + out;
  const double wait = latency_of(pipeline, both) + both.transfers();
  const double refill = wait + in.vector + pipeline.fill;
  if (pipeline.buffers == 1) {
    return refill + pipeline.block + out.vector;
  }
  if (pipeline.serial) {
    return std::max({pipeline.block + pipeline.fill + both.vector, both.transfers(),
                     isolated ? wait : (refill + pipeline.block) / 2});
  }
  return std::max({pipeline.block, both.transfers(), both.vector,
                   isolated ? refill : (refill + pipeline.block) / 2});
}

}  // namespace

double least_cycles(const Pipeline& pipeline) {
  const TileLoad total = total_load(pipeline);
  const double turns =
      pipeline.serial ? pipeline.steps * pipeline.block + total.vector + end_latencies(pipeline)
                      : 0;
  return std::max(std::max(turns, exposed_cycles(pipeline) + pipeline.steps * pipeline.block),
                  end_latencies(pipeline) + std::max(total.transfers(), total.vector));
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
  // An output buffer also limits the rate: it is occupied through multiply, drain, epilogue and
  // store.
  const double sums_loop = pipeline.steps / out.count * pipeline.block + pipeline.fill +
                           out.mean.serial() + latency_of(pipeline, out.mean);
  cycles += std::max(middle, (out.count - 1) * sums_loop / pipeline.buffers);
  return std::max(cycles, least_cycles(pipeline));
}

Demand demand_of(const Pipeline& pipeline) {
  const TileLoad total = total_load(pipeline);
  const double core = pipeline.serial
                          ? pipeline.steps * (pipeline.block + pipeline.fill) + total.vector
                          : std::max(pipeline.steps * pipeline.block, total.vector) + pipeline.fill;
  return {total.memory, std::max(core, total.shared)};
}

CostGuide::CostGuide(const ChipSpec& chip, int cores)
    : chip_(chip),
      memory_(chip.hbm),
      cores_(cores),
      cycles_per_picosecond_(chip.clock.real() / kPicosecondsPerSecond) {}

double CostGuide::latency() const { return chip_.hbm_latency().real() * cycles_per_picosecond_; }

double CostGuide::untiled(int64_t macs, Bytes traffic) const {
  const double arrays =
      real(macs) / chip_.macs_per_cycle(chip_.mxu.multiplied_type(chip_.mxu.half_type()));
  const double memory = transfer({{.run = traffic}}).memory;
  return 2 * latency() + std::max(arrays, memory) + std::min(arrays, memory) / 2;
}

TileLoad CostGuide::in_lockstep(Copy copy) const {
  copy.cores = static_cast<int>(cores_);
  const CmemSpec shared = chip_.shared_memory();
  const PortBandwidth port = copy.is_store() ? shared.write_bandwidth : shared.read_bandwidth;
  const double on_chip =
      copy.pattern.bytes().real() * std::max(cores_ / port.bytes_per_cycle(chip_.clock),
                                             1 / chip_.noc.bandwidth.bytes_per_cycle(chip_.clock));
  if (copy.outer != Space::Hbm || chip_.ideal_memory()) {
    return {.shared = on_chip};
  }
  const double in_hbm = memory_.mean_picoseconds(copy.outer_pattern()) * cycles_per_picosecond_;
  return {.memory =
              std::max({in_hbm, on_chip, (in_hbm + latency()) / real(chip_.dma.outstanding)})};
}

TileLoad CostGuide::transfer(const Copy& copy, bool is_shared) const {
  const Bytes bytes = copy.pattern.bytes();
  if (copy.outer == Space::Vmem || bytes == Bytes(0)) {
    return {};
  }
  if (chip_.lockstep) {
    return in_lockstep(copy);
  }
  const double copies = is_shared && chip_.noc.multicast ? 1 : cores_;
  const double in_network =
      chip_.has_network() ? bytes.real() / chip_.noc.bandwidth.bytes_per_cycle(chip_.clock) *
                                std::max(1.0, copies * busiest_link_share(chip_.noc.topology,
                                                                          chip_.cores_on_network()))
                          : 0;
  if (chip_.ideal_memory() && copy.outer == Space::Hbm) {
    return {.memory = in_network};
  }
  const auto held_for = [&](double alone) {
    const double moving = std::max({copies * alone, chip_.vmem_port_cycles(bytes), in_network});
    // A transfer also occupies one of the DMA engine's slots, for its latency as well as for moving
    // its data.
    return std::max(moving, (moving + latency()) / real(chip_.dma.outstanding));
  };
  if (copy.outer == Space::Hbm) {
    const PortBandwidth own = chip_.dma.ports[copy.payload];
    return {.memory = std::max(
                {held_for(memory_.mean_picoseconds(copy.pattern) * cycles_per_picosecond_),
                 chip_.dma.bus.picoseconds(copy.pattern, /*hits=*/false) * cycles_per_picosecond_,
                 own.bytes > 0 ? bytes.real() / own.bytes_per_cycle(chip_.clock) : 0})};
  }
  const CmemSpec shared = chip_.shared_memory();
  const PortBandwidth port = copy.is_store() ? shared.write_bandwidth : shared.read_bandwidth;
  return {.shared = held_for(bytes.real() / port.bytes_per_cycle(chip_.clock))};
}

}  // namespace tpusim
