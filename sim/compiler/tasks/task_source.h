// What a kind of kernel builds its task from, and the parts of building that the kinds share.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/nests/loop_nest.h"
#include "sim/compiler/partition/torus.h"
#include "sim/compiler/passes/options.h"
#include "sim/compiler/tasks/stage.h"

namespace tpusim {

/// One fused group, within the program that is being compiled.
struct TaskSource {
  const Graph& graph;
  const Placements& placements;
  const std::vector<FusedGroup>& groups;
  const ChipConfig& chip;
  const CompileOptions& options;
  /// The real operands and result of a graph of one plain matmul, if they are to be computed.
  BlockValues values;
  Torus torus;
  Users users;
  /// For each group, the first group that starts only after it has ended.
  std::vector<size_t> ends;
  /// For each tensor, the last group so far that writes it, or -1.
  std::vector<int> written_by;
  /// The group whose task is to be built.
  size_t index = 0;

  [[nodiscard]] const FusedGroup& group() const { return groups[index]; }
  [[nodiscard]] const Operator& main() const { return main_operator(graph, group()); }
};

Stream read_stream(const TaskSource& source, const TensorRead& read);

/// The vector work of `ops`, with the loads of `reads` and the stores of `writes`.
Stage vector_stage(const TaskSource& source, const OperatorSet& ops,
                   const std::vector<TensorRead>& reads, const std::vector<TensorId>& writes);

/// Sets the type that the arrays multiply `lhs` and `rhs` in, their passes, and the zeros that they
/// skip.
void choose_arithmetic(const TaskSource& source, LoopNest& nest, const Operator& op, TensorId lhs,
                       TensorId rhs);

}  // namespace tpusim
