// Trial runs of the chip, for the choices that the forecast is too coarse to make.
#pragma once

#include <map>
#include <span>

#include "sim/compiler/tiling/mapper.h"

namespace tpusim {

/// The cycles of some layers alone. Like every trial, it uses the fast models, so that no choice
/// depends on `mxu.model` or on the detail of `hbm.model`.
Cycles trial_cycles(std::span<const ScheduledLayer> layers, const ChipConfig& chip);

/// Whether a whole program has few enough steps to be worth a trial.
bool is_quick_to_try(std::span<const ScheduledLayer> layers);

/// Tries the best few mappings of each layer that is a large part of the run and is quick to
/// simulate. Returns the fastest, by the layer's index.
std::map<size_t, Mapping> tune_layers(const std::vector<MappedLayer>& layers,
                                      const ChipConfig& chip);

}  // namespace tpusim
