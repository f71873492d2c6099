// Mappings as the user reads and pins them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/compiler/kernels/layer.h"
#include "sim/config/chip_config.h"

namespace tpusim {

/// Of a mapped layer. Pinning it gives the layer the very same tilings.
LayerMapping mapping_of(const Layer& layer);

/// Gives mapped layers the mappings of the file. Returns the layers left unpinned because tensors
/// that stay in VMEM are in the way. Throws InputError if a mapping cannot be had at all.
std::vector<size_t> pin_layers(std::vector<Layer>& layers, const MappingFile& file,
                               const ChipConfig& chip);

/// For the first layer whose folds are cut short for want of room.
std::optional<std::string> cut_folds_warning(const std::vector<Layer>& layers,
                                             const ChipConfig& chip);

}  // namespace tpusim
