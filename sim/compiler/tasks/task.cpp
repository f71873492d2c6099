#include "sim/compiler/tasks/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "sim/compiler/nests/grids.h"
#include "sim/compiler/nests/tile_candidates.h"

namespace tpusim {

std::vector<Cut> Task::cuts(int64_t cores) const {
  std::vector<Cut> found;
  const LoopNest* nest = loops();
  for (size_t axis = 0; nest != nullptr && axis < nest->axes.size(); ++axis) {
    if (const std::optional<Cut> cut = cut_along(*nest, axis, cores); cut && cut->parts > 1) {
      found.push_back(*cut);
    }
  }
  return found;
}

std::string Task::describe(const Tiling& tiling) const {
  return fmt::format("{} step{}{}", tiling.steps, tiling.steps == 1 ? "" : "s",
                     tiling.buffers == 1 ? ", single-buffered" : "");
}

std::vector<Cut> possible_cuts(const Task& task, const ChipSpec& chip) {
  const int64_t cores = chip.cores;
  if (chip.lockstep && task.collective() == nullptr) {
    return task.loops() != nullptr ? promising_grids(*task.loops(), chip)
                                   : std::vector{Cut{.parts = cores, .grid = AxisValues()}};
  }
  std::vector<Cut> cuts{{}};
  for (int64_t count = 1; count < cores;) {
    count = std::min(cores, next_piece_count(count));
    for (const Cut& cut : task.cuts(count)) {
      if (std::ranges::count(cuts, cut) == 0) {
        cuts.push_back(cut);
      }
    }
  }
  std::ranges::reverse(cuts);
  return cuts;
}

TaskPtr part_of(const TaskPtr& task, const Cut& cut, int64_t index) {
  if (cut.parts == 1) {
    return task;
  }
  const std::shared_ptr<Task> part = task->clone();
  if (cut.grid) {
    part->narrow_to_grid(cut);
  } else {
    part->narrow(cut, index);
  }
  return part;
}

size_t hash_work(const Task& task) {
  size_t hash = task.loops() == nullptr ? 0 : boost::hash_value(task.loops()->extents());
  boost::hash_combine(hash, task.hash_routing());
  task.visit_streams([&](const Stream& stream) {
    boost::hash_combine(hash, stream.bytes.count());
    boost::hash_combine(hash, stream.space);
  });
  return hash;
}

}  // namespace tpusim
