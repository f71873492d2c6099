#include "sim/workload/xla/axis_classes.h"

#include <algorithm>
#include <numeric>

namespace tpusim::xla {

AxisClasses::AxisClasses(const Graph& graph, const std::vector<TensorId>& sources)
    : graph_(graph), takes_part_(graph.tensors.size()) {
  size_t axes = 0;
  for (const Tensor& tensor : graph.tensors) {
    first_.push_back(axes);
    axes += tensor.shape.size();
  }
  parents_.resize(axes);
  std::iota(parents_.begin(), parents_.end(), 0);
  for (const TensorId id : sources) {
    takes_part_[id] = true;
  }
  const std::vector<bool> is_source = takes_part_;
  for (const Operator& op : graph.operators) {
    takes_part_[op.result()] =
        std::ranges::any_of(op.inputs, [&](TensorId id) { return takes_part_[id]; });
    join_operator(op, is_source[op.inputs[0]]);
  }
  for (AxisClass axis = 0; axis < axes; ++axis) {
    parents_[axis] = root(axis);
  }
}

std::vector<AxisClass> AxisClasses::of(TensorId id) const {
  const Shape& shape = graph_.tensor(id).shape;
  std::vector<AxisClass> classes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) {
      classes.push_back(of(id, axis));
    }
  }
  std::ranges::sort(classes);
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  return classes;
}

std::vector<AxisClass> AxisClasses::summed_by(const Operator& op) const {
  const TensorId lhs = op.inputs[0];
  const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
  const Shape& shape = graph_.tensor(lhs).shape;
  const auto is_summed = [&](size_t axis) {
    if (labels != nullptr) {
      return labels->out.find(labels->lhs[axis]) == std::string::npos;
    }
    return axis == (op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient ? 0 : 1);
  };
  std::vector<AxisClass> classes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && is_summed(axis)) {
      classes.push_back(of(lhs, axis));
    }
  }
  return classes;
}

AxisClass AxisClasses::root(AxisClass axis) {
  while (parents_[axis] != axis) {
    axis = parents_[axis] = parents_[parents_[axis]];
  }
  return axis;
}

void AxisClasses::join(TensorId a, size_t a_axis, TensorId b, size_t b_axis) {
  const auto can_join = [&](TensorId id, size_t axis) {
    const Shape& shape = graph_.tensor(id).shape;
    return takes_part_[id] && axis < shape.size() && shape[axis] > 1;
  };
  if (can_join(a, a_axis) && can_join(b, b_axis)) {
    const AxisClass kept = root(first_[a] + a_axis);
    parents_[root(first_[b] + b_axis)] = kept;
  }
}

void AxisClasses::join_operator(const Operator& op, bool reads_source) {
  if (op.kind() == OpKind::Matmul) {
    join_matmul(op);
  } else if (op.kind() == OpKind::Convolution) {
    join_convolution(op);
  } else if (op.opcode == Opcode::Reshape) {
    join_reshape(op.inputs[0], op.result(), reads_source);
  } else if (op.kind() == OpKind::Gather) {
    join_gather(op);
  } else if (op.kind() != OpKind::Scatter) {
    for (const TensorId input : op.inputs) {
      join_input(op, input);
    }
  }
}

void AxisClasses::join_input(const Operator& op, TensorId input) {
  const size_t rank = graph_.tensor(input).shape.size();
  const size_t result_rank = graph_.tensor(op.result()).shape.size();
  const std::span<const int> axes = op.axes();
  const bool broadcasts = op.kind() == OpKind::Elementwise || op.opcode == Opcode::Broadcast;
  for (size_t axis = 0, kept = 0; axis < rank; ++axis) {
    if (op.opcode == Opcode::Transpose) {
      join(input, static_cast<size_t>(axes[axis]), op.result(), axis);
    } else if (rank == result_rank) {
      join(input, axis, op.result(), axis);
    } else if (op.kind() == OpKind::Reduction) {
      if (std::ranges::count(axes, static_cast<int>(axis)) == 0) {
        join(input, axis, op.result(), kept++);
      }
    } else if (op.kind() == OpKind::Elementwise && rank == 1 && !axes.empty()) {
      join(input, axis, op.result(), static_cast<size_t>(axes[0]));
    } else if (broadcasts) {
      join(input, axis, op.result(), axis + result_rank - rank);
    }
  }
}

void AxisClasses::join_matmul(const Operator& op) {
  const auto& labels = op.as<MatmulLabels>();
  for (size_t axis = 0; axis < labels.lhs.size(); ++axis) {
    join(op.inputs[0], axis, op.inputs[1], labels.rhs.find(labels.lhs[axis]));
  }
  for (size_t axis = 0; axis < labels.out.size(); ++axis) {
    join(op.result(), axis, op.inputs[0], labels.lhs.find(labels.out[axis]));
    join(op.result(), axis, op.inputs[1], labels.rhs.find(labels.out[axis]));
  }
}

void AxisClasses::join_convolution(const Operator& op) {
  const TensorId image = op.inputs[0];
  const TensorId other = op.inputs[1];
  const ConvolutionForm form = op.as<ConvolutionAttrs>().form;
  if (form == ConvolutionForm::FilterGradient) {
    join(image, 0, other, 0);
    join(image, 1, op.result(), 1);
    join(other, 1, op.result(), 0);
    return;
  }
  const size_t input_features = form == ConvolutionForm::Forward ? 1 : 0;
  join(image, 1, other, input_features);
  join(op.result(), 1, other, 1 - input_features);
  for (size_t axis = 0; axis < graph_.tensor(image).shape.size(); ++axis) {
    if (axis != 1) {
      join(image, axis, op.result(), axis);
    }
  }
}

// An axis continues in the axis that starts at the same stride: [B, T, D] to [B x T, D] keeps B and
// D. With `joins_parts`, an axis that is split continues in all its parts, as a batch does in its
// microbatches.
void AxisClasses::join_reshape(TensorId from, TensorId to, bool joins_parts) {
  const Shape& before = graph_.tensor(from).shape;
  const Shape& after = graph_.tensor(to).shape;
  int64_t outer = 1;
  for (size_t axis = 0; axis < before.size(); outer *= before[axis++]) {
    int64_t part_outer = 1;
    for (size_t part = 0; part < after.size(); part_outer *= after[part++]) {
      const bool is_within = part_outer > outer && part_outer * after[part] <= outer * before[axis];
      if (part_outer == outer || (joins_parts && is_within)) {
        join(from, axis, to, part);
      }
    }
  }
}

// The graph does not keep a gather's dimension numbers, so leading axes of equal size are joined.
void AxisClasses::join_gather(const Operator& op) {
  const Shape& table = graph_.tensor(op.inputs[0]).shape;
  const Shape& indices = graph_.tensor(op.inputs[1]).shape;
  const Shape& result = graph_.tensor(op.result()).shape;
  for (size_t axis = 0;
       axis < std::min(indices.size(), result.size()) && indices[axis] == result[axis]; ++axis) {
    join(op.inputs[1], axis, op.result(), axis);
  }
  const bool is_embedding = table.size() == 2 && result.size() > 2;
  if (!is_embedding && !table.empty() && !result.empty() && table[0] == result[0]) {
    join(op.inputs[0], 0, op.result(), 0);
  }
}

}  // namespace tpusim::xla
