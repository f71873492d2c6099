#include "sim/compiler/tiling/mapper.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "models/base/clock.h"
#include "sim/compiler/tasks/vector_products.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr double kMaxSteps = 1e9;
constexpr double kNoCeiling = std::numeric_limits<double>::infinity();
/// Fewer cores are quicker to simulate, so more cores must be faster by this ratio to win.
constexpr double kGainForMoreCores = 1.001;

class MappingSearch {
 public:
  MappingSearch(const ChipConfig& chip, const Room& room, size_t count, double ceiling,
                MatmulSearches* earlier = nullptr)
      : chip_(chip), room_(room), count_(count), ceiling_(ceiling), earlier_(earlier) {}

  void add(const TaskPtr& task, bool on_vector_unit) {
    for (const Cut& cut : possible_cuts(*task, chip_.hardware)) {
      add(task, on_vector_unit, cut, {});
    }
  }

  void add(const TaskPtr& task, bool on_vector_unit, const Cut& cut,
           std::span<const TilingPin> pins) {
    const std::vector<std::vector<Tiling>> lists = shortlists(task, cut, pins);
    // A mapping gives each part the tiling of the same rank.
    for (size_t rank = 0; !lists.empty() && rank < lists.front().size(); ++rank) {
      Mapping mapping{on_vector_unit, cut};
      for (const std::vector<Tiling>& list : lists) {
        const Tiling& tiling = mapping.tilings.emplace_back(list[std::min(rank, list.size() - 1)]);
        mapping.estimated_cycles = std::max(mapping.estimated_cycles, tiling.estimated_cycles);
        mapping.scratch = most(mapping.scratch, tiling.scratch);
      }
      offer(std::move(mapping));
    }
  }

  Mappings take() { return std::move(result_); }

 private:
  /// A shortlist of tilings for each part of the cut; empty if some part has no tiling that could
  /// win.
  std::vector<std::vector<Tiling>> shortlists(const TaskPtr& task, const Cut& cut,
                                              std::span<const TilingPin> pins) {
    std::vector<std::vector<Tiling>> lists;
    TaskPtr previous;
    const CostGuide guide(chip_.hardware, static_cast<int>(cut.parts));
    const TilersChip chip(chip_, *task);
    for (int64_t index = 0; index < (cut.grid ? 1 : cut.parts); ++index) {
      TaskPtr part = part_of(task, cut, index);
      if (index > 0 && pins.size() < 2 && part->same_work(*previous)) {
        lists.push_back(lists.back());
        continue;
      }
      Shortlist shortlist(room_, count_, ceiling_);
      const TilingPin pin = pins.empty() ? TilingPin() : pins[index % std::ssize(pins)];
      part->search_tilings({chip, guide, pin, shortlist, earlier_});
      if (shortlist.tilings().empty()) {
        const std::optional<Room>& need = shortlist.nearest();
        if (need && !shortlist.any_fits() &&
            (!result_.nearest || need->total() < result_.nearest->total())) {
          result_.nearest = need;
        }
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
  Room room_;
  size_t count_;
  double ceiling_;
  MatmulSearches* earlier_;
  Mappings result_;
};

TaskPtr work_of(const TaskPtr& task, bool on_vector_unit) {
  return on_vector_unit ? task->on_vector_unit() : task;
}

}  // namespace

std::vector<CoreTask> Mapping::apply(const TaskPtr& task) const {
  const TaskPtr work = work_of(task, on_vector_unit);
  std::vector<CoreTask> cores;
  for (const Tiling& tiling : tilings) {
    cores.push_back({part_of(work, cut, std::ssize(cores)), tiling, cut.grid ? cut.parts : 1});
  }
  return cores;
}

Mappings search_mappings(const TaskPtr& task, const ChipConfig& chip, const Room& room,
                         size_t count, double ceiling, MatmulSearches* earlier) {
  MappingSearch search(chip, room, count, ceiling, earlier);
  if (const TaskPtr alternative = task->on_vector_unit()) {
    search.add(alternative, /*on_vector_unit=*/true);
  }
  search.add(task, /*on_vector_unit=*/false);
  return search.take();
}

Mappings search_mappings(const TaskPtr& task, const ChipConfig& chip, const Room& room,
                         const std::vector<PinnedCut>& cuts) {
  MappingSearch search(chip, room, 1, kNoCeiling);
  for (const auto& [on_vector_unit, cut, pins] : cuts) {
    search.add(work_of(task, on_vector_unit), on_vector_unit, cut, pins);
  }
  return search.take();
}

Room scratch_room(const ChipConfig& chip, const Room& kept) {
  const Room capacity = chip.hardware.vmem.room();
  return least(capacity - kept, capacity.each([&](Bytes buffer) {
    return Bytes(mul_div(buffer.count(), chip.compiler.vmem_percent, 100));
  }));
}

std::string describe_need(const VmemSpec& vmem, const Room& need) {
  if (!vmem.has_buffers()) {
    return fmt::format("a vmem.capacity of {} B; the least that would do is {} B",
                       vmem.capacity.count(), need.total().count());
  }
  constexpr PerPayload<std::string_view> kBuffers{{"weights", "activations", "sums"}};
  std::string text;
  for (const Payload buffer : {Payload::Activations, Payload::Weights, Payload::WriteBack}) {
    if (need.of[buffer] > vmem.buffers[buffer]) {
      text += fmt::format("{}vmem.buffers.{} of {} B, which would have to be {} B",
                          text.empty() ? "" : ", or in ", kBuffers[buffer],
                          vmem.buffers[buffer].count(), need.of[buffer].count());
    }
  }
  return text;
}

// The best mapping for some room is also the best for any smaller room in which it still fits.
const Mapping* Mapper::best(const TaskPtr& task, const Room& room) {
  std::deque<Answer>& answers = answers_[hash_work(*task)];
  const auto known = std::ranges::find_if(answers, [&](const Answer& answer) {
    return room.fits_in(answer.room) &&
           (answer.best.empty() || answer.best[0].scratch.fits_in(room)) &&
           task->same_work(*answer.task);
  });
  const Answer& answer =
      known != answers.end()
          ? *known
          : answers.emplace_back(
                Answer{task->clone(), room,
                       search_mappings(task, chip_, room, 1, kNoCeiling, &searches_).found});
  return answer.best.empty() ? nullptr : answer.best.data();
}

std::vector<MappedLayer> map_layers(std::vector<PlacedLayer> layers, Mapper& mapper,
                                    const ChipConfig& chip) {
  std::vector<MappedLayer> mapped;
  mapped.reserve(layers.size());
  for (PlacedLayer& layer : layers) {
    const Room room = scratch_room(chip, layer.kept.vmem);
    const Mapping* mapping = mapper.best(layer.task, room);
    if (mapping == nullptr) {
      const Room need =
          search_mappings(layer.task, chip, room, 1, kNoCeiling)
              .nearest.value()
              .each([&](Bytes bytes) {
                return Bytes(ceil_div(checked_mul(bytes.count(), 100), chip.compiler.vmem_percent));
              });
      refuse("layer '{}': no tiling fits in {}", layer.name,
             describe_need(chip.hardware.vmem, need));
    }
    std::vector<CoreTask> cores = mapping->apply(layer.task);
    mapped.push_back({std::move(layer), std::move(cores)});
  }
  check_length(mapped, chip);
  return mapped;
}

void check_length(const std::vector<MappedLayer>& layers, const ChipConfig& chip) {
  double steps = 0;
  for (const MappedLayer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      steps += real(core.tiling.steps) * real(layer.runs);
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

}  // namespace tpusim
