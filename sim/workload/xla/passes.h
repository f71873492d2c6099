// The passes that turn the operators of a lowered program into a workload.
#pragma once

#include "sim/workload/xla/emitter.h"
#include "sim/workload/xla/reader.h"

namespace tpusim::xla {

/// Whether the operator is "heavy". Heavy operators decide the schedule's order, and any other
/// operator is placed just before the first heavy operator that needs its result.
inline bool is_heavy(const Operator& op) {
  return op.runs_on_arrays() || op.kind() == OpKind::Reduction || op.kind() == OpKind::Collective ||
         op.kind() == OpKind::Scatter || op.kind() == OpKind::Attention;
}

/// Keeps only the operators that lead to the results or the side effects, and orders them in the
/// same way for StableHLO and HLO text: heavy operators by Value::level, each after the other
/// operators that it needs.
void schedule(Emitted& program, const std::vector<TensorId>& results);

/// XLA's partitioner writes a reduce-scatter as an all-reduce of which each device keeps its own
/// slice. A TPU's compiler then joins the two, and so does this. Returns whether it joined any,
/// which leaves the work on the slices' offsets unread.
bool form_reduce_scatters(Graph& graph);

struct Argument {
  TensorId tensor;
  bool is_donated;
  /// The file declares the argument's role, which is already its tensor's kind.
  bool is_declared;
};

/// Classifies the arguments as examples, weights or optimizer state, finds the batch and the phases
/// of a training step, and lets results overwrite donated arguments. Throws InputError if the
/// evidence for the examples is split, and `options.inputs` does not settle it.
void assign_roles(Emitted& program, const std::vector<Argument>& arguments,
                  const std::vector<TensorId>& results, const WorkloadOptions& options);

/// Folds a rearrangement into an argument that has no other reader, drops the constants that
/// nothing reads, and gives each operator a unique name.
void tidy(Graph& graph);

}  // namespace tpusim::xla
