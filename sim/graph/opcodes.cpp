#include "sim/graph/opcodes.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace tpusim {
namespace {

using enum GradientReads;
using enum OpKind;

constexpr std::array kMoments{Statistic{"mean", {1}}, Statistic{"variance", {3}}};
constexpr std::array kMeanSquare{Statistic{"mean_square", {2}}};
constexpr std::array kSoftmax{Statistic{"max", {1}}, Statistic{"sum", {3, 1}}};

// The counts are those of each function written out in the unit's operations: a division is a
// reciprocal, a Newton step and a product; sin and erf are polynomials; gelu is its tanh form;
// dropout draws its own random bits; cumsum is a scan in log2(128) + 1 steps; `resize` takes the
// nearest element and `interpolate` weighs four.
// `arc` is an inverse sine, cosine or tangent; `sort` is a bitonic network over 128 lanes, 28
// stages of a comparison and two selections.
// clang-format off
constexpr auto kFunctions = std::to_array<Function>({
    {"add", Elementwise, 0, {1}, NoWork},
    {"sub", Elementwise, 2, {1}, NoWork},
    {"mul", Elementwise, 0, {1}, Others},
    {"div", Elementwise, 2, {4, 1}},
    {"mod", Elementwise, 2, {7, 1}},
    {"max", Elementwise, 0, {1}},
    {"min", Elementwise, 0, {1}},
    {"pow", Elementwise, 2, {6, 2}},
    {"compare", Elementwise, 2, {1}},
    {"logic", Elementwise, 2, {1}},
    {"select", Elementwise, 3, {1}, Others},
    {"neg", Elementwise, 1, {1}, NoWork},
    {"not", Elementwise, 1, {1}},
    {"abs", Elementwise, 1, {1}},
    {"sign", Elementwise, 1, {3}},
    {"round", Elementwise, 1, {2}},
    {"square", Elementwise, 1, {1}},
    {"cube", Elementwise, 1, {2}},
    {"clip", Elementwise, 1, {2}, Result},
    {"convert", Elementwise, 1, {0}, NoWork},
    {"dropout", Elementwise, 1, {12}, Nothing},
    {"quantize", Elementwise, 2, {6}},
    {"dequantize", Elementwise, 2, {2}},

    {"exp", Elementwise, 1, {1, 1}, Result},
    {"log", Elementwise, 1, {1, 1}},
    {"sqrt", Elementwise, 1, {4, 1}, Result},
    {"rsqrt", Elementwise, 1, {3, 1}, Result},
    {"reciprocal", Elementwise, 1, {3, 1}, Result},
    {"sin", Elementwise, 1, {16}},
    {"cos", Elementwise, 1, {16}},
    {"tan", Elementwise, 1, {24, 1}},
    {"arc", Elementwise, 1, {16, 1}},
    {"hyperbolic", Elementwise, 1, {6, 2}},
    {"erf", Elementwise, 1, {14, 1}},

    {"relu", Elementwise, 1, {1}, Result},
    {"relu6", Elementwise, 1, {2}, Result},
    {"leaky_relu", Elementwise, 1, {3}, Result},
    {"prelu", Elementwise, 2, {3}},
    {"elu", Elementwise, 1, {5, 1}, Result},
    {"softplus", Elementwise, 1, {6, 2}},
    {"softsign", Elementwise, 1, {6, 1}},
    {"hard_sigmoid", Elementwise, 1, {4}},
    {"hard_swish", Elementwise, 1, {5}},
    {"sigmoid", Elementwise, 1, {3, 1}, Result},
    {"tanh", Elementwise, 1, {1, 1}, Result},
    {"silu", Elementwise, 1, {4, 1}},
    {"mish", Elementwise, 1, {8, 3}},
    {"gelu", Elementwise, 1, {8, 1}},
    {"rotary", Elementwise, 3, {4}, Others},

    {"reduce_sum", Reduction, 0, {1}, Nothing},
    {"reduce_mean", Reduction, 0, {1}, Nothing},
    {"reduce_max", Reduction, 0, {1}},
    {"reduce_min", Reduction, 0, {1}},
    {"reduce_prod", Reduction, 0, {1}},
    {"reduce_norm", Reduction, 0, {2}},
    {"argmax", Reduction, 0, {3}},

    {"max_pool", Pooling, 0, {1}},
    {"avg_pool", Pooling, 0, {1}, Nothing},

    {"batch_norm", Normalization, 0, {2}},
    {"layer_norm", Normalization, 0, {4}, Inputs, kMoments},
    {"group_norm", Normalization, 0, {4}, Inputs, kMoments},
    {"rms_norm", Normalization, 0, {2}, Inputs, kMeanSquare},
    {"softmax", Normalization, 0, {3, 1}, Result, kSoftmax},
    {"log_softmax", Normalization, 0, {2}, Result, kSoftmax},
    {"cumsum", Normalization, 0, {8}, Nothing},
    {"sort", Normalization, 0, {84}},

    {"reshape", Movement, 0, {0}},
    {"transpose", Movement, 0, {0}},
    {"concat", Movement, 0, {0}},
    {"slice", Movement, 0, {0}},
    {"pad", Movement, 0, {1}},
    {"broadcast", Movement, 0, {0}},
    {"copy", Movement, 0, {0}},
    {"resize", Movement, 0, {0}},
    {"interpolate", Movement, 0, {7}},

    {"gather", Gather, 0, {0}},
    {"scatter_add", Scatter, 0, {1}},
});

constexpr auto kCompilersFunctions = std::to_array<Function>({
    {"moments", Reduction, 0, {3}},
    {"reduce_dot", Reduction, 0, {4}},
    {"all_finite", Reduction, 0, {3}},
    {"cross_entropy", Normalization, 0, {6, 1}, Inputs, kSoftmax},
    {"momentum", Elementwise, 2, {2}},
    {"moving_average", Elementwise, 2, {3}},
    {"moving_square", Elementwise, 2, {4}},
    {"sgd_step", Elementwise, 2, {2}},
    {"adam_step", Elementwise, 3, {10, 2}},
    {"relayout", Movement, 0, {0}},
    {"all_reduce", Collective, 0, {0}},
});
// clang-format on

const Function* find_in(std::span<const Function> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Function::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

std::span<const Function> all_functions() { return kFunctions; }

const Function* find_function(std::string_view name) { return find_in(kFunctions, name); }

const Function& known_function(std::string_view name) {
  const Function* found = find_function(name);
  if (found == nullptr && (found = find_in(kCompilersFunctions, name)) == nullptr) {
    throw std::invalid_argument("no vector function is called " + std::string(name));
  }
  return *found;
}

std::span<const Statistic> statistics_of(const Operator& op) {
  // Going back, one pass gives all the sums that the gradient needs.
  static constexpr std::array kGradientSums{Statistic{"sums", {4}}};
  const std::span<const Statistic> forward = known_function(op.function).statistics;
  return op.is_gradient && !forward.empty() ? kGradientSums : forward;
}

}  // namespace tpusim
