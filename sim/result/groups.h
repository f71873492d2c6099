// Groups layers by their position in the model's hierarchy.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/result/result.h"

namespace tpusim {

/// Sets each layer's `group` to its path without repeat indices, cut after the first component
/// inside the repeated block. So "layer.3/mlp/up" and "layer.4/mlp/down/grad" are both in
/// "layer/mlp". A path without a repeat is cut after its first component, or after its second if
/// the first is the model's name.
void name_groups(std::span<LayerResult> layers);

}  // namespace tpusim
