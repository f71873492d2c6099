#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/scheduling/occupancy.h"
#include "sim/compiler/scheduling/scheduling.h"

namespace tpusim {
namespace {

/// A forecast takes time for each of the layer's streams, and the layer that stacks a loop's
/// results has a stream for every step. Once this many of a layer's streams have been forecast, a
/// tensor that would need another forecast of the layer stays in HBM.
constexpr int64_t kMaxForecastStreams = int64_t{1} << 17;

class SpaceAssigner {
 public:
  SpaceAssigner(std::vector<Layer> layers, const std::set<size_t>& needing_all_vmem, Mapper& mapper,
                const ChipConfig& chip)
      : needing_all_vmem_(needing_all_vmem),
        mapper_(mapper),
        chip_(chip),
        hardware_(chip.hardware),
        occupancy_(layers.size()),
        moves_(layers.size()),
        forecast_streams_(layers.size()) {
    layers_.reserve(layers.size());
    for (Layer& layer : layers) {
      layer.task = tasks_.emplace_back(layer.task->clone());
      occupancy_.set_scratch(layers_.size(), layer.task->ample_scratch(hardware_.vmem));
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
    const Allocation room = room_for(resident, *space);
    layers_[first].residents.push_back({resident.tensor, resident.users.back(), room});
    occupancy_.keep(first, resident.users.back(), room);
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

  std::vector<PlacedLayer> finish() {
    for (size_t at = 0; at < layers_.size(); ++at) {
      apply_moves(at);
      layers_[at].kept = occupancy_.kept(at);
    }
    return std::move(layers_);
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
    const size_t first = resident.users.front();
    const size_t last = resident.users.back();
    const auto needy = needing_all_vmem_.lower_bound(first);
    if (room.vmem != Room() && needy != needing_all_vmem_.end() && *needy <= last) {
      return false;
    }
    return !occupancy_.find(first, last, [&](const VmemOccupancy::Use& use) {
      return !use.kept.vmem.fits_in(most.vmem) || use.kept.cmem > most.cmem;
    });
  }

  template <typename Visit>
  void for_each_use(const Resident& resident, Visit visit) {
    for (const size_t user : resident.users) {
      apply_moves(user);
      tasks_[user]->edit_streams([&](Stream& stream) {
        if (stream.tensor == resident.tensor) {
          visit(user, stream);
        }
      });
    }
  }

  void move(const Resident& resident, Space space) {
    for (const size_t user : resident.users) {
      moves_[user][resident.tensor] = space;
    }
  }

  void apply_moves(size_t layer) {
    const std::map<TensorId, Space> moves = std::exchange(moves_[layer], {});
    tasks_[layer]->edit_streams([&](Stream& stream) {
      ++forecast_streams_[layer];
      if (const auto found = moves.find(stream.tensor); found != moves.end()) {
        stream.space = found->second;
      }
    });
  }

  /// The forecast for the layers in `some` if each had `less` less VMEM. Updates their scratch in
  /// `occupancy_`.
  double cycles(const std::vector<size_t>& some, const Room& less) {
    double total = 0;
    for (const size_t at : some) {
      apply_moves(at);
      const Mapping* best =
          mapper_.best(layers_[at].task, scratch_room(chip_, occupancy_.kept(at).vmem + less));
      if (best == nullptr) {
        occupancy_.set_scratch(at, Room::undivided(kUnlimitedBytes));
        return std::numeric_limits<double>::infinity();
      }
      occupancy_.set_scratch(at, best->scratch);
      total += best->estimated_cycles;
    }
    return total;
  }

  /// The first of the resident's layers, from `first` on, whose mapping would no longer fit.
  [[nodiscard]] std::optional<size_t> next_squeezed(const Resident& resident, const Room& less,
                                                    size_t first) const {
    const Room left = hardware_.vmem.room() - less;
    return occupancy_.find(first, resident.users.back(), [&](const VmemOccupancy::Use& use) {
      return less != Room() && !use.with_scratch.fits_in(left);
    });
  }

  [[nodiscard]] std::vector<size_t> squeezed(const Resident& resident, const Room& less) const {
    std::vector<size_t> found;
    for (auto at = next_squeezed(resident, less, resident.users.front()); at;
         at = next_squeezed(resident, less, *at + 1)) {
      found.push_back(*at);
    }
    return found;
  }

  bool move_if_it_pays(const Resident& resident, Space space, bool at_any_cost) {
    const Room less = room_for(resident, space).vmem;
    if (std::ranges::any_of(
            resident.users,
            [&](size_t at) { return forecast_streams_[at] > kMaxForecastStreams; }) &&
        next_squeezed(resident, less, resident.users.front())) {
      return false;
    }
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
  /// A layer's scratch is the VMEM that its fastest mapping so far needs, or an upper bound on
  /// that.
  VmemOccupancy occupancy_;
  /// For each layer, the tensors whose streams have yet to be given their new space.
  std::vector<std::map<TensorId, Space>> moves_;
  std::vector<int64_t> forecast_streams_;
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

/// What is copied whole before anything computes, and held until its last use: the tensors that the
/// program names, or else the compiler's guess.
std::vector<Resident> program_prefetches(const Graph& graph, const std::vector<Layer>& layers,
                                         bool copies_weights_first) {
  std::map<TensorId, Resident> named;
  const bool names_any = std::ranges::any_of(graph.tensors, &Tensor::is_prefetched);
  for (size_t at = 0; names_any && at < layers.size(); ++at) {
    layers[at].task->visit_streams([&](const Stream& stream) {
      if (stream.tensor >= 0 && graph.tensor(stream.tensor).is_prefetched &&
          layers[at].runs == layers[0].runs) {
        Resident& resident =
            named
                .try_emplace(stream.tensor,
                             Resident{stream.tensor, stream.bytes, {0}, /*is_preloaded=*/true})
                .first->second;
        if (resident.users.back() < at) {
          resident.users.push_back(at);
        }
      }
    });
  }
  std::vector<Resident> found;
  std::ranges::transform(named, std::back_inserter(found),
                         [](const auto& entry) { return entry.second; });
  if (const std::optional<Resident> first =
          found.empty() && copies_weights_first ? first_weights(layers) : std::nullopt) {
    found.push_back(*first);
  }
  return found;
}

}  // namespace

std::vector<PlacedLayer> assign_spaces(const Graph& graph, const std::vector<Resident>& residents,
                                       std::vector<Layer> layers,
                                       const std::set<size_t>& needing_all_vmem,
                                       bool copies_weights_first, Mapper& mapper,
                                       const ChipConfig& chip) {
  const std::vector<Resident> prefetches = program_prefetches(graph, layers, copies_weights_first);
  SpaceAssigner assigner(std::move(layers), needing_all_vmem, mapper, chip);
  std::set<TensorId> placed;
  for (const Resident& prefetch : prefetches) {
    if (assigner.assign(prefetch, /*at_any_cost=*/true)) {
      placed.insert(prefetch.tensor);
    }
  }
  for (const Resident& resident : residents) {
    if (!placed.contains(resident.tensor)) {
      assigner.assign(resident);
    }
  }
  return assigner.finish();
}

}  // namespace tpusim
