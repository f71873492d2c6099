// What happens across layers: which tensors stay on the chip, and which copies start early.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/tiling/mapper.h"

namespace tpusim {

/// A tensor that could stay on the chip from the first layer that uses it to the last.
struct Resident {
  TensorId tensor = -1;
  Bytes bytes;
  /// Ascending.
  std::vector<size_t> users;
  /// It starts in HBM, and would have to be copied in whole.
  bool is_preloaded = false;
  /// Of HBM's traffic.
  Bytes saves;
  Payload buffer = Payload::Weights;
};

/// The tensors that save most traffic for their size and lifetime come first. There is a layer for
/// each group.
std::vector<Resident> find_residents(const Graph& graph, const Placements& placements,
                                     const std::vector<FusedGroup>& groups,
                                     const std::vector<Layer>& layers, const ChipSpec& chip);

/// Gives each in turn the nearest memory that has room, unless the layers that it leaves with less
/// scratch would lose more time than it gains.
void assign_spaces(const std::vector<Resident>& residents, std::vector<Layer>& layers,
                   Mapper& mapper, const ChipConfig& chip);

/// Where a mapped layer would wait for weights or caches, has earlier layers that leave HBM idle
/// bring a part of them.
void add_prefetches(std::vector<Layer>& layers, const ChipConfig& chip);

/// Lets each mapped layer's transfers start as many layers early as there is room for them all.
void overlap_layers(std::vector<Layer>& layers, const ChipConfig& chip);

/// The VMEM that tensors may keep from one layer to another.
inline Room resident_room(const ChipConfig& chip) {
  return chip.hardware.vmem.room().each(
      [&](Bytes capacity) { return std::max(capacity - chip.compiler.scoped_vmem, Bytes(0)); });
}

}  // namespace tpusim
