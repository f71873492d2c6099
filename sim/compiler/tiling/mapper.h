// A layer's unit, its split among cores and its tiles, chosen together by the forecast.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "sim/compiler/layers/layer.h"
#include "sim/compiler/matmul/nest_search.h"

namespace tpusim {

struct Mapping {
  /// The matrix task runs on the vector unit. Only for a task that has a vector implementation.
  bool on_vector_unit = false;
  Cut cut;
  /// One tiling for each part of the cut.
  std::vector<Tiling> tilings;
  /// The largest forecast and the largest scratch space among the tilings.
  double estimated_cycles = 0;
  Room scratch;

  [[nodiscard]] std::vector<CoreTask> apply(const TaskPtr& task) const;
};

struct Mappings {
  /// Best first.
  std::vector<Mapping> found;
  /// If no mapping fits: the VMEM needed by the mapping that comes closest.
  std::optional<Room> nearest;
};

/// The best mappings, at most `count`, that fit in `room` of each core's VMEM and have forecasts
/// below `ceiling`.
Mappings search_mappings(const TaskPtr& task, const ChipConfig& chip, const Room& room,
                         size_t count, double ceiling, MatmulSearches* earlier = nullptr);

/// One way to share out a task, and what the parts' tilings must have: one pin for all, or one
/// each.
struct PinnedCut {
  bool on_vector_unit = false;
  Cut cut;
  std::vector<TilingPin> pins;
};

/// Finds the best mapping among the pinned cuts in `cuts`.
Mappings search_mappings(const TaskPtr& task, const ChipConfig& chip, const Room& room,
                         const std::vector<PinnedCut>& cuts);

/// The VMEM that a layer's tiles may take beside what is kept there.
Room scratch_room(const ChipConfig& chip, const Room& kept);

/// "the least that would do is 4096 B", or the same for each buffer that is too small.
std::string describe_need(const VmemSpec& vmem, const Room& need);

/// Finds the best mapping of a task, and caches the result because a network repeats a few kinds of
/// task.
class Mapper {
 public:
  explicit Mapper(ChipConfig chip) : chip_(std::move(chip)) {}

  /// The best mapping that fits in `room`, or null if none fits. The pointer is valid for the
  /// mapper's lifetime.
  const Mapping* best(const TaskPtr& task, const Room& room);

 private:
  struct Answer {
    TaskPtr task;
    Room room;
    std::vector<Mapping> best;
  };

  ChipConfig chip_;
  /// By the hash of the task's work.
  std::unordered_map<size_t, std::deque<Answer>> answers_;
  MatmulSearches searches_;
};

/// Gives each layer its best mapping. Throws InputError if a layer does not fit in VMEM, or the run
/// would take too many steps.
std::vector<MappedLayer> map_layers(std::vector<PlacedLayer> layers, Mapper& mapper,
                                    const ChipConfig& chip);

/// Throws InputError if mapped layers would take too many steps, or too long.
void check_length(const std::vector<MappedLayer>& layers, const ChipConfig& chip);

}  // namespace tpusim
