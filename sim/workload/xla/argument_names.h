// What the name of an argument says about its role. JAX names an argument after the function's
// parameter and its path within that parameter: `state.params['head']['bias']`.
#pragma once

#include <cstdint>
#include <string_view>

#include "sim/graph/graph.h"
#include "sim/workload/common/declarations.h"

namespace tpusim::xla {

enum class NameHint : uint8_t { None, Examples, Weights, OptimizerState, Statistics };

/// The role that the words of a name suggest, such as `params` or `images`.
NameHint hint_of(std::string_view name);

/// Gives an argument the role that the file declares for it, and returns whether there is one. A
/// name such as `frozen['head/bias']` declares a role too.
bool take_declared_role(Tensor& tensor, const Declarations& declared);

/// The path within a name that declares a role, such as `head/bias`; or else the name itself.
std::string without_role(const std::string& name);

/// Whether `name` is `given`, or a path within it.
bool is_named_by(std::string_view name, std::string_view given);

}  // namespace tpusim::xla
