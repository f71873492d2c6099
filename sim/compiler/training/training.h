// Turns a forward graph into a whole training step.
#pragma once

#include "sim/compiler/passes/options.h"

namespace tpusim {

struct Learned {
  TensorId weight = -1;
  TensorId gradient = -1;
};

/// One look-up in a table that has a sparse gradient.
struct LearnedRows {
  TensorId table = -1;
  TensorId indices = -1;
  TensorId gradient = -1;
};

/// A batch norm's running mean or variance, and the batch's moments that it follows.
struct RunningStatistic {
  TensorId average = -1;
  TensorId moments = -1;
};

/// The weights and running statistics that a training step updates.
struct Trainables {
  std::vector<Learned> learned;
  std::vector<RunningStatistic> running;
  std::vector<LearnedRows> rows;
};

/// Adds batch norm's statistics, the loss and the backward pass, if the options say to train.
/// Warnings for the user are added to the graph. Throws InputError if there is nothing to train.
Trainables differentiate(Graph& graph, const CompileOptions& options, const Mesh& mesh,
                         const CompilerPolicy& policy);

/// Appends the optimizer's step.
void add_update(Graph& graph, const Trainables& trainables, const CompileOptions& options,
                const CompilerPolicy& policy);

/// Moves each weight's update, with the all-reduce of its gradient, to where the backward pass has
/// no more use for the weight, so that the gradient can be freed. The updates stay last if the
/// gradients must all be held anyway: under clipping, accumulation, a scaled loss, FSDP, or an
/// exchange that runs beside the backward pass.
void hoist_updates(Graph& graph, const std::vector<Learned>& learned, const CompileOptions& options,
                   const Mesh& mesh);

}  // namespace tpusim
