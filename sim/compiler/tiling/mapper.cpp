#include "sim/compiler/tiling/mapper.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "models/base/clock.h"
#include "sim/compiler/tiling/nest_search.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr double kMaxSteps = 1e9;
constexpr double kNoCeiling = std::numeric_limits<double>::infinity();
/// Fewer cores are quicker to simulate, so they win unless more gain this much.
constexpr double kGainForMoreCores = 1.001;

class MappingSearch {
 public:
  MappingSearch(const ChipConfig& chip, Bytes room, size_t count, double ceiling)
      : chip_(chip), room_(room), count_(count), ceiling_(ceiling) {}

  void add(const Task& task, bool on_vector_unit) {
    for (const Cut& cut : possible_cuts(task, chip_.hardware.cores)) {
      const std::vector<std::vector<Tiling>> lists = shortlists(task, cut);
      // A mapping gives each part the tiling of the same rank.
      for (size_t rank = 0; !lists.empty() && rank < lists.front().size(); ++rank) {
        Mapping mapping{on_vector_unit, cut};
        for (const std::vector<Tiling>& list : lists) {
          const Tiling& tiling =
              mapping.tilings.emplace_back(list[std::min(rank, list.size() - 1)]);
          mapping.estimated_cycles = std::max(mapping.estimated_cycles, tiling.estimated_cycles);
          mapping.scratch = std::max(mapping.scratch, tiling.scratch);
        }
        offer(std::move(mapping));
      }
    }
  }

  Mappings take() { return std::move(result_); }

 private:
  /// For each part; none if a part has no tiling that could win.
  std::vector<std::vector<Tiling>> shortlists(const Task& task, const Cut& cut) {
    std::vector<std::vector<Tiling>> lists;
    Task previous;
    for (int64_t index = 0; index < cut.parts; ++index) {
      Task part = part_of(task, cut, index);
      if (index > 0 && same_work(part, previous)) {
        lists.push_back(lists.back());
        continue;
      }
      Shortlist shortlist(room_, count_, ceiling_);
      search_tilings(part, cut.parts, chip_, shortlist);
      if (shortlist.tilings().empty()) {
        result_.least_room = cut.parts > 1
                                 ? result_.least_room
                                 : std::min(result_.least_room, shortlist.least_footprint());
        return {};
      }
      lists.push_back(shortlist.tilings());
      previous = std::move(part);
    }
    return lists;
  }

  void offer(Mapping mapping) {
    std::vector<Mapping>& found = result_.found;
    const auto place = std::ranges::find_if(found, [&](const Mapping& other) {
      const double handicap = other.cut.parts > mapping.cut.parts ? kGainForMoreCores : 1;
      return mapping.estimated_cycles < other.estimated_cycles * handicap;
    });
    found.insert(place, std::move(mapping));
    if (found.size() >= count_) {
      found.resize(count_);
      ceiling_ = std::min(ceiling_, found.back().estimated_cycles * kGainForMoreCores);
    }
  }

  const ChipConfig& chip_;
  Bytes room_;
  size_t count_;
  double ceiling_;
  Mappings result_;
};

/// Cheap to find, and the same for tasks of the same work.
std::pair<AxisValues, int64_t> bucket_of(const Task& task) {
  if (const auto* matrix = std::get_if<MatrixTask>(&task)) {
    return {matrix->nest.extents(), matrix->stages[Side::Out].work.alu};
  }
  const auto* stage = std::get_if<Stage>(&task);
  return {{}, stage == nullptr ? 0 : (stage->work.loads + stage->work.stores).count()};
}

}  // namespace

std::vector<CoreTask> Mapping::apply(const Task& task) const {
  const Task on_vector =
      on_vector_unit ? std::get<MatrixTask>(task).on_vector_unit.value() : Stage();
  std::vector<CoreTask> cores;
  for (const Tiling& tiling : tilings) {
    cores.push_back({part_of(on_vector_unit ? on_vector : task, cut, std::ssize(cores)), tiling});
  }
  return cores;
}

Mappings search_mappings(const Task& task, const ChipConfig& chip, Bytes room, size_t count,
                         double ceiling) {
  MappingSearch search(chip, room, count, ceiling);
  if (const auto* matrix = std::get_if<MatrixTask>(&task); matrix && matrix->on_vector_unit) {
    search.add(*matrix->on_vector_unit, /*on_vector_unit=*/true);
  }
  search.add(task, /*on_vector_unit=*/false);
  return search.take();
}

Bytes scratch_room(const ChipConfig& chip, Bytes kept) {
  const Bytes capacity = chip.hardware.vmem.capacity;
  return std::min(capacity - kept,
                  Bytes(mul_div(capacity.count(), chip.compiler.vmem_percent, 100)));
}

// The best mapping for some room is also the best for any less in which it still fits.
const Mapping* Mapper::best(const Task& task, Bytes room) {
  std::deque<Answer>& answers = answers_[bucket_of(task)];
  const auto known = std::ranges::find_if(answers, [&](const Answer& answer) {
    return room <= answer.room && (answer.best.empty() || answer.best[0].scratch <= room) &&
           same_work(task, answer.task);
  });
  const Answer& answer =
      known != answers.end()
          ? *known
          : answers.emplace_back(
                Answer{task, room, search_mappings(task, chip_, room, 1, kNoCeiling).found});
  return answer.best.empty() ? nullptr : answer.best.data();
}

void map_layers(std::vector<Layer>& layers, Mapper& mapper, const ChipConfig& chip) {
  double steps = 0;
  for (Layer& layer : layers) {
    const Bytes room = scratch_room(chip, layer.kept.vmem);
    const Mapping* mapping = mapper.best(layer.task, room);
    if (mapping == nullptr) {
      const Bytes least = search_mappings(layer.task, chip, room, 1, kNoCeiling).least_room;
      throw InputError(
          fmt::format("layer '{}'", layer.name),
          fmt::format("no tiling fits in a vmem.capacity of {} B; the least that would do is {} B",
                      chip.hardware.vmem.capacity.count(),
                      ceil_div(checked_mul(least.count(), 100), chip.compiler.vmem_percent)));
    }
    layer.cores = mapping->apply(layer.task);
    for (const Tiling& tiling : mapping->tilings) {
      steps += real(tiling.steps) * real(layer.runs);
    }
    require(steps <= kMaxSteps,
            "layer '{}': the run would take more than the limit of {:.0f} blocks; make the "
            "workload smaller or vmem.capacity larger",
            layer.name, kMaxSteps);
  }
  // Refuses now what would overflow the simulated time later.
  static_cast<void>(
      Clock(chip.hardware.clock)
          .edge(Cycles(static_cast<int64_t>(std::min(estimated_cycles(layers), 0x1p62)))));
}

double estimated_cycles(const std::vector<Layer>& layers) {
  double cycles = 0;
  for (const Layer& layer : layers) {
    cycles += layer.cores[0].tiling.estimated_cycles * real(layer.runs);
  }
  return cycles;
}

}  // namespace tpusim
