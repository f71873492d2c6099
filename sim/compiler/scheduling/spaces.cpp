#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/compiler/scheduling/scheduling.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {
namespace {

/// More than the task could use: twice what it takes to hold everything at once.
Room ample_scratch(const Task& task, const VmemSpec& vmem) {
  Room room;
  const auto* matrix = std::get_if<MatrixTask>(&task);
  if (std::holds_alternative<AttentionTask>(task) ||
      (matrix != nullptr && !matrix->visits.empty())) {
    return vmem.room();
  }
  if (matrix != nullptr) {
    for (const Side side : kSides) {
      const Operand& operand = matrix->nest.operands[side];
      const Bytes tiles =
          side == Side::Out
              ? Bytes(elements_in(operand.bytes(), operand.element_bits)) * kAccumulatorBytes
              : operand.bytes();
      room += vmem.room_for(matrix->buffer(side), tiles) +
              vmem.room_for(Payload::Activations, matrix->stages[side].buffer_bytes(1, 1));
    }
  } else if (const auto* stage = std::get_if<Stage>(&task)) {
    room = vmem.room_for(Payload::Activations, stage->buffer_bytes(1, 1));
  }
  return room * 2;
}

class SpaceAssigner {
 public:
  SpaceAssigner(std::vector<Layer>& layers, Mapper& mapper, const ChipConfig& chip)
      : layers_(layers), mapper_(mapper), chip_(chip), hardware_(chip.hardware) {
    for (const Layer& layer : layers) {
      scratch_.push_back(ample_scratch(layer.task, hardware_.vmem));
    }
    // One core's VMEM is of no use to the others.
    if (hardware_.cores == 1) {
      spaces_.push_back(Space::Vmem);
    }
    if (hardware_.has_shared_memory()) {
      spaces_.push_back(Space::Shared);
    }
  }

  /// With `at_any_cost`, only the room counts.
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
      const Layer& layer = layers_[at];
      if (!layer.kept.vmem.fits_in(most.vmem) || layer.kept.cmem > most.cmem ||
          (layer.keeps_nothing && room.vmem != Room())) {
        return false;
      }
    }
    return true;
  }

  template <typename Visit>
  void for_each_use(const Resident& resident, Visit visit) {
    for (const size_t user : resident.users) {
      for_each_stream(layers_[user].task, [&](Stream& stream) {
        if (stream.tensor == resident.tensor) {
          visit(user, stream);
        }
      });
    }
  }

  void move(const Resident& resident, Space space) {
    for_each_use(resident, [&](size_t /*layer*/, Stream& stream) { stream.space = space; });
  }

  /// The forecast for these layers with `less` VMEM, which also renews their scratch.
  double cycles(const std::vector<size_t>& some, const Room& less) {
    double total = 0;
    for (const size_t at : some) {
      const Layer& layer = layers_[at];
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

  std::vector<Layer>& layers_;
  Mapper& mapper_;
  const ChipConfig& chip_;
  const ChipSpec& hardware_;
  /// The memories that can hold a resident tensor, nearest first.
  std::vector<Space> spaces_;
  /// For each layer, enough for a mapping that is as fast as any that it has been given.
  std::vector<Room> scratch_;
};

/// XLA compiles a matrix-vector product to a multiplication and a sum, and does not prefetch its
/// operands.
bool is_matrix_vector(const LoopNest& nest) {
  return block_size(nest, nest.extents()).of[Role::M] == 1;
}

/// The weights of the first matmul or convolution that has any, held until their last use.
std::optional<Resident> first_weights(std::vector<Layer>& layers) {
  std::optional<Resident> found;
  for (size_t at = 0; at < layers.size(); ++at) {
    for_each_stream(layers[at].task, [&](const Stream& stream) {
      const auto* matrix = std::get_if<MatrixTask>(&layers[at].task);
      if (!found && matrix && matrix->visits.empty() && !is_matrix_vector(matrix->nest) &&
          &stream == &matrix->tensors[Side::Rhs] && stream.tensor >= 0 &&
          stream.payload == Payload::Weights && stream.written_by < 0 &&
          layers[at].runs == layers[0].runs) {
        found = {stream.tensor, stream.bytes, {0}, /*is_preloaded=*/true};
      }
      if (found && stream.tensor == found->tensor && found->users.back() < at &&
          layers[at].runs == layers[0].runs) {
        found->users.push_back(at);
      }
    });
  }
  return found;
}

}  // namespace

void assign_spaces(const std::vector<Resident>& residents, std::vector<Layer>& layers,
                   Mapper& mapper, const ChipConfig& chip) {
  SpaceAssigner assigner(layers, mapper, chip);
  const std::optional<Resident> first =
      chip.compiler.program_prefetch ? first_weights(layers) : std::nullopt;
  const TensorId placed =
      first && assigner.assign(*first, /*at_any_cost=*/true) ? first->tensor : -1;
  for (const Resident& resident : residents) {
    if (resident.tensor != placed) {
      assigner.assign(resident);
    }
  }
}

}  // namespace tpusim
