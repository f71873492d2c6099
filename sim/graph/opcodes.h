// What the vector unit can compute, and what each function costs.
#pragma once

#include <span>
#include <string_view>

#include "sim/graph/graph.h"

namespace tpusim {

/// Operations for each element: of the input for a reduction, of each window for a pooling, and
/// otherwise of the output. A transcendental is one step of the unit that looks up exp, log, tanh,
/// a reciprocal or a reciprocal square root.
struct ElementCost {
  int alu = 0;
  int transcendental = 0;
};

/// A reduction that a normalization must finish before it can go on.
struct Statistic {
  std::string_view name;
  ElementCost cost;
};

/// What a function's gradient reads besides the gradient of its result.
enum class GradientReads : uint8_t {
  Inputs,
  Others,  ///< The inputs but the one whose gradient it is
  Result,
  Nothing,
  NoWork,  ///< The gradient passes through unchanged
};

struct Function {
  std::string_view name;
  OpKind kind;
  /// The inputs of an elementwise function; 0 for any number from two up, and for other kinds.
  int arity;
  ElementCost cost;
  GradientReads gradient_reads = GradientReads::Inputs;
  std::span<const Statistic> statistics;
};

/// Those that a workload may use.
std::span<const Function> all_functions();

/// Null if there is none of that name.
const Function* find_function(std::string_view name);

/// Of an operator in a checked graph, those that only the compiler makes included.
const Function& known_function(std::string_view name);

/// The reductions that a normalization, or its gradient, begins with.
std::span<const Statistic> statistics_of(const Operator& op);

}  // namespace tpusim
