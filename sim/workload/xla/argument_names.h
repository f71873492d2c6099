// What the name of an argument says about its role. JAX names an argument after the function's
// parameter and its path within that parameter: `state.params['head']['bias']`.
#pragma once

#include <cstdint>
#include <string_view>

#include "sim/graph/graph.h"

namespace tpusim::xla {

enum class NameHint : uint8_t { None, Examples, Weights, OptimizerState, Statistics };

/// The role that the words of a name suggest, such as `params` or `images`.
NameHint hint_of(std::string_view name);

/// If the name is one by which the Python package declares a role, such as `frozen['head/bias']`,
/// gives the tensor that role, shortens its name to the path, and returns true.
bool take_declared_role(Tensor& tensor);

/// Whether `name` is `given`, or a path within it.
bool is_named_by(std::string_view name, std::string_view given);

}  // namespace tpusim::xla
