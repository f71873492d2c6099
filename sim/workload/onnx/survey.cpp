#include "sim/workload/onnx/passes.h"

#include <algorithm>

#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

/// Returns the live nodes in order, and adds the names that they read to `needed`.
std::vector<const Node*> find_live(const Body& body, std::set<std::string>& needed) {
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
          find_live(*attribute.body, needed);
        }
      }
    }
  }
  std::ranges::reverse(live);
  return live;
}

void find_unmodelled(const Model& model, const Body& body, std::set<std::string>& seen,
                     std::vector<std::string>& unmodelled) {
  for (const Node* node : live_nodes(body)) {
    if (seen.insert(node->type).second && node->type != "If" && node->type != "Loop" &&
        node->type != "Scan" && find_rule(node->type) == nullptr) {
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

}  // namespace

std::vector<const Node*> live_nodes(const Body& body) {
  std::set<std::string> needed;
  return find_live(body, needed);
}

void check_modelled(const Model& model) {
  std::set<std::string> seen;
  std::vector<std::string> unmodelled;
  find_unmodelled(model, model.main, seen, unmodelled);
  std::ranges::sort(unmodelled);
  require(unmodelled.empty(), "these operators are not modelled: {}; export the model without them",
          fmt::join(unmodelled, ", "));
}

}  // namespace tpusim::onnx
