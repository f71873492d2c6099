// What the vector unit can compute, and what each function costs.
#pragma once

#include <span>
#include <string_view>

#include "sim/workload/graph.h"

namespace tpusim {

struct Function {
  std::string_view name;
  OpKind kind;
  /// The inputs of an elementwise function; 0 for any number from two up, and for other kinds.
  int arity;
  /// ALU operations for each element: of the output if elementwise, else of the input or window.
  int alu;
};

std::span<const Function> all_functions();

/// Null if there is none of that name.
const Function* find_function(std::string_view name);

}  // namespace tpusim
