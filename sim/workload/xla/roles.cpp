// A program does not say which of its arguments are weights, nor where its backward pass begins, so
// both are inferred from how the program uses its arguments.
#include "sim/workload/xla/roles.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <set>

namespace tpusim::xla {
namespace {

/// The arguments, and the arrays whose values the text gives. An `iota` is a constant too, but
/// holds no data.
std::vector<TensorId> find_sources(const Graph& graph, const std::vector<Argument>& arguments) {
  std::vector<TensorId> sources;
  std::ranges::transform(arguments, std::back_inserter(sources), &Argument::tensor);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).kind == TensorKind::Constant && graph.tensor(id).name == "constant") {
      sources.push_back(id);
    }
  }
  return sources;
}

class Roles {
 public:
  Roles(Emitted& program, const Usage& usage, const std::vector<Argument>& arguments)
      : graph_(program.graph),
        levels_(program.levels),
        usage_(usage),
        arguments_(arguments),
        users_(graph_) {}

  /// Gives each donated argument's memory to the first result of the same size and type, as XLA
  /// does.
  void donate(const std::vector<TensorId>& results) {
    std::multimap<std::pair<int64_t, DataType>, TensorId> free;
    for (const auto& [id, is_donated, is_declared] : arguments_) {
      if (is_donated && std::ranges::count(results, id) == 0) {
        free.insert({{elements(id), graph_.tensor(id).type}, id});
      }
    }
    for (TensorId id : results) {
      const std::pair size(elements(id), graph_.tensor(id).type);
      for (const Operator* op = producer(id);
           op != nullptr && producer(op->inputs[0]) != nullptr &&
           graph_.tensor(op->inputs[0]).type == size.second &&
           (op->opcode == Opcode::Transpose || op->opcode == Opcode::Reshape);
           op = producer(id)) {
        id = op->inputs[0];
      }
      if (const auto found = free.lower_bound(size);
          found != free.end() && found->first == size && producer(id) != nullptr) {
        graph_.tensor(id).replaces = found->second;
        free.erase(found);
      }
    }
  }

  /// For each tensor, whether it leads to a result of a weight matrix's size through no product and
  /// no reduction.
  [[nodiscard]] std::vector<bool> find_updates(const std::vector<TensorId>& results) const {
    std::set<int64_t> sizes;
    for (const auto& [id, use] : usage_.sources()) {
      if (is_weight(id) && (use.is_operand || use.is_table) && graph_.tensor(id).shape.size() > 1) {
        sizes.insert(elements(id));
      }
    }
    std::vector<bool> is_update(graph_.tensors.size());
    for (const TensorId id : results) {
      is_update[id] = sizes.contains(elements(id));
    }
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      if (is_update[op->result()] && !op->runs_on_arrays() && op->kind() != OpKind::Reduction) {
        std::ranges::for_each(op->inputs, [&](TensorId id) { is_update[id] = true; });
      }
    }
    return is_update;
  }

  /// The level of the first product that is a weight's gradient, if any is. Neither of its operands
  /// is a weight, and it either leads to an update, or sums over the examples and has a weight's
  /// axes.
  [[nodiscard]] std::optional<int> first_gradient_level(const std::vector<bool>& is_update) const {
    std::set<std::vector<AxisClass>> weight_axes;
    for (const auto& [id, use] : usage_.sources()) {
      // Power iteration computes what looks like a vector's gradient, but adds nothing to it.
      const bool may_be_trained = graph_.tensor(id).shape.size() > 1 || is_added_to(id);
      if (is_weight(id) && use.is_operand && usage_.has_gradient(id) && may_be_trained) {
        weight_axes.insert(usage_.axes().of(id));
      }
    }
    for (const Operator& op : graph_.operators) {
      const TensorId result = op.result();
      if (op.runs_on_arrays() && levels_[result] > 1 &&
          std::ranges::none_of(op.inputs,
                               [&](TensorId id) { return is_weight(usage_.origin(id)); }) &&
          (is_update[result] ||
           (usage_.sums_examples(op) && weight_axes.contains(usage_.axes().of(result))))) {
        return levels_[result];
      }
    }
    return std::nullopt;
  }

  /// The position of the first scatter that is a table's gradient, if any is. A model that has only
  /// tables, such as a matrix factorization, has no other gradients.
  [[nodiscard]] std::optional<size_t> first_table_gradient(
      const std::vector<bool>& is_update) const {
    for (size_t at = 0; at < graph_.operators.size(); ++at) {
      const Operator& op = graph_.operators[at];
      if (op.kind() == OpKind::Scatter && is_update[op.result()]) {
        return at;
      }
    }
    return std::nullopt;
  }

  /// The position after the last heavy operator whose level is below `level`.
  [[nodiscard]] size_t end_of_levels_below(int level) const {
    const std::vector<Operator>& all = graph_.operators;
    const auto last = std::find_if(all.rbegin(), all.rend(), [&](const Operator& op) {
      return is_heavy(op) && levels_[op.result()] < level;
    });
    return static_cast<size_t>(all.rend() - last);
  }

  /// The backward pass runs from the position `backward` to the last heavy operator.
  void set_phases(size_t backward) {
    const size_t update = end_of_levels_below(std::numeric_limits<int>::max());
    for (size_t at = backward; at < graph_.operators.size(); ++at) {
      graph_.operators[at].phase = at < update ? Phase::Backward : Phase::Update;
    }
  }

  /// The optimizer's state is what leads to no layer or look-up of the model. The products of an
  /// optimizer such as Muon are not the model's, since they have no axis of the examples.
  void find_optimizer_state() {
    std::set<AxisClass> input_axes;
    for (const auto& [id, is_donated, is_declared] : arguments_) {
      for (const AxisClass axis : usage_.axes().of(id)) {
        if (graph_.tensor(id).kind == TensorKind::Input && !usage_.is_feature(axis) &&
            usage_.of(id).enters_first_layer && usage_.share(axis) > 0) {
          input_axes.insert(axis);
        }
      }
    }
    const auto reads_examples = [&](const Operator& op) {
      return input_axes.empty() ||
             std::ranges::any_of(usage_.axes().of(op.inputs[0]),
                                 [&](AxisClass axis) { return input_axes.contains(axis); });
    };
    const std::vector<bool> leads_to_model = leads_to(graph_, [&](const Operator& op) {
      return (op.runs_on_arrays() && reads_examples(op)) || op.kind() == OpKind::Gather;
    });
    for (const auto& [id, is_donated, is_declared] : arguments_) {
      if (is_weight(id) && !is_declared && !leads_to_model[id] && !usage_.of(id).is_operand) {
        graph_.tensor(id).kind = TensorKind::OptimizerState;
      }
    }
  }

 private:
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }
  [[nodiscard]] const Operator* producer(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return index ? &graph_.operators[*index] : nullptr;
  }
  [[nodiscard]] bool is_added_to(TensorId id) const {
    return std::ranges::any_of(users_.of(id), [&](size_t index) {
      const Opcode opcode = graph_.operators[index].opcode;
      return opcode == Opcode::Add || opcode == Opcode::Sub;
    });
  }
  [[nodiscard]] bool is_weight(TensorId id) const {
    return id >= 0 && graph_.tensor(id).kind == TensorKind::Parameter;
  }

  Graph& graph_;
  const std::vector<int>& levels_;
  const Usage& usage_;
  const std::vector<Argument>& arguments_;
  Users users_;
};

}  // namespace

void assign_roles(Emitted& program, const std::vector<Argument>& arguments,
                  const std::vector<TensorId>& results, const WorkloadOptions& options) {
  const Usage usage(program.graph, find_sources(program.graph, arguments), results);
  find_examples(program.graph, usage, arguments, options.inputs);
  // Attention has no weights, so an argument that a kernel of it reads directly is data.
  for (const Operator& op : program.graph.operators) {
    for (const TensorId id : op.kind() == OpKind::Attention ? op.inputs : std::vector<TensorId>()) {
      if (const TensorId source = usage.origin(id);
          source >= 0 && program.graph.tensor(source).kind == TensorKind::Parameter) {
        Tensor& data = program.graph.tensor(source);
        data.kind = TensorKind::Input;
        // JAX's kernels take [examples, heads, tokens, features].
        if (program.graph.example_inputs.empty() && data.shape.size() == 4) {
          program.graph.batch = data.shape[0];
          program.graph.example_inputs.push_back(data.name);
        }
      }
    }
  }
  Roles roles(program, usage, arguments);
  roles.donate(results);
  const std::vector<bool> is_update = roles.find_updates(results);
  const std::optional<int> level = roles.first_gradient_level(is_update);
  const std::optional<size_t> backward =
      level ? roles.end_of_levels_below(mark_recomputation(program, usage, *level))
            : roles.first_table_gradient(is_update);
  if (backward) {
    roles.set_phases(*backward);
    roles.find_optimizer_state();
  }
}

}  // namespace tpusim::xla
