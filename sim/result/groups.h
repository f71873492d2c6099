// Layers taken together by their place in the model.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/result/result.h"

namespace tpusim {

/// Gives each layer its `group`: its path without the numbers of repeats, down to the first part
/// inside the repeat. So "layer.3/mlp/up" and "layer.4/mlp/down/grad" are both of "layer/mlp".
/// A path without a repeat is cut after its first part, or its second if the first is the model's.
void name_groups(std::span<LayerResult> layers);

}  // namespace tpusim
