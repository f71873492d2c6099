#include <algorithm>

#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/kernels/grouped.h"
#include "sim/compiler/tiling/attention_tiles.h"
#include "sim/compiler/tiling/nest_search.h"
#include "sim/compiler/tiling/tile_candidates.h"

namespace tpusim {
namespace {

/// Vector work alone: each step streams an equal part of every tensor.
void search_stream(const Stage& stage, const ChipConfig& config, const CostGuide& guide,
                   const TilingPin& pin, Shortlist& shortlist) {
  const ChipSpec& chip = config.hardware;
  const Stage input{.reads = stage.reads};
  const Stage output{.writes = stage.writes};
  const double work = vector_cycles(chip, stage.work);
  const Bytes least = stage.buffer_bytes(1, kUnlimitedBytes.count());
  for (int64_t steps = pin.steps.value_or(1);; steps = next_piece_count(steps)) {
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
      const Room scratch =
          chip.vmem.room_for(Payload::Activations, buffer * std::min(buffers, steps));
      if (pin.buffers.value_or(buffers) == buffers && shortlist.fits(scratch)) {
        pipeline.buffers = static_cast<double>(buffers);
        shortlist.offer({.buffers = buffers,
                         .steps = steps,
                         .scratch = scratch,
                         .estimated_cycles = forecast_cycles(pipeline),
                         .demand = demand_of(pipeline)});
        break;
      }
    }
    if (buffer == least || pin.steps ||
        (buffer <= config.compiler.vector_window && shortlist.any_fits())) {
      return;
    }
  }
}

void search_matrix(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                   const TilingPin& pin, Shortlist& shortlist) {
  const VmemSpec& vmem = chip.hardware.vmem;
  Room copied;
  TileLoad least;
  for (const Side side : kSides) {
    if (task.copies(side)) {
      const Bytes bytes = task.nest.operands[side].bytes();
      copied += vmem.room_for(task.buffer(side), bytes);
      least = least + guide.transfer(task.tensors[side].copy({.run = bytes}));
    }
  }
  if (least.transfers() > shortlist.bar()) {
    return;
  }
  if (copied.fits_in(shortlist.capacity())) {
    search_nest(task, chip, guide, TilingScope::MoveOnce, pin, shortlist);
  }
  if (!shortlist.any_fits()) {
    search_nest(task, chip, guide, TilingScope::WholeFolds, pin, shortlist);
  }
  // One VMEM that cannot feed its arrays is a mistake, but a small buffer may be a design.
  if (!shortlist.any_fits() && vmem.has_buffers() && !pin.whole_folds) {
    search_nest(task, chip, guide, TilingScope::BelowArray, pin, shortlist);
  }
}

void search_grouped(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                    const TilingPin& pin, Shortlist& shortlist) {
  Shortlist longest(
      shortlist.capacity().each([](Bytes bytes) { return Bytes(bytes.count() / kVisitsAtOnce); }),
      1);
  search_matrix(visit_task(task, longest_visit(task)), chip, guide, pin, longest);
  if (const std::optional<Room>& need = longest.nearest(); need && !longest.any_fits()) {
    shortlist.fits(*need * kVisitsAtOnce);
  }
  for (Tiling tiling : longest.tilings()) {
    const int64_t own_steps = std::exchange(tiling.steps, 0);
    for (const Visit& visit : task.visits) {
      tiling.steps += visit_tiling(task, tiling, visit).steps;
    }
    const double scale = real(tiling.steps) / real(own_steps);
    tiling.estimated_cycles *= scale;
    tiling.demand = {tiling.demand.memory * scale, tiling.demand.core * scale};
    tiling.scratch = tiling.scratch * kVisitsAtOnce;
    shortlist.fits(tiling.scratch);
    shortlist.offer(tiling);
  }
}

}  // namespace

void search_tilings(const Task& task, int64_t cores, const ChipConfig& chip, Shortlist& shortlist,
                    const TilingPin& pin) {
  const CostGuide guide(chip.hardware, static_cast<int>(cores));
  if (const auto* stage = std::get_if<Stage>(&task)) {
    search_stream(*stage, chip, guide, pin, shortlist);
  } else if (const auto* matrix = std::get_if<MatrixTask>(&task)) {
    (matrix->visits.empty() ? search_matrix : search_grouped)(*matrix, chip, guide, pin, shortlist);
  } else if (const auto* attention = std::get_if<AttentionTask>(&task)) {
    search_attention(*attention, chip, guide, pin, shortlist);
  } else {
    shortlist.offer({});
  }
}

}  // namespace tpusim
