// What happens across layers: which tensors stay on the chip, and which copies start early.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/tiling/mapper.h"

namespace tpusim {

/// A tensor that could stay on the chip from the first layer that uses it to the last.
struct Resident {
  TensorId tensor = -1;
  Bytes bytes;
  /// The indices of the layers that use the tensor, ascending.
  std::vector<size_t> users;
  /// The tensor starts in HBM, and would have to be copied onto the chip whole.
  bool is_preloaded = false;
  /// The HBM traffic saved by keeping the tensor on the chip.
  Bytes saves;
  Payload buffer = Payload::Weights;
};

/// The tensors that could stay on the chip, with those that save most traffic for their size and
/// lifetime first. `layers` has one layer for each group.
std::vector<Resident> find_residents(const Graph& graph, const Placements& placements,
                                     const std::vector<FusedGroup>& groups,
                                     const std::vector<Layer>& layers, const ChipSpec& chip);

/// Assigns each resident tensor, in order, to the nearest memory that has room, unless the layers
/// left with less scratch space would lose more time than the tensor saves.
/// Nothing stays in VMEM during the layers in `needing_all_vmem`. With `copies_weights_first`, the
/// first weights are copied whole before anything computes, as XLA does for a lone program.
std::vector<PlacedLayer> assign_spaces(const Graph& graph, const std::vector<Resident>& residents,
                                       std::vector<Layer> layers,
                                       const std::set<size_t>& needing_all_vmem,
                                       bool copies_weights_first, Mapper& mapper,
                                       const ChipConfig& chip);

/// Where a mapped layer would wait for weights or caches, prefetches part of them during earlier
/// layers that leave HBM idle.
std::vector<ScheduledLayer> add_prefetches(std::vector<MappedLayer> layers, const ChipConfig& chip);

/// Lets each mapped layer's transfers start during earlier layers, as far ahead as the overlapping
/// layers fit in VMEM together.
void overlap_layers(std::vector<ScheduledLayer>& layers, const ChipConfig& chip);

/// The VMEM that tensors may keep from one layer to another.
inline Room resident_room(const ChipConfig& chip) {
  return chip.hardware.vmem.room().each(
      [&](Bytes capacity) { return std::max(capacity - chip.compiler.scoped_vmem, Bytes(0)); });
}

}  // namespace tpusim
