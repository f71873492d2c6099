#include <algorithm>

#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

/// The tensors by name. A branch or a loop's body also sees the names of the enclosing scopes.
struct Scope {
  const Scope* outer = nullptr;
  std::map<std::string, TensorId> tensors;

  [[nodiscard]] TensorId find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->tensors.find(name); found != scope->tensors.end()) {
        return found->second;
      }
    }
    refuse("{} is not an input, an initializer or a modelled result of an earlier node",
           quote(name));
  }
};

constexpr int kMaxNesting = 32;
constexpr int64_t kMaxNodes = 500'000;
constexpr int64_t kMaxIterations = 16'384;
constexpr int64_t kMaxLongValues = int64_t{1} << 23;

const Body& body_of(const NodeContext& context, std::string_view name) {
  const Attribute* attribute = context.attribute(name);
  if (attribute == nullptr || !attribute->body) {
    refuse("the attribute '{}' must be given, as a graph", name);
  }
  return *attribute->body;
}

bool holds(const NodeContext& context, TensorId condition) {
  const Values* value = context.known(condition);
  if (value == nullptr || value->size() != 1) {
    refuse("the condition depends on data; only a condition on shapes and constants is modelled");
  }
  return value->front() != 0;
}

Scope enter(const Body& body, const Ids& arguments, const Scope* outer) {
  Scope scope{outer};
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    scope.tensors[body.inputs[i].name] = i < arguments.size() ? arguments[i] : kAbsent;
  }
  return scope;
}

/// Returns the node with its attribute references replaced by the attributes of `call`, the call of
/// its function.
Node with_arguments(Node node, const Node& call) {
  std::erase_if(node.attributes, [&](const auto& entry) {
    return !entry.second.reference.empty() && !call.attributes.contains(entry.second.reference);
  });
  for (auto& [key, attribute] : node.attributes) {
    if (!attribute.reference.empty()) {
      attribute = call.attributes.at(attribute.reference);
    }
  }
  return node;
}

class Lowering {
 public:
  Lowering(const Model& model, Draft& draft) : model_(model), draft_(draft) {}

  Ids body(const Body& body, Scope scope, const NodeContext* call, int depth) {
    require(depth <= kMaxNesting,
            "functions, branches and loops nest more than {} deep; none may call itself",
            kMaxNesting);
    count_nodes(1 + body.initializers.size() + body.nodes.size());
    for (const StoredTensor& stored : body.initializers) {
      const auto [entry, is_new] = stored_.try_emplace(&stored);
      if (is_new) {
        entry->second = located([&] { return "initializer " + quote(stored.name); },
                                [&] { return draft_.add(stored, true); });
        take_declared_role(draft_.builder.tensor(entry->second));
      }
      scope.tensors[stored.name] = entry->second;
    }
    for (const Node* node : live_nodes(body)) {
      located(
          [&] {
            return fmt::format("node {} ({})",
                               quote(node->name.empty() ? node->outputs[0] : node->name),
                               node->type);
          },
          [&] {
            step(call == nullptr ? *node : with_arguments(*node, call->node), scope, call, depth);
          });
    }
    Ids outputs;
    for (const std::string& name : body.outputs) {
      outputs.push_back(scope.find(name));
    }
    return outputs;
  }

 private:
  void take_declared_role(Tensor& stored) const {
    const auto is_among = [&](std::string_view key) {
      return model_.declared.of(key).contains(stored.name);
    };
    if (model_.declared.has("parameters")) {
      stored.kind = is_among("parameters") ? TensorKind::Parameter : TensorKind::Constant;
      stored.is_frozen = is_among("frozen");
      stored.has_sparse_gradient = is_among("sparse");
    }
  }

  void count_nodes(size_t more) {
    nodes_ += static_cast<int64_t>(more);
    require(nodes_ <= kMaxNodes, "the model has more than {} nodes", kMaxNodes);
  }

  /// Unrolls a Loop. The body takes the iteration's number, the condition and the carried values.
  /// It returns the condition, the carried values, and then the values that are stacked over all
  /// iterations.
  Ids unroll(NodeContext& context, const Scope& scope, const NodeContext* call, int depth) {
    const Body& loop_body = body_of(context, "body");
    const size_t carried = std::max<size_t>(context.inputs.size(), 2) - 2;
    require(loop_body.inputs.size() == carried + 2 && loop_body.outputs.size() > carried,
            "its body must take and give the condition and {} carried values", carried);
    const int64_t most = context.has(0) ? to_integer(context.scalar(0)) : INT64_MAX;
    Ids state = context.inputs;
    state.resize(carried + 2);
    state[1] = context.has(1) ? context.in(1) : context.constant({}, DataType::Bool, Values{1});
    std::vector<Ids> stacks(loop_body.outputs.size() - carried - 1);
    for (int64_t i = 0; i < most && (!context.has(1) || holds(context, state[1])); ++i) {
      require(i < kMaxIterations, "a loop is unrolled, and may run at most {} times",
              kMaxIterations);
      state[0] = context.constant({}, DataType::Int32, Values{static_cast<double>(i)});
      std::ranges::copy(iteration(loop_body, state, scope, call, depth, stacks), state.begin() + 1);
    }
    Ids outputs(state.begin() + 2, state.end());
    for (const Ids& stack : stacks) {
      outputs.push_back(stack.empty() ? context.constant({0}, DataType::Float32)
                                      : context.stack(stack, 0));
    }
    return outputs;
  }

  /// Unrolls a Scan. The body takes the carried values and a slice of each scanned input. It
  /// returns the carried values, and then the values that are stacked.
  Ids scan(NodeContext& context, const Scope& scope, const NodeContext* call, int depth) {
    const Body& loop_body = body_of(context, "body");
    const int64_t carried = std::ssize(context.inputs) - context.integer("num_scan_inputs");
    require(carried >= 0 && carried < std::ssize(context.inputs) &&
                loop_body.inputs.size() == context.inputs.size() &&
                std::ssize(loop_body.outputs) >= carried,
            "its body must take each of its inputs, and give those that are carried");
    Integers in_axes = context.list("scan_input_axes");
    in_axes.resize(context.inputs.size());
    const int64_t steps =
        context.in_shape(carried)[resolve_axis(in_axes[0], context.in_shape(carried))];
    require(steps > 0 && steps <= kMaxIterations, "a scan is unrolled, and must run 1 to {} times",
            kMaxIterations);
    Ids state = context.inputs;
    std::vector<Ids> stacks(loop_body.outputs.size() - carried);
    for (int64_t i = 0; i < steps; ++i) {
      for (size_t input = carried; input < state.size(); ++input) {
        const TensorId index =
            context.constant({}, DataType::Int32, Values{static_cast<double>(i)});
        state[input] = context.apply("Gather", {context.in(input), index},
                                     {{"axis", static_cast<double>(in_axes[input - carried])}})[0];
      }
      const Ids results = iteration(loop_body, state, scope, call, depth, stacks);
      std::ranges::copy(results, state.begin());
    }
    Integers out_axes = context.list("scan_output_axes");
    out_axes.resize(stacks.size());
    state.resize(carried);
    for (size_t k = 0; k < stacks.size(); ++k) {
      state.push_back(context.stack(stacks[k], out_axes[k]));
    }
    return state;
  }

  /// Lowers one iteration. Appends the body's trailing results to `stacks`, and returns the other
  /// results.
  Ids iteration(const Body& loop_body, const Ids& arguments, const Scope& scope,
                const NodeContext* call, int depth, std::vector<Ids>& stacks) {
    Ids results = body(loop_body, enter(loop_body, arguments, &scope), call, depth + 1);
    require(std::ranges::count(results, kAbsent) == 0, "an output of its body has no value");
    for (auto stack = stacks.rbegin(); stack != stacks.rend(); ++stack) {
      stack->push_back(results.back());
      results.pop_back();
    }
    return results;
  }

  /// TorchScript names nodes after their modules. Dynamo only numbers its nodes, so the name is
  /// taken from a node's weights.
  std::string layer_name(const NodeContext& context) {
    std::string_view name = context.node.name;
    if (name.starts_with('/')) {
      return std::string(name.substr(1));
    }
    constexpr std::string_view kNumbered = "node_";
    constexpr std::string_view kWeight = ".weight";
    if (!name.empty() && !name.starts_with(kNumbered)) {
      return context.node.name;
    }
    for (const std::string& input : context.node.inputs) {
      if (input.ends_with(kWeight) && context.node.type != "Gather") {
        return input.substr(0, input.size() - kWeight.size());
      }
    }
    return name.empty() ? context.node.outputs[0] : std::string(name.substr(kNumbered.size()));
  }

  void step(const Node& node, Scope& scope, const NodeContext* call, int depth) {
    NodeContext context{draft_, node};
    for (const std::string& name : node.inputs) {
      context.inputs.push_back(name.empty() ? kAbsent : scope.find(name));
    }
    context.layer = (call == nullptr ? "" : call->layer + "/") + layer_name(context);
    Ids outputs;
    if (const Rule* rule = find_rule(node.type)) {
      context.opcode = rule->opcode;
      outputs = rule->lower(context);
    } else if (node.type == "If") {
      const Body& branch =
          body_of(context, holds(context, context.in(0)) ? "then_branch" : "else_branch");
      outputs = body(branch, {&scope}, call, depth + 1);
    } else if (node.type == "Loop") {
      outputs = unroll(context, scope, call, depth);
    } else if (node.type == "Scan") {
      outputs = scan(context, scope, call, depth);
    } else {
      const Body& function = model_.functions.at(node.type);
      Node whole = node;
      whole.attributes.insert(function.defaults.begin(), function.defaults.end());
      const NodeContext caller{draft_, whole, context.layer};
      outputs = body(function, enter(function, context.inputs, nullptr), &caller, depth + 1);
    }
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
      scope.tensors[node.outputs[i]] = outputs[i];
    }
  }

  const Model& model_;
  Draft& draft_;
  /// Each initializer is added once, so that the iterations of a loop share their weights.
  std::map<const StoredTensor*, TensorId> stored_;
  int64_t nodes_ = 0;
};

Lowered lower_into(Draft& draft, const Model& model, const BoundInputs& inputs) {
  Scope scope;
  for (const Tensor& input : inputs.tensors) {
    const TensorId id = scope.tensors[input.name] = draft.add(input);
    draft.builder.tensor(id).is_cache = model.declared.of("cache").contains(input.name);
  }
  const Ids results = Lowering(model, draft).body(model.main, scope, nullptr, 0);
  for (size_t at = 0; at < results.size(); ++at) {
    if (results[at] != kAbsent && model.declared.of("cache").contains(model.main.outputs[at])) {
      draft.builder.tensor(results[at]).is_cache = true;
    }
  }
  const bool computes = draft.builder.has_operators();
  for (const TensorId id : results) {
    require(id != kAbsent, "an output of the model has no value");
    for (TensorId output : draft.sequences.contains(id) ? draft.sequences[id] : Ids{id}) {
      // A model that only passes its inputs through still has to copy them.
      if (const Tensor given = draft.builder.tensor(output);
          !computes && given.kind == TensorKind::Input) {
        output = draft.builder.add({given.name + "/copy", Opcode::Copy, MovementAttrs{}, {output}},
                                   given.shape);
      }
      draft.builder.tensor(output).is_output = true;
    }
  }
  for (const std::string& warning : draft.warnings) {
    draft.builder.warn(warning);
  }
  return {draft.builder.finish(), std::move(draft.hints)};
}

}  // namespace

Lowered lower(const Model& model, const BoundInputs& inputs) {
  check_modelled(model);
  Draft draft{GraphBuilder({}, inputs.batch), model.opset};
  try {
    return lower_into(draft, model, inputs);
  } catch (const InputError&) {
    if (!draft.lacks_long_values) {
      throw;
    }
  }
  // Shapes seldom depend on a long vector, such as a range, so long vectors are evaluated only in
  // this second attempt.
  Draft again{.builder = GraphBuilder({}, inputs.batch),
              .opset = model.opset,
              .long_values_left = kMaxLongValues};
  return lower_into(again, model, inputs);
}

}  // namespace tpusim::onnx
