#include "sim/workload/xla/usage.h"

#include <algorithm>

namespace tpusim::xla {
namespace {

bool is_batched_matmul(const Graph& graph, const Operator& op) {
  const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
  return labels != nullptr && std::ranges::any_of(labels->out, [&](char letter) {
           const size_t axis = labels->lhs.find(letter);
           return axis != std::string::npos && labels->rhs.find(letter) != std::string::npos &&
                  graph.tensor(op.inputs[0]).shape[axis] > 1;
         });
}

}  // namespace

Usage::Usage(const Graph& graph, const std::vector<TensorId>& sources,
             const std::vector<TensorId>& results)
    : graph_(graph),
      users_(graph),
      axes_(graph, sources),
      origins_(graph.tensors.size(), -1),
      has_data_(graph.tensors.size()),
      follows_layer_(graph.tensors.size()),
      is_visited_(graph.tensors.size()) {
  for (const TensorId id : sources) {
    const Tensor& tensor = graph.tensor(id);
    uses_[id] = {};
    origins_[id] = id;
    has_data_[id] = !is_index_type(tensor.type) && tensor.type != DataType::Bool &&
                    tensor.shape.size() > (tensor.kind == TensorKind::Constant ? 1 : 0);
  }
  for (const Operator& op : graph.operators) {
    follow(op);
    if (op.kind() == OpKind::Gather) {
      read_lookup(op);
    } else if (is_layer(op)) {
      read_layer(op);
    }
  }
  for (auto& [id, use] : uses_) {
    const Tensor& tensor = graph.tensor(id);
    // The reader folds arithmetic on a single integer away, so a lone token has no reader.
    use.is_index |= has_scalar_lookup_ && is_index_type(tensor.type) && !tensor.shape.empty() &&
                    element_count(tensor.shape) == 1;
  }
  // Weights may themselves come from a product, as when a low-rank adapter is merged into them.
  for (const auto& [source, other] : meets_product_) {
    uses_[source].enters_first_layer = has_only_features(other) &&
                                       !graph.tensor(source).shape.empty() &&
                                       !is_feature(axes_.of(source, 0));
  }
  std::set<std::vector<AxisClass>> returned;
  for (const TensorId id : results) {
    returned.insert(axes_.of(id));
    result_shapes_.insert(graph.tensor(id).shape);
  }
  for (const Operator& op : graph.operators) {
    if (sums_examples(op) && returned.contains(axes_.of(op.result())) &&
        element_count(graph.tensor(op.result()).shape) > 1) {
      gradients_.insert(axes_.of(op.result()));
    }
  }
}

double Usage::share(AxisClass axis) const {
  const auto found = layers_with_.find(axis);
  return found == layers_with_.end() || is_feature(axis)
             ? 0
             : static_cast<double>(found->second) / static_cast<double>(layers_);
}

bool Usage::has_only_features(TensorId id) const {
  return std::ranges::count_if(graph_.tensor(id).shape, [](int64_t size) { return size > 1; }) >
             1 &&
         std::ranges::all_of(axes_.of(id), [&](AxisClass axis) { return is_feature(axis); });
}

bool Usage::sums_examples(const Operator& op) const {
  return is_layer(op) && std::ranges::any_of(axes_.summed_by(op),
                                             [&](AxisClass axis) { return !is_feature(axis); });
}

bool Usage::is_layer(const Operator& op) const {
  return op.runs_on_arrays() && has_data_[op.inputs[0]] && has_data_[op.inputs[1]];
}

void Usage::follow(const Operator& op) {
  const auto elements = [&](TensorId id) { return element_count(graph_.tensor(id).shape); };
  const TensorId result = op.result();
  has_data_[result] = std::ranges::any_of(op.inputs, [&](TensorId id) { return has_data_[id]; });
  follows_layer_[result] = is_layer(op) || std::ranges::any_of(op.inputs, [&](TensorId id) {
                             return follows_layer_[id];
                           });
  const TensorId largest = std::ranges::max(
      op.inputs, {}, [&](TensorId id) { return std::pair(elements(id), origins_[id] >= 0); });
  const auto is_other_data = [&](TensorId id) {
    return has_data_[id] && elements(id) == elements(result) && origins_[id] != origins_[largest];
  };
  const bool combines =
      op.kind() == OpKind::Elementwise &&
      (elements(result) > elements(largest) || std::ranges::any_of(op.inputs, is_other_data));
  const bool mixes =
      follows_layer_[result] || op.runs_on_arrays() || op.kind() == OpKind::Gather || combines;
  origins_[result] = mixes ? -1 : origins_[largest];
}

void Usage::read_lookup(const Operator& op) {
  const TensorId table = origins_[op.inputs[0]];
  const TensorId index = origins_[op.inputs[1]];
  // Augmentation gathers from a batch of images too, but a table is a matrix or a stack of them.
  if (table < 0 || !has_data_[table] || graph_.tensor(table).shape.size() < 2 ||
      graph_.tensor(op.inputs[0]).shape.size() > 3) {
    return;
  }
  uses_[table].is_table = true;
  if (index >= 0 && is_index_type(graph_.tensor(index).type)) {
    uses_[index].is_index = true;
  }
  has_scalar_lookup_ |= graph_.tensor(op.inputs[1]).shape.empty();
}

void Usage::read_layer(const Operator& op) {
  ++layers_;
  const bool is_first = !follows_layer_[op.inputs[0]] && !follows_layer_[op.inputs[1]];
  std::set<AxisClass> classes;
  bool reads_new_source = false;
  for (size_t side = 0; side < 2; ++side) {
    const TensorId operand = op.inputs[side];
    const std::vector<AxisClass> own = axes_.of(operand);
    classes.insert(own.begin(), own.end());
    for (const TensorId source : new_sources(operand)) {
      SourceUse& use = uses_[source];
      reads_new_source = true;
      use.enters_first_layer = is_first;
      use.is_on_left = side == 0;
      use.partner = is_first ? origins_[op.inputs[1 - side]] : -1;
      if (!is_first) {
        meets_product_[source] = op.inputs[1 - side];
      }
    }
    if (const TensorId source = origins_[operand]; source >= 0 && !uses_[source].is_operand) {
      SourceUse& use = uses_[source];
      use.is_operand = true;
      use.is_shared_operand = !is_batched_matmul(graph_, op);
      use.is_filter = side == 1 && op.kind() == OpKind::Convolution &&
                      op.as<ConvolutionAttrs>().form != ConvolutionForm::FilterGradient;
    }
  }
  for (const AxisClass axis : classes) {
    ++layers_with_[axis];
  }
  // A product of labels and predictions, which gives a scalar loss, sums over the examples.
  if (reads_new_source && element_count(graph_.tensor(op.result()).shape) > 1) {
    const std::vector<AxisClass> summed = axes_.summed_by(op);
    features_.insert(summed.begin(), summed.end());
  }
}

/// The sources that lead to a layer's operand through no other layer, and that no earlier layer has
/// read. An operand that depends on a layer has none.
std::vector<TensorId> Usage::new_sources(TensorId operand) {
  std::vector<TensorId> found;
  for (std::vector<TensorId> open{operand}; !open.empty();) {
    const TensorId id = open.back();
    open.pop_back();
    if (follows_layer_[id] || is_visited_[id]) {
      continue;
    }
    is_visited_[id] = true;
    if (const std::optional<size_t> producer = users_.producer(id)) {
      const std::vector<TensorId>& inputs = graph_.operators[*producer].inputs;
      open.insert(open.end(), inputs.begin(), inputs.end());
    } else if (uses_.contains(id)) {
      found.push_back(id);
    }
  }
  return found;
}

}  // namespace tpusim::xla
