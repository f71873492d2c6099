#include <algorithm>

#include "sim/compiler/scheduling/scheduling.h"

namespace tpusim {

std::vector<Resident> find_residents(const Graph& graph, const Placements& placements,
                                     const std::vector<FusedGroup>& groups,
                                     const std::vector<Layer>& layers, const ChipSpec& chip) {
  std::vector<Resident> all;
  // A tensor that is computed again is a new resident.
  std::vector<std::optional<size_t>> latest(graph.tensors.size());
  const auto add = [&](TensorId id, bool is_preloaded) {
    latest[id] = all.size();
    const Bytes bytes = placements[id].bytes;
    all.push_back({id,
                   bytes,
                   {},
                   is_preloaded,
                   is_preloaded ? Bytes(0) - bytes : Bytes(0),
                   payload_of(graph.tensor(id))});
  };
  const auto use = [&](TensorId id, size_t layer, Bytes bytes) {
    all[*latest[id]].users.push_back(layer);
    all[*latest[id]].saves += bytes;
  };
  for (size_t at = 0; at < groups.size(); ++at) {
    for (const auto& [id, bytes] : groups[at].reads) {
      if (!latest[id]) {
        add(id, !chip.hbm.weights_only || graph.tensor(id).kind != TensorKind::Input);
      }
      use(id, at, bytes);
    }
    for (const TensorId id : groups[at].writes) {
      add(id, /*is_preloaded=*/false);
      use(id, at, placements[id].bytes);
    }
  }

  std::erase_if(all, [&](const Resident& resident) {
    const Tensor& tensor = graph.tensor(resident.tensor);
    const bool must_reach_hbm =
        tensor.replaces >= 0 || (placements[resident.tensor].is_result && !chip.hbm.weights_only);
    // The links read HBM, and a batch that is accumulated leaves nothing on the chip for the next.
    const bool leaves_the_run = std::ranges::any_of(resident.users, [&](size_t user) {
      return layers[user].task->collective() != nullptr ||
             layers[user].runs != layers[resident.users.front()].runs;
    });
    const bool is_immediate = resident.is_preloaded && tensor.shape.empty();
    return resident.saves <= Bytes(0) || must_reach_hbm || leaves_the_run || is_immediate;
  });
  std::ranges::stable_sort(all, std::greater(), [](const Resident& resident) {
    const auto layers_held =
        static_cast<double>(resident.users.back() - resident.users.front() + 1);
    return std::pair(resident.saves.real() / resident.bytes.real() / layers_held, resident.bytes);
  });
  return all;
}

}  // namespace tpusim
