#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/scheduling/scheduling.h"

namespace tpusim {
namespace {

class SpaceAssigner {
 public:
  SpaceAssigner(std::vector<Layer> layers, const std::set<size_t>& needing_all_vmem, Mapper& mapper,
                const ChipConfig& chip)
      : needing_all_vmem_(needing_all_vmem),
        mapper_(mapper),
        chip_(chip),
        hardware_(chip.hardware) {
    layers_.reserve(layers.size());
    for (Layer& layer : layers) {
      layer.task = tasks_.emplace_back(layer.task->clone());
      scratch_.push_back(layer.task->ample_scratch(hardware_.vmem));
      layers_.push_back({std::move(layer)});
    }
    // One core's VMEM is of no use to the others.
    if (hardware_.cores == 1) {
      spaces_.push_back(Space::Vmem);
    }
    if (hardware_.has_shared_memory()) {
      spaces_.push_back(Space::Shared);
    }
  }

  /// Returns whether the tensor stays on the chip. With `at_any_cost` it does if there is room.
  bool assign(const Resident& resident, bool at_any_cost = false) {
    const auto space = std::ranges::find_if(spaces_, [&](Space candidate) {
      return has_room(resident, candidate) && move_if_it_pays(resident, candidate, at_any_cost);
    });
    if (space == spaces_.end()) {
      return false;
    }
    const size_t first = resident.users.front();
    allocate(layers_, first, resident.users.back(), resident.tensor, room_for(resident, *space));
    if (resident.is_preloaded) {
      std::optional<Stream> whole;
      for_each_use(resident, [&](size_t layer, Stream& stream) {
        whole = whole.value_or(stream);
        stream.written_by = layer > first ? static_cast<int>(first) : -1;
      });
      whole.value().bytes = resident.bytes;
      layers_[first].preloads.push_back(*whole);
    }
    return true;
  }

  std::vector<PlacedLayer> finish() { return std::move(layers_); }

 private:
  [[nodiscard]] Allocation room_for(const Resident& resident, Space space) const {
    if (space == Space::Shared && hardware_.has_cmem()) {
      return {.cmem = resident.bytes};
    }
    return {.vmem = hardware_.vmem.room_for(
                resident.buffer, Bytes(ceil_div(resident.bytes.count(), hardware_.cores)))};
  }

  [[nodiscard]] bool has_room(const Resident& resident, Space space) const {
    const Allocation room = room_for(resident, space);
    const Allocation most{resident_room(chip_) - room.vmem, hardware_.cmem.capacity - room.cmem};
    for (size_t at = resident.users.front(); at <= resident.users.back(); ++at) {
      const PlacedLayer& layer = layers_[at];
      if (!layer.kept.vmem.fits_in(most.vmem) || layer.kept.cmem > most.cmem ||
          (room.vmem != Room() && needing_all_vmem_.contains(at))) {
        return false;
      }
    }
    return true;
  }

  template <typename Visit>
  void for_each_use(const Resident& resident, Visit visit) {
    for (const size_t user : resident.users) {
      tasks_[user]->edit_streams([&](Stream& stream) {
        if (stream.tensor == resident.tensor) {
          visit(user, stream);
        }
      });
    }
  }

  void move(const Resident& resident, Space space) {
    for_each_use(resident, [&](size_t /*layer*/, Stream& stream) { stream.space = space; });
  }

  /// The forecast for the layers in `some` if each had `less` less VMEM. Updates their `scratch_`.
  double cycles(const std::vector<size_t>& some, const Room& less) {
    double total = 0;
    for (const size_t at : some) {
      const PlacedLayer& layer = layers_[at];
      const Mapping* best = mapper_.best(layer.task, scratch_room(chip_, layer.kept.vmem + less));
      if (best == nullptr) {
        scratch_[at] = Room::undivided(kUnlimitedBytes);
        return std::numeric_limits<double>::infinity();
      }
      scratch_[at] = best->scratch;
      total += best->estimated_cycles;
    }
    return total;
  }

  /// The layers whose mappings would no longer fit.
  [[nodiscard]] std::vector<size_t> squeezed(const Resident& resident, const Room& less) const {
    std::vector<size_t> found;
    for (size_t at = resident.users.front(); less != Room() && at <= resident.users.back(); ++at) {
      if (!scratch_[at].fits_in(hardware_.vmem.room() - layers_[at].kept.vmem - less)) {
        found.push_back(at);
      }
    }
    return found;
  }

  bool move_if_it_pays(const Resident& resident, Space space, bool at_any_cost) {
    const Room less = room_for(resident, space).vmem;
    cycles(squeezed(resident, less), {});
    std::vector<size_t> affected = squeezed(resident, less);
    if (affected.empty() && (!resident.is_preloaded || at_any_cost)) {
      move(resident, space);
      return true;
    }
    affected.insert(affected.end(), resident.users.begin(), resident.users.end());
    std::ranges::sort(affected);
    affected.erase(std::unique(affected.begin(), affected.end()), affected.end());

    const double before = cycles(affected, {});
    move(resident, space);
    const CostGuide guide(hardware_, 1);
    const double after =
        cycles(affected, less) +
        (resident.is_preloaded ? guide.transfer({{.run = resident.bytes}}).memory : 0);
    if (std::isfinite(after) && (at_any_cost || after <= before)) {
      return true;
    }
    move(resident, Space::Hbm);
    cycles(affected, {});
    return false;
  }

  std::vector<PlacedLayer> layers_;
  /// The layers' own tasks, in a form that can be edited.
  std::vector<std::shared_ptr<Task>> tasks_;
  const std::set<size_t>& needing_all_vmem_;
  Mapper& mapper_;
  const ChipConfig& chip_;
  const ChipSpec& hardware_;
  /// The memories that can hold a resident tensor, nearest first.
  std::vector<Space> spaces_;
  /// For each layer, the VMEM that its fastest mapping so far needs, or an upper bound on that.
  std::vector<Room> scratch_;
};

/// XLA compiles a matrix-vector product to a multiplication and a sum, and does not prefetch its
/// operands.
bool is_matrix_vector(const LoopNest& nest) {
  return block_size(nest, nest.extents()).of[Role::M] == 1;
}

/// The weights of the first matmul or convolution that has any, held until their last use.
std::optional<Resident> first_weights(const std::vector<Layer>& layers) {
  std::optional<Resident> found;
  for (size_t at = 0; at < layers.size(); ++at) {
    const Task& task = *layers[at].task;
    if (layers[at].runs != layers[0].runs) {
      continue;
    }
    if (const std::optional<TiledInput> input = found ? std::nullopt : task.prefetchable(Side::Rhs);
        input && !is_matrix_vector(*task.loops()) && input->stream.payload == Payload::Weights &&
        input->stream.written_by < 0) {
      found = {input->stream.tensor, input->stream.bytes, {0}, /*is_preloaded=*/true};
    }
    task.visit_streams([&](const Stream& stream) {
      if (found && stream.tensor == found->tensor && found->users.back() < at) {
        found->users.push_back(at);
      }
    });
  }
  return found;
}

}  // namespace

std::vector<PlacedLayer> assign_spaces(const std::vector<Resident>& residents,
                                       std::vector<Layer> layers,
                                       const std::set<size_t>& needing_all_vmem, Mapper& mapper,
                                       const ChipConfig& chip) {
  const std::optional<Resident> first =
      chip.compiler.program_prefetch ? first_weights(layers) : std::nullopt;
  SpaceAssigner assigner(std::move(layers), needing_all_vmem, mapper, chip);
  const TensorId placed =
      first && assigner.assign(*first, /*at_any_cost=*/true) ? first->tensor : -1;
  for (const Resident& resident : residents) {
    if (resident.tensor != placed) {
      assigner.assign(resident);
    }
  }
  return assigner.finish();
}

}  // namespace tpusim
