#include "sim/graph/recognition/rewrite.h"

#include <algorithm>
#include <utility>

namespace tpusim {
namespace {

/// Erases the operators that compute only `loose` tensors, which may have lost their readers, and
/// then whatever only those operators read.
void erase_unread(Graph& graph, std::vector<TensorId> loose) {
  const Users users(graph);
  std::vector<size_t> readers(graph.tensors.size());
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    readers[id] += users.of(id).size();
    if (const TensorId replaced = graph.tensor(id).replaces; replaced >= 0) {
      ++readers[replaced];
    }
  }
  std::vector<bool> is_erased(graph.tensors.size());
  std::vector<TensorId> erased;
  while (!loose.empty()) {
    const TensorId id = loose.back();
    loose.pop_back();
    const Tensor& tensor = graph.tensor(id);
    const std::optional<size_t> producer = users.producer(id);
    const bool may_go =
        producer ? graph.operators[*producer].results.size() == 1
                 : tensor.kind == TensorKind::Constant || tensor.kind == TensorKind::Activation;
    if (is_erased[id] || readers[id] > 0 || tensor.is_output || !may_go) {
      continue;
    }
    is_erased[id] = true;
    erased.push_back(id);
    for (const TensorId input :
         producer ? graph.operators[*producer].inputs : std::vector<TensorId>()) {
      --readers[input];
      loose.push_back(input);
    }
  }
  std::erase_if(graph.operators, [&](const Operator& op) { return is_erased[op.result()]; });
  erase_tensors(graph, erased);
}

}  // namespace

void sort_operators(Graph& graph) {
  const Users users(graph);
  std::vector<Operator> all = std::exchange(graph.operators, {});
  std::vector<bool> is_done(all.size());
  const auto is_missing = [&](TensorId id) {
    return users.producer(id) && !is_done[*users.producer(id)];
  };
  std::vector<size_t> waiting;
  for (size_t index = 0; index < all.size(); ++index) {
    for (waiting.assign(is_done[index] ? 0 : 1, index); !waiting.empty();) {
      Operator& op = all[waiting.back()];
      if (const auto missing = std::ranges::find_if(op.inputs, is_missing);
          missing != op.inputs.end()) {
        waiting.push_back(users.producer(*missing).value_or(0));
      } else {
        is_done[waiting.back()] = true;
        graph.operators.push_back(std::move(op));
        waiting.pop_back();
      }
    }
  }
}

TensorId Rewrite::add(Operator op, const Shape& shape, DataType type) {
  op.results = {graph_.add_tensor({op.name, shape, type})};
  return added_.emplace_back(std::move(op)).result();
}

Operator& Rewrite::replace(size_t index, Opcode opcode, Attributes attributes,
                           std::vector<TensorId> inputs) {
  Operator& op = changed_[index] = graph_.operators[index];
  op.opcode = opcode;
  op.attributes = std::move(attributes);
  op.inputs = std::move(inputs);
  return op;
}

void Rewrite::postpone(size_t index) {
  added_.push_back(changed_.contains(index) ? changed_[index] : graph_.operators[index]);
  added_.back().phase = Phase::Update;
  erase(index);
}

void Rewrite::bypass(size_t index, TensorId with) {
  const TensorId id = graph_.operators[index].result();
  const Tensor& result = graph_.tensor(id);
  replace(index, Opcode::Convert, ElementwiseAttrs{}, {with});
  if (!result.is_output && result.replaces < 0 && result.type == graph_.tensor(with).type) {
    substitutes_[id] = with;
  }
}

void Rewrite::apply() {
  if (changed_.empty()) {
    return;
  }
  std::vector<Operator>& ops = graph_.operators;
  std::vector<TensorId> loose;
  for (auto& [index, op] : changed_) {
    std::ranges::copy(std::exchange(ops[index], std::move(op)).inputs, std::back_inserter(loose));
  }
  std::erase_if(ops, [](const Operator& op) { return op.results.empty(); });
  for (Operator& op : added_) {
    loose.push_back(ops.emplace_back(std::move(op)).result());
  }
  for (Operator& op : ops) {
    for (TensorId& id : op.inputs) {
      while (substitutes_.contains(id)) {
        loose.push_back(std::exchange(id, substitutes_.at(id)));
      }
    }
  }
  erase_unread(graph_, std::move(loose));
  sort_operators(graph_);
}

}  // namespace tpusim
