#include <algorithm>

#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"
#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

using Scope = std::map<std::string, TensorId>;

constexpr int kMaxNesting = 32;
constexpr int64_t kMaxNodes = 2'000'000;

const Rule* find_rule(std::string_view type) {
  static const auto kRules = [] {
    std::map<std::string_view, Rule> rules;
    for (const auto family :
         {attention_rules, recurrent_rules, constant_rules, elementwise_rules, indexing_rules,
          matmul_rules, movement_rules, reduction_rules, window_rules}) {
      for (const Rule& rule : family()) {
        rules.emplace(rule.type, rule);
      }
    }
    return rules;
  }();
  const auto found = kRules.find(type);
  return found == kRules.end() ? nullptr : &found->second;
}

/// The nodes that the outputs need, in order. Adds what they read from outside to `needed`.
std::vector<const Node*> live_nodes(const Body& body, std::set<std::string>& needed) {
  needed.insert(body.outputs.begin(), body.outputs.end());
  std::vector<const Node*> live;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (std::ranges::any_of(node->outputs, [&](const auto& name) {
          return !name.empty() && needed.contains(name);
        })) {
      live.push_back(&*node);
      needed.insert(node->inputs.begin(), node->inputs.end());
      for (const auto& [key, attribute] : node->attributes) {
        if (attribute.body) {
          live_nodes(*attribute.body, needed);
        }
      }
    }
  }
  std::ranges::reverse(live);
  return live;
}

std::vector<const Node*> live_nodes(const Body& body) {
  std::set<std::string> needed;
  return live_nodes(body, needed);
}

void find_unmodelled(const Model& model, const Body& body, std::set<std::string>& seen,
                     std::vector<std::string>& unmodelled) {
  for (const Node* node : live_nodes(body)) {
    if (seen.insert(node->type).second && node->type != "If" && find_rule(node->type) == nullptr) {
      if (const auto function = model.functions.find(node->type);
          function != model.functions.end()) {
        find_unmodelled(model, function->second, seen, unmodelled);
      } else {
        unmodelled.push_back(quote(node->type));
      }
    }
    for (const auto& [key, attribute] : node->attributes) {
      if (attribute.body) {
        find_unmodelled(model, *attribute.body, seen, unmodelled);
      }
    }
  }
}

TensorId find_tensor(const Scope& scope, const std::string& name) {
  const auto found = scope.find(name);
  if (found == scope.end()) {
    refuse("{} is not an input, an initializer or a modelled result of an earlier node",
           quote(name));
  }
  return found->second;
}

/// The node, with the attributes that it takes from the call of its function.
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

  Ids body(const Body& body, Scope scope, const Site* call, int depth) {
    require(depth < kMaxNesting,
            "functions and branches nest more than {} deep; none may call itself", kMaxNesting);
    for (const StoredTensor& stored : body.initializers) {
      scope[stored.name] = located([&] { return "initializer " + quote(stored.name); },
                                   [&] { return draft_.add(stored, true); });
    }
    for (const Node* node : live_nodes(body)) {
      require(++nodes_ < kMaxNodes, "the model has more than {} nodes", kMaxNodes);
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
      outputs.push_back(find_tensor(scope, name));
    }
    return outputs;
  }

 private:
  /// TorchScript names nodes for their modules. Dynamo only numbers them, but names the weights.
  std::string layer_name(const Site& site) {
    std::string_view name = site.node.name;
    if (name.starts_with('/')) {
      return std::string(name.substr(1));
    }
    constexpr std::string_view kNumbered = "node_";
    constexpr std::string_view kWeight = ".weight";
    if (!name.empty() && !name.starts_with(kNumbered)) {
      return site.node.name;
    }
    for (const std::string& input : site.node.inputs) {
      if (input.ends_with(kWeight) && site.node.type != "Gather") {
        return input.substr(0, input.size() - kWeight.size());
      }
    }
    return name.empty() ? site.node.outputs[0] : std::string(name.substr(kNumbered.size()));
  }

  void step(const Node& node, Scope& scope, const Site* call, int depth) {
    Site site{draft_, node};
    for (const std::string& name : node.inputs) {
      site.inputs.push_back(name.empty() ? kAbsent : find_tensor(scope, name));
    }
    site.layer = (call == nullptr ? "" : call->layer + "/") + layer_name(site);
    Ids outputs;
    if (const Rule* rule = find_rule(node.type)) {
      site.function = rule->function;
      outputs = rule->lower(site);
    } else if (node.type == "If") {
      require(
          site.known(site.in(0)) != nullptr,
          "the condition depends on data; only a condition on shapes and constants is modelled");
      const Attribute* branch = site.attribute(site.scalar(0) != 0 ? "then_branch" : "else_branch");
      if (branch == nullptr || !branch->body) {
        refuse("it needs a then_branch and an else_branch");
      }
      outputs = body(*branch->body, scope, call, depth + 1);
    } else {
      const Body& function = model_.functions.at(node.type);
      Scope arguments;
      for (size_t i = 0; i < function.inputs.size(); ++i) {
        arguments[function.inputs[i].name] = site.has(i) ? site.in(i) : kAbsent;
      }
      outputs = body(function, arguments, &site, depth + 1);
    }
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
      scope[node.outputs[i]] = outputs[i];
    }
  }

  const Model& model_;
  Draft& draft_;
  int64_t nodes_ = 0;
};

}  // namespace

Graph lower(const Model& model, const BoundInputs& inputs) {
  std::set<std::string> seen;
  std::vector<std::string> unmodelled;
  find_unmodelled(model, model.main, seen, unmodelled);
  std::ranges::sort(unmodelled);
  require(unmodelled.empty(), "these operators are not modelled: {}; export the model without them",
          fmt::join(unmodelled, ", "));
  Draft draft{GraphBuilder({}, inputs.batch), model.opset};
  Scope scope;
  for (const Tensor& input : inputs.tensors) {
    scope[input.name] = draft.add(input);
  }
  for (const TensorId id : Lowering(model, draft).body(model.main, scope, nullptr, 0)) {
    require(id != kAbsent, "an output of the model has no value");
    draft.builder.tensor(id).is_output = true;
  }
  return draft.builder.finish();
}

}  // namespace tpusim::onnx
