#include "models/chip/vector_work.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

template <typename Combine>
VectorWork combined(const VectorWork& a, const VectorWork& b, Combine combine) {
  return {.alu = combine(a.alu, b.alu),
          .transcendental = combine(a.transcendental, b.transcendental),
          .cross_lane = combine(a.cross_lane, b.cross_lane),
          .loads = Bytes(combine(a.loads.count(), b.loads.count())),
          .stores = Bytes(combine(a.stores.count(), b.stores.count())),
          .gathers = combine(a.gathers, b.gathers),
          .scatters = combine(a.scatters, b.scatters)};
}

}  // namespace

VectorWork VectorWork::share(int64_t part, int64_t whole) const {
  return combined(*this, {}, [=](int64_t amount, int64_t /*unused*/) {
    return amount == 0 ? 0 : std::max<int64_t>(1, mul_div(amount, part, whole));
  });
}

VectorWork& VectorWork::operator+=(const VectorWork& other) {
  return *this = combined(*this, other, checked_add);
}

double vector_cycles(const ChipSpec& chip, const VectorWork& work) {
  const VectorSpec& unit = chip.vector;
  const auto registers = [&](int64_t elements) {
    return static_cast<double>(elements) / static_cast<double>(unit.lanes * unit.sublanes);
  };
  return std::max({registers(work.alu) / static_cast<double>(unit.alus),
                   registers(work.transcendental) * static_cast<double>(unit.transcendental_cycles),
                   registers(work.cross_lane) * static_cast<double>(unit.cross_lane_cycles),
                   chip.vmem_port_cycles(std::max(work.loads, work.stores)),
                   chip.vmem_port_cycles(work.loads + work.stores) / real(chip.vmem.banks),
                   real(work.gathers) * real(unit.gather_cycles) +
                       real(work.scatters) * real(unit.scatter_cycles)});
}

VectorLoop plan_loop(const ChipSpec& chip, const VectorWork& work) {
  using enum VectorStage;
  const VectorSpec& unit = chip.vector;
  const int64_t elements = unit.lanes * unit.sublanes;
  VectorLoop loop;
  loop.stages[Load].operations = chip.vmem_words(work.loads);
  loop.stages[Store].operations = chip.vmem_words(work.stores);
  if (chip.ideal.vector) {
    return loop;
  }
  if (chip.ideal.on_chip) {
    // Ideal ports move any number of words at once, and leave the latencies of the pipeline.
    const double word = chip.vmem.bandwidth.bytes_per_cycle(chip.clock);
    for (const auto& [stage, bytes] : {std::pair{Load, work.loads}, {Store, work.stores}}) {
      const auto words = static_cast<int64_t>(std::ceil(bytes.real() / word));
      loop.stages[stage] = {words, std::max<int64_t>(1, words)};
    }
  }
  loop.stages[Index].operations = checked_add(checked_mul(work.gathers, unit.gather_cycles),
                                              checked_mul(work.scatters, unit.scatter_cycles));
  loop.stages[Alu] = {ceil_div(work.alu, elements), unit.alus};
  loop.stages[Transcendental] = {ceil_div(work.transcendental, elements), 1,
                                 unit.transcendental_cycles};
  loop.stages[CrossLane] = {ceil_div(work.cross_lane, elements), 1, unit.cross_lane_cycles};
  int64_t most_operations = 1;
  for (size_t at = 0; at < loop.stages.values.size(); ++at) {
    VectorLoop::Stage& stage = loop.stages.values[at];
    stage.latency = std::max(unit.latency.values[at], stage.interval);
    most_operations = std::max(most_operations, ceil_div(stage.operations, stage.width));
  }
  const Bytes moved = std::max(work.loads, work.stores);
  loop.iterations =
      moved > Bytes(0) ? ceil_div(moved.count(), elements * kAccumulatorBytes) : most_operations;
  loop.setup = Cycles(unit.loop_cycles);
  return loop;
}

// A stage ends no sooner than its own operations take once the first iteration has reached it, and
// no sooner than the last iteration takes once that has left the stage before.
Cycles pipeline_cycles(const ChipSpec& chip, const VectorLoop& loop) {
  if (chip.ideal.vector) {
    return Cycles(std::max(loop.stages[VectorStage::Load].operations,
                           loop.stages[VectorStage::Store].operations));
  }
  const int64_t registers = chip.vector.registers;
  int64_t first_arrives = 0;
  int64_t end = 0;
  int64_t round_trip = 0;
  for (const VectorLoop::Stage& stage : loop.stages.values) {
    if (stage.operations == 0) {
      continue;
    }
    const auto cycles_for = [&](int64_t operations) {
      return operations == 0
                 ? 0
                 : checked_mul((operations - 1) / stage.width, stage.interval) + stage.latency;
    };
    const int64_t of_last = cycles_for(ceil_div(stage.operations, loop.iterations));
    end = std::max(end + of_last, first_arrives + cycles_for(stage.operations));
    first_arrives += cycles_for(stage.operations / loop.iterations);
    // Iterations leave in order, so one slow operation holds up all that share the registers.
    round_trip += stage.operations >= loop.iterations / registers ? of_last : 0;
  }
  return Cycles(std::max(end, checked_mul(ceil_div(loop.iterations, registers), round_trip)));
}

}  // namespace tpusim
