#include "sim/compiler/tiling/tiling.h"

#include <fmt/core.h>

#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/tiling/nest_search.h"
#include "sim/compiler/tiling/tile_candidates.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Vector work alone: each step streams an equal part of every tensor.
void search_stream(const Stage& stage, const ChipSpec& chip, const CostGuide& guide,
                   Shortlist& shortlist) {
  const Stage input{.reads = stage.reads};
  const Stage output{.writes = stage.writes};
  const double work = vector_cycles(chip, stage.work);
  const Bytes least = stage.buffer_bytes(1, kUnlimitedBytes.count());
  for (int64_t steps = 1;; steps = next_piece_count(steps)) {
    const Bytes buffer = stage.buffer_bytes(1, steps);
    const auto count = static_cast<double>(steps);
    Pipeline pipeline{
        .steps = count, .block = work / count + guide.loop_cycles(), .latency = guide.latency()};
    for (const auto& [traffic, streams] :
         {std::pair{&pipeline.lhs, &input}, {&pipeline.out, &output}}) {
      const TileLoad load = streams->load(guide, steps);
      *traffic = {load, load, count};
    }
    pipeline.rhs.count = 1;
    for (const int64_t buffers : {2, 1}) {
      if (shortlist.fits(buffer * std::min(buffers, steps))) {
        pipeline.buffers = static_cast<double>(buffers);
        shortlist.offer(
            {.buffers = buffers, .steps = steps, .estimated_cycles = forecast_cycles(pipeline)});
        break;
      }
    }
    if (buffer == least) {
      return;
    }
  }
}

bool fits_on_chip(const MatrixTask& task, Bytes capacity) {
  Bytes total;
  for (const Operand& operand : task.nest.operands.values) {
    total += operand.bytes();
  }
  return total <= capacity;
}

}  // namespace

std::vector<Tiling> best_tilings(const Task& task, size_t cores, const ChipConfig& chip,
                                 size_t count) {
  if (std::holds_alternative<ExchangeTask>(task)) {
    return {Tiling{}};
  }
  const int64_t percent = chip.compiler.vmem_percent;
  const Bytes capacity(mul_div(chip.hardware.vmem.capacity.count(), percent, 100));
  const CostGuide guide(chip.hardware, static_cast<int>(cores));
  Shortlist shortlist(capacity, count);
  if (const auto* stage = std::get_if<Stage>(&task)) {
    search_stream(*stage, chip.hardware, guide, shortlist);
  } else {
    const auto& matrix = std::get<MatrixTask>(task);
    if (fits_on_chip(matrix, capacity)) {
      search_nest(matrix, chip, guide, /*move_once=*/true, shortlist);
    }
    if (shortlist.tilings().empty()) {
      search_nest(matrix, chip, guide, /*move_once=*/false, shortlist);
    }
  }
  if (shortlist.tilings().empty()) {
    throw InputError(
        fmt::format("no tiling fits in a vmem.capacity of {} B; the least that would "
                    "do is {} B",
                    chip.hardware.vmem.capacity.count(),
                    ceil_div(checked_mul(shortlist.least_footprint().count(), 100), percent)));
  }
  return shortlist.tilings();
}

}  // namespace tpusim
