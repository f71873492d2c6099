// The integer arithmetic of traces, and of ONNX's symbolic dimensions.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tpusim {

/// Callbacks that resolve an expression's names. Both throw InputError for a name or an axis that
/// they do not know.
struct ExpressionNames {
  std::function<int64_t(std::string_view)> variable;
  /// Returns the value of `dim(AXIS)`: the size of that axis of a layer's input.
  std::function<int64_t(int64_t)> dim;
};

/// Evaluates a subset of Python's integer expressions, in which `/` must divide exactly. Throws
/// InputError without a location, or std::overflow_error.
int64_t evaluate(std::string_view expression, const ExpressionNames& names);

/// Whether `name` is valid as a variable in an expression.
bool is_variable_name(std::string_view name);

}  // namespace tpusim
