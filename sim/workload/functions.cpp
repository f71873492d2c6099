#include "sim/workload/functions.h"

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

using enum OpKind;

constexpr auto kFunctions = std::to_array<Function>({
    {"add", Elementwise, 0, 1},          {"sub", Elementwise, 2, 1},
    {"mul", Elementwise, 0, 1},          {"div", Elementwise, 2, 5},
    {"relu", Elementwise, 1, 1},         {"relu6", Elementwise, 1, 2},
    {"sigmoid", Elementwise, 1, 6},      {"tanh", Elementwise, 1, 2},
    {"silu", Elementwise, 1, 7},         {"gelu", Elementwise, 1, 10},
    {"reduce_sum", Reduction, 0, 1},     {"reduce_mean", Reduction, 0, 1},
    {"reduce_max", Reduction, 0, 1},     {"max_pool", Pooling, 0, 1},
    {"avg_pool", Pooling, 0, 1},         {"batch_norm", Normalization, 0, 2},
    {"layer_norm", Normalization, 0, 8}, {"rms_norm", Normalization, 0, 4},
    {"softmax", Normalization, 0, 7},    {"reshape", Movement, 0, 0},
    {"transpose", Movement, 0, 0},       {"concat", Movement, 0, 0},
    {"slice", Movement, 0, 0},           {"gather", Gather, 0, 0},
    {"scatter_add", Scatter, 0, 1},
});

}  // namespace

std::span<const Function> all_functions() { return kFunctions; }

const Function* find_function(std::string_view name) {
  const auto* found = std::find_if(kFunctions.begin(), kFunctions.end(),
                                   [&](const Function& function) { return function.name == name; });
  return found == kFunctions.end() ? nullptr : found;
}

}  // namespace tpusim
