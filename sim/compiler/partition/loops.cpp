#include "sim/compiler/partition/loops.h"

#include <algorithm>
#include <numeric>

namespace tpusim {

namespace {

std::vector<int> loops_of_labels(const std::string& term, const MatmulLabels& labels) {
  std::vector<int> loops;
  for (const char letter : term) {
    const bool is_ragged = !labels.expert_rows.empty() &&
                           (letter == MatmulLabels::kRowsLetter || labels.is_experts(letter));
    loops.push_back(is_ragged ? kIndivisible : static_cast<unsigned char>(letter));
  }
  return loops;
}

/// The axis of the result that corresponds to `axis` of an input, provided that their sizes agree.
int result_axis(const Operator& op, size_t input, int axis, int rank, int result_rank) {
  const std::span<const int> axes = op.axes();
  const bool is_listed = std::ranges::count(axes, axis) > 0;
  const int gained = result_rank - rank;
  switch (op.kind()) {
    case OpKind::Elementwise:
      return rank == 1 && !axes.empty() ? axes[0] : axis + gained;
    case OpKind::Normalization:
      // Devices that share the features of an RMS norm or of the loss exchange one number for each
      // row, which is not modelled.
      return input == 0 && is_listed && op.opcode != Opcode::RmsNorm &&
                     op.opcode != Opcode::CrossEntropy
                 ? kIndivisible
                 : axis + gained;
    case OpKind::Reduction: {
      const auto dropped = std::ranges::count_if(axes, [&](int other) { return other < axis; });
      return is_listed ? kIndivisible : axis - (gained == 0 ? 0 : static_cast<int>(dropped));
    }
    case OpKind::Gather:
      return input == 1 ? axes[0] + axis
                        : (is_listed ? kIndivisible : axis + (axis > axes[0] ? gained : 0));
    case OpKind::Movement:
      if (op.opcode == Opcode::Transpose) {
        return static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
      }
      return op.opcode == Opcode::Reshape ? kIndivisible : axis + gained;
    case OpKind::Collective:
      return axis;
    default:
      return kIndivisible;
  }
}

}  // namespace

OperatorLoops find_loops(const Operator& op, const std::vector<Shape>& shapes) {
  if (const auto* labels = std::get_if<MatmulLabels>(&op.attributes)) {
    return {{loops_of_labels(labels->lhs, *labels), loops_of_labels(labels->rhs, *labels)},
            loops_of_labels(labels->out, *labels)};
  }
  const Shape& result = shapes[op.result()];
  const bool cuts_or_joins =
      op.opcode == Opcode::Slice ||
      (op.phase != Phase::Forward && (op.opcode == Opcode::Concat || op.opcode == Opcode::Pad));
  OperatorLoops loops{.result = std::vector<int>(result.size())};
  std::iota(loops.result.begin(), loops.result.end(), 0);
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    const Shape& shape = shapes[op.inputs[input]];
    std::vector<int>& own = loops.inputs.emplace_back();
    for (const int64_t size : shape) {
      const int axis = result_axis(op, input, static_cast<int>(own.size()),
                                   static_cast<int>(shape.size()), static_cast<int>(result.size()));
      // Weights that several products share can be ordered so that each device has its part of
      // every slice of their result.
      const bool follows =
          axis >= 0 && (result[axis] == size || (cuts_or_joins && axis + 1 == std::ssize(result)));
      // A gradient that is summed over a divided axis is a partial sum on each device.
      const bool sums = op.phase != Phase::Forward &&
                        (op.opcode == Opcode::ReduceSum || op.opcode == Opcode::ReduceDot);
      const auto summed = static_cast<int>(result.size() + own.size());
      own.push_back(follows ? axis : (sums ? summed : kIndivisible));
    }
  }
  return loops;
}

}  // namespace tpusim
