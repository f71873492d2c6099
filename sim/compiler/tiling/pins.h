// Mappings as the user reads and pins them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/compiler/layers/layer.h"
#include "sim/config/chip_config.h"

namespace tpusim {

/// The mapping of a mapped layer, in the form that the user pins. Pinning this mapping reproduces
/// the layer's tilings exactly.
LayerMapping mapping_of(const MappedLayer& layer);

/// The layer's tiling as text, such as "m 512, n 256, k 1024, m outer, 16 steps".
std::string describe_tiling(const MappedLayer& layer);

/// Gives mapped layers the mappings of the file. Returns the layers left unpinned because tensors
/// that stay in VMEM are in the way. Throws InputError if a mapping cannot be had at all.
std::vector<size_t> pin_layers(std::vector<MappedLayer>& layers, const MappingFile& file,
                               const ChipConfig& chip);

/// A warning about the first layer whose folds are cut short for lack of VMEM, if there is one.
std::optional<std::string> cut_folds_warning(const std::vector<MappedLayer>& layers,
                                             const ChipConfig& chip);

}  // namespace tpusim
