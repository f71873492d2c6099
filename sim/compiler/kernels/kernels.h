// The kinds of kernel. Each is one file of this folder, which implements Task and its `make_`
// function. A `make_` function returns null if the source's group is not of its kind.
#pragma once

#include <array>

#include "sim/compiler/tasks/task.h"
#include "sim/compiler/tasks/task_source.h"

namespace tpusim {

TaskPtr make_collective_task(const TaskSource& source);
TaskPtr make_attention_task(const TaskSource& source);
TaskPtr make_grouped_task(const TaskSource& source);
TaskPtr make_matrix_task(const TaskSource& source);
TaskPtr make_vector_task(const TaskSource& source);

/// A group's task comes from the first of these that takes it. The last takes any group.
inline constexpr std::array kKernels{make_collective_task, make_attention_task, make_grouped_task,
                                     make_matrix_task, make_vector_task};

TaskPtr vector_task(Stage stage);

/// The larger of a collective's inputs and its result, which are sent without their padding.
Bytes sent_bytes(const Graph& graph, const Operator& op);

}  // namespace tpusim
