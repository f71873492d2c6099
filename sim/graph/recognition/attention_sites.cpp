#include "sim/graph/recognition/attention_sites.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "sim/graph/recognition/recognition.h"

namespace tpusim {
namespace {

bool passes_scores(const Operator& op) {
  return op.kind() == OpKind::Elementwise || op.opcode == Opcode::Reshape ||
         op.opcode == Opcode::Copy;
}

bool is_forward(const Operator& op) { return op.phase == Phase::Forward || op.is_recomputed; }

class Finder {
 public:
  Finder(const Graph& graph, const Users& users, size_t softmax)
      : graph_(graph),
        users_(users),
        softmax_(softmax),
        scores_(shape(graph.operators[softmax].result())) {}

  std::optional<AttentionSite> find() {
    const Operator& softmax = graph_.operators[softmax_];
    const bool along_keys =
        softmax.axes().size() == 1 && softmax.axes()[0] + 1 == std::ssize(scores_);
    if (!along_keys || !trace_back(softmax.inputs[0], kLongestChain)) {
      return std::nullopt;
    }
    site_.ops.push_back(softmax_);
    if (!trace_on(softmax.result(), kLongestChain) || !measure() || !trace_gradient()) {
      return std::nullopt;
    }
    sort_terms();
    return std::move(site_);
  }

 private:
  static constexpr int kLongestChain = 10;

  [[nodiscard]] const Shape& shape(TensorId id) const { return graph_.tensor(id).shape; }

  [[nodiscard]] bool is_link(TensorId id) const {
    return !graph_.tensor(id).is_output && !shape(id).empty() &&
           shape(id).back() == scores_.back() && element_count(shape(id)) == element_count(scores_);
  }

  bool trace_back(TensorId id, int left) {
    const std::optional<size_t> index = users_.producer(id);
    if (!index || !is_link(id) || left == 0) {
      return false;
    }
    const Operator& op = graph_.operators[*index];
    const bool found = op.kind() == OpKind::Matmul ||
                       (passes_scores(op) && std::ranges::any_of(op.inputs, [&](TensorId input) {
                          return trace_back(input, left - 1);
                        }));
    if (found) {
      site_.ops.push_back(*index);
    }
    return found;
  }

  bool trace_on(TensorId id, int left) {
    for (const size_t index : is_link(id) && left > 0 ? users_.of(id) : std::span<const size_t>()) {
      const Operator& op = graph_.operators[site_.ops.emplace_back(index)];
      if (op.kind() == OpKind::Matmul && is_forward(op)) {
        site_.values = op.inputs[op.inputs[0] == id ? 1 : 0];
        return true;
      }
      if (passes_scores(op) && trace_on(op.result(), left - 1)) {
        return true;
      }
      site_.ops.pop_back();
    }
    return false;
  }

  /// The product of the backward pass from which a tensor of the scores' size is computed, if any.
  [[nodiscard]] std::optional<size_t> gradient_product(TensorId id, int left) const {
    const std::optional<size_t> index = users_.producer(id);
    if (!index || left == 0 || graph_.operators[*index].phase == Phase::Forward ||
        element_count(shape(id)) != element_count(scores_)) {
      return std::nullopt;
    }
    const Operator& op = graph_.operators[*index];
    if (op.runs_on_arrays()) {
      return is_forward(op) ? std::nullopt : index;
    }
    std::optional<size_t> found;
    for (size_t at = 0; at < op.inputs.size() && !found; ++at) {
      found = gradient_product(op.inputs[at], left - 1);
    }
    return found;
  }

  /// Follows the other readers of the scores. Returns false if they are anything but a gradient:
  /// one product, work on the scores, and up to three more products.
  bool trace_gradient() {
    constexpr size_t kMostOperators = 64;
    std::set<size_t> seen(site_.ops.begin(), site_.ops.end());
    std::vector<size_t> open;
    const auto add_readers = [&](size_t index) {
      std::ranges::copy_if(users_.of(graph_.operators[index].result()), std::back_inserter(open),
                           [&](size_t reader) { return seen.insert(reader).second; });
    };
    std::ranges::for_each(std::span(site_.ops).first(site_.ops.size() - 1), add_readers);
    if (open.empty()) {
      return true;
    }
    AttentionGradient& gradient = site_.gradient.emplace();
    while (!open.empty() && seen.size() < kMostOperators) {
      const size_t index = open.back();
      open.pop_back();
      const Operator& op = graph_.operators[index];
      if (op.phase == Phase::Forward || op.is_recomputed ||
          (!op.runs_on_arrays() && graph_.tensor(op.result()).is_output)) {
        return false;
      }
      if (op.runs_on_arrays()) {
        const auto reads_keys = [&](TensorId id) { return is_copy_of(id, site_.keys); };
        (std::ranges::any_of(op.inputs, reads_keys) && gradient.of_queries.empty()
             ? gradient.of_queries
             : gradient.of_keys)
            .push_back(index);
        continue;
      }
      gradient.ops.push_back(index);
      add_readers(index);
      for (const TensorId id : op.inputs) {
        if (const std::optional<size_t> first = gradient_product(id, 3);
            first && seen.insert(*first).second) {
          const std::vector<TensorId>& inputs = graph_.operators[*first].inputs;
          gradient.from_result = inputs[is_copy_of(inputs[0], site_.values) ? 1 : 0];
          gradient.ops.push_back(*first);
          add_readers(*first);
        }
      }
    }
    return open.empty() && gradient.from_result >= 0 && gradient.of_keys.size() <= 2;
  }

  [[nodiscard]] bool is_copy_of(TensorId id, TensorId other) const {
    return origin(graph_, users_, id) == origin(graph_, users_, other);
  }

  bool measure() {
    const Operator& first = graph_.operators[site_.ops.front()];
    const auto& labels = first.as<MatmulLabels>();
    const auto has = [](const std::string& term, char letter) {
      return term.find(letter) != std::string::npos;
    };
    const bool keys_first = !has(labels.rhs, labels.out.back());
    site_.queries = first.inputs[keys_first ? 1 : 0];
    site_.keys = first.inputs[keys_first ? 0 : 1];

    AttentionAttrs& attrs = site_.attrs;
    attrs.keys = scores_.back();
    attrs.depth = useful_macs(graph_, first) / element_count(scores_);
    attrs.groups = element_count(shape(site_.keys)) / attrs.keys / attrs.depth;
    if (attrs.groups == 0 || !labels.expert_rows.empty()) {
      return false;
    }
    attrs.queries = element_count(scores_) / attrs.keys / attrs.groups;
    attrs.value_depth = element_count(shape(site_.values)) / attrs.keys / attrs.groups;
    const auto is_weights = [&](TensorId id) {
      return graph_.tensor(id).kind == TensorKind::Parameter;
    };
    return std::ranges::none_of(std::array{site_.queries, site_.keys, site_.values}, is_weights) &&
           element_count(shape(site_.queries)) == attrs.groups * attrs.queries * attrs.depth &&
           element_count(shape(graph_.operators[site_.ops.back()].result())) ==
               attrs.groups * attrs.queries * attrs.value_depth;
  }

  void sort_terms() {
    for (size_t i = 1; i + 1 < site_.ops.size(); ++i) {
      const Operator& op = graph_.operators[site_.ops[i]];
      if (op.kind() == OpKind::Elementwise) {
        site_.attrs.on_scores.alu += op.opcode == Opcode::Div ? 1 : info(op.opcode).cost.alu;
        site_.attrs.on_scores.transcendental +=
            op.opcode == Opcode::Div ? 0 : info(op.opcode).cost.transcendental;
      }
      for (const TensorId id : op.inputs) {
        if (users_.producer(id) != site_.ops[i - 1] && !shape(id).empty() && !take_mask(id)) {
          site_.terms.push_back(id);
        }
      }
    }
  }

  /// Takes the tensor as the site's causal mask, if it is one that fits, and returns whether it
  /// did. The mask's size tells how the rows of the scores divide into heads and queries.
  bool take_mask(TensorId id) {
    AttentionAttrs& attrs = site_.attrs;
    const Shape& mask = shape(id);
    const auto last_row =
        std::find_if(mask.rbegin() + 1, mask.rend(), [](int64_t size) { return size > 1; });
    const int64_t queries = last_row == mask.rend() ? 1 : *last_row;
    const Tensor& stated = graph_.tensor(graph_.tensor(id).mask ? id : origin(graph_, users_, id));
    if (!stated.mask || attrs.mask || mask.back() != attrs.keys || queries > attrs.keys ||
        attrs.queries % queries != 0) {
      return false;
    }
    attrs.mask = stated.mask;
    attrs.heads = std::exchange(attrs.queries, queries) / queries;
    return true;
  }

  const Graph& graph_;
  const Users& users_;
  size_t softmax_;
  const Shape& scores_;
  AttentionSite site_;
};

}  // namespace

std::vector<AttentionSite> find_attention(const Graph& graph) {
  std::vector<AttentionSite> sites;
  std::optional<Users> users;
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    if (graph.operators[index].opcode == Opcode::Softmax && !graph.operators[index].is_gradient) {
      std::optional<AttentionSite> site =
          Finder(graph, users ? *users : users.emplace(graph), index).find();
      // One product cannot both end a site and begin the next.
      if (site && (sites.empty() || sites.back().ops.back() != site->ops.front())) {
        sites.push_back(std::move(*site));
      }
    }
  }
  return sites;
}

}  // namespace tpusim
