// What turns the operators of a lowered program into a workload.
#pragma once

#include "sim/workload/xla/emitter.h"

namespace tpusim::xla {

/// Makes one operator of a sigmoid or a softmax that is written out. What they replace stays
/// behind.
void recognise_functions(Graph& graph);

/// It sets the pace, and light work is done when heavy work needs it.
inline bool is_heavy(const Operator& op) {
  return op.runs_on_arrays() || op.kind() == OpKind::Reduction || op.kind() == OpKind::Collective ||
         op.kind() == OpKind::Scatter;
}

/// Keeps the operators that lead to the results or the side effects, in an order that depends on
/// neither text's: the heavy ones by their levels, each after the light ones that it needs.
void schedule(Emitted& program, const std::vector<TensorId>& results);

/// An argument, with what the text says of it.
struct Argument {
  TensorId tensor;
  bool is_donated;
};

/// Tells examples from weights and from the optimizer's state, finds the batch and the phases of a
/// training step, and lets results take the places of donated arguments.
void assign_roles(Emitted& program, const std::vector<Argument>& arguments,
                  const std::vector<TensorId>& results);

/// Stores an argument as its only reader rearranges it, drops the constants that nothing reads, and
/// gives each operator a name of its own.
void tidy(Graph& graph);

}  // namespace tpusim::xla
