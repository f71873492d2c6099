// A step's loss is what lies between its logits and their gradient. Frameworks write a softmax
// cross-entropy there in many ways, but each exponentiates the logits and reduces them by rows.
#include <algorithm>
#include <set>

#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/shapes.h"

namespace tpusim {
namespace {

class LossRecogniser {
 public:
  explicit LossRecogniser(Graph& graph) : graph_(graph), users_(graph), rewrite_(graph) {}

  void run() {
    for (const Operator& op : graph_.operators) {
      const bool may_begin = op.opcode == Opcode::ReduceMax || op.opcode == Opcode::LogSoftmax ||
                             op.opcode == Opcode::Softmax;
      if (may_begin && op.axes().size() == 1 && !op.is_gradient && !is_taken(op)) {
        try_loss(op);
      }
    }
    rewrite_.apply();
  }

 private:
  static constexpr size_t kMostOperators = 96;

  [[nodiscard]] const Shape& shape(TensorId id) const { return graph_.tensor(id).shape; }
  [[nodiscard]] bool is_taken(const Operator& op) const { return taken_.contains(op.inputs[0]); }

  /// Adds the operators that depend on the logits to `ops`, as far as the operator that gives their
  /// gradient, which it returns. That is the first result of their shape that leads straight into a
  /// product of the backward pass.
  std::optional<size_t> find_gradient(TensorId logits, std::set<size_t>& ops) const {
    std::set<size_t> open(users_.of(logits).begin(), users_.of(logits).end());
    while (!open.empty() && ops.size() < kMostOperators) {
      const size_t index = open.extract(open.begin()).value();
      const Operator& op = graph_.operators[index];
      if (op.runs_on_arrays() || op.kind() == OpKind::Collective) {
        if (shape(op.result()).empty()) {
          continue;
        }
        return std::nullopt;
      }
      ops.insert(index);
      if (shape(op.result()) == shape(logits) && op.kind() != OpKind::Movement &&
          meets_weights(op.result())) {
        return index;
      }
      open.insert(users_.of(op.result()).begin(), users_.of(op.result()).end());
    }
    return std::nullopt;
  }

  /// Whether a product of the backward pass reads the tensor, or a rearranged copy of it.
  [[nodiscard]] bool meets_weights(TensorId id, int depth = 0) const {
    return std::ranges::any_of(users_.of(id), [&](size_t index) {
      const Operator& op = graph_.operators[index];
      return op.runs_on_arrays() ? op.phase == Phase::Backward && !op.is_recomputed
                                 : op.kind() == OpKind::Movement && depth < 3 &&
                                       meets_weights(op.result(), depth + 1);
    });
  }

  /// The logits, followed by the step's inputs that their gradient also depends on. It is empty if
  /// the gradient depends on any other work of the model.
  [[nodiscard]] std::vector<TensorId> find_operands(TensorId logits, TensorId gradient) const {
    std::vector<TensorId> operands{logits};
    std::set<TensorId> seen{logits};
    for (std::vector<TensorId> open{gradient}; !open.empty();) {
      const TensorId id = open.back();
      open.pop_back();
      const std::optional<size_t> index = users_.producer(id);
      if (!seen.insert(id).second) {
        continue;
      }
      if (seen.size() > 2 * kMostOperators ||
          (index && graph_.operators[*index].runs_on_arrays())) {
        return {};
      }
      if (index) {
        std::ranges::copy(graph_.operators[*index].inputs, std::back_inserter(open));
      } else if (graph_.tensor(id).kind == TensorKind::Input) {
        operands.push_back(id);
      }
    }
    return operands;
  }

  void try_loss(const Operator& first) {
    const TensorId logits = first.inputs[0];
    std::set<size_t> ops;
    const std::optional<size_t> last = find_gradient(logits, ops);
    const auto exponentiates = [&](size_t index) {
      const Opcode opcode = graph_.operators[index].opcode;
      return opcode == Opcode::Exp || opcode == Opcode::Softmax || opcode == Opcode::LogSoftmax;
    };
    if (!last || std::ranges::none_of(ops, exponentiates)) {
      return;
    }
    const TensorId gradient = graph_.operators[*last].result();
    std::vector<TensorId> operands = find_operands(logits, gradient);
    if (operands.size() < 2) {
      return;
    }
    taken_.insert(logits);
    const std::vector<int> axes(first.axes().begin(), first.axes().end());
    Operator& loss = rewrite_.replace(*last, Opcode::CrossEntropy, NormalizationAttrs{axes},
                                      std::move(operands));
    loss.phase = first.phase;
    loss.is_gradient = false;
    loss.name = "loss";

    // The one operator also gives each row's loss, which the step may return. A slice of the
    // gradient stands for it.
    const Shape rows = reduction_shape(shape(logits), axes, /*keep_axes=*/true);
    const TensorId losses =
        rewrite_.add({"loss/rows", Opcode::Slice, MovementAttrs{axes}, {gradient}, {}, first.phase},
                     rows, graph_.tensor(gradient).type);
    for (const size_t index : ops) {
      const Operator& op = graph_.operators[index];
      if (shape(op.inputs[0]) != shape(logits) || op.opcode == Opcode::Argmax ||
          !is_floating(graph_.tensor(op.result()).type)) {
        continue;
      }
      if (element_count(shape(op.result())) == element_count(rows)) {
        rewrite_.replace(index, Opcode::Reshape, MovementAttrs{}, {losses});
      } else if (op.kind() == OpKind::Reduction && op.axes().size() == rows.size()) {
        rewrite_.replace(index, op.opcode, op.attributes, {losses});
      }
    }
  }

  Graph& graph_;
  Users users_;
  Rewrite rewrite_;
  std::set<TensorId> taken_;
};

}  // namespace

void recognise_loss(Graph& graph) {
  if (graph.is_training_step()) {
    LossRecogniser(graph).run();
  }
}

}  // namespace tpusim
