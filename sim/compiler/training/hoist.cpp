// Updates weights during the backward pass, as a scheduler does that keeps the peak of memory low.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "sim/compiler/training/training.h"

namespace tpusim {
namespace {

bool is_exchange(const Operator& op) {
  const auto* collective = std::get_if<CollectiveAttrs>(&op.attributes);
  return collective != nullptr && collective->of_gradients;
}

/// The recipes of transformers scale all gradients by their joint norm before any is applied.
bool clips_gradients(const Graph& graph) {
  return std::ranges::any_of(graph.operators, [&](const Operator& op) {
    return op.kind() == OpKind::Attention || graph.tensor(op.result()).is_scores;
  });
}

/// For each gradient, the last of the first `count` operators that makes it or reads its weight.
/// A cast or a view of a weight counts as the weight, since fusion may move it into its readers.
std::map<TensorId, size_t> find_last_uses(const Graph& graph, const std::vector<Learned>& learned,
                                          size_t count) {
  std::map<TensorId, size_t> last_use;
  std::map<TensorId, TensorId> gradient_of;
  for (const Learned& one : learned) {
    gradient_of[one.weight] = one.gradient;
    last_use[one.gradient] = 0;
  }
  for (size_t at = 0; at < count; ++at) {
    const Operator& op = graph.operators[at];
    for (const TensorId input : op.inputs) {
      if (const auto weight = gradient_of.find(input); weight != gradient_of.end()) {
        last_use[weight->second] = at;
        if (op.inputs.size() == 1) {
          gradient_of[op.result()] = weight->second;
        }
      }
    }
    for (const auto* tensors : {&op.inputs, &op.results}) {
      for (const TensorId id : *tensors) {
        if (const auto gradient = last_use.find(id); gradient != last_use.end()) {
          gradient->second = at;
        }
      }
    }
  }
  return last_use;
}

}  // namespace

void hoist_updates(Graph& graph, const std::vector<Learned>& learned, const CompileOptions& options,
                   const Mesh& mesh) {
  const auto is_in_tail = [](const Operator& op) {
    return op.phase == Phase::Update || is_exchange(op);
  };
  const auto tail = std::ranges::find_if(graph.operators, is_in_tail);
  if (learned.empty() || options.accumulate.value_or(1) > 1 || mesh[MeshAxis::Fsdp] > 1 ||
      options.precision == Precision::MixedFloat16 || clips_gradients(graph) ||
      !std::all_of(tail, graph.operators.end(), is_in_tail)) {
    return;
  }
  const auto first = static_cast<size_t>(tail - graph.operators.begin());
  // For each tensor of the tail, the operator of the backward pass after which it can be made.
  std::map<TensorId, size_t> ready = find_last_uses(graph, learned, first);
  std::vector<size_t> follows(graph.operators.size());
  std::iota(follows.begin(), follows.end(), 0);
  for (size_t at = first; at < follows.size(); ++at) {
    const Operator& op = graph.operators[at];
    std::optional<size_t> latest;
    for (const TensorId input : op.inputs) {
      if (const auto found = ready.find(input); found != ready.end()) {
        latest = std::max(latest.value_or(0), found->second);
      }
    }
    if (latest) {
      follows[at] = *latest;
      for (const TensorId id : is_exchange(op) ? op.inputs : op.results) {
        ready[id] = *latest;
      }
    }
  }
  std::vector<size_t> order(follows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t at) { return follows[at]; });
  std::vector<Operator> unordered = std::exchange(graph.operators, {});
  for (const size_t at : order) {
    graph.operators.push_back(std::move(unordered[at]));
  }
}

}  // namespace tpusim
