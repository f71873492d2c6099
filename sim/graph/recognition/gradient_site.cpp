// The gradient of a function is linear in the gradient of its result. Its other operands are
// factors: the function's root, its inner tensors and its side inputs, and what is computed from
// those alone. So the site is all that can be reached from that gradient with no other operand.
#include "sim/graph/recognition/gradient_site.h"

#include <algorithm>
#include <set>

#include "sim/graph/recognition/recognition.h"

namespace tpusim {
namespace {

class GradientFinder {
 public:
  GradientFinder(const Graph& graph, const ConeFinder& cones, const Cone& cone)
      : graph_(graph),
        cones_(cones),
        users_(cones.users()),
        cone_(cone),
        full_(elements(cone.root)) {}

  std::optional<GradientSite> find() {
    std::vector<TensorId> inner;
    for (const size_t index : std::span(cone_.ops).subspan(1)) {
      inner.push_back(graph_.operators[index].result());
    }
    add_factors({cone_.root});
    std::erase_if(add_factors(inner), [&](size_t index) {
      const Operator& op = graph_.operators[index];
      // Batch norm's statistics also go into their running averages.
      return factors_.contains(op.result()) ||
             std::ranges::none_of(op.inputs, [&](TensorId id) { return is_gradient(id); });
    });
    if (seeds_.empty()) {
      return std::nullopt;
    }
    // The first operator that reads an inner tensor may be a few steps into the site.
    constexpr int kMostSteps = 4;
    std::optional<size_t> first = *seeds_.begin();
    for (int step = 0; first && step < kMostSteps && is_light(graph_.operators[*first]); ++step) {
      const std::vector<TensorId>& inputs = graph_.operators[*first].inputs;
      site_.from_result = std::ranges::max(
          inputs, {}, [&](TensorId id) { return is_gradient(id) ? elements(id) : 0; });
      if (elements(site_.from_result) == full_ && grow()) {
        return find_results() ? std::optional(site_) : std::nullopt;
      }
      first = users_.producer(site_.from_result);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }

  static bool rearranges(const Operator& op) {
    return op.opcode == Opcode::Reshape || op.opcode == Opcode::Transpose ||
           op.opcode == Opcode::Broadcast;
  }
  static bool is_light(const Operator& op) {
    return op.kind() == OpKind::Elementwise || op.kind() == OpKind::Reduction || rearranges(op);
  }

  [[nodiscard]] bool is_factor(TensorId id) const {
    const auto is_side = [&](TensorId side) {
      return origin(graph_, users_, side) == origin(graph_, users_, id);
    };
    return factors_.contains(id) || (elements(id) == 1 && !cones_.is_data(id)) ||
           std::ranges::any_of(cone_.sides, is_side);
  }
  [[nodiscard]] bool is_gradient(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return index && cones_.is_data(id) && graph_.operators[*index].phase != Phase::Forward &&
           !is_factor(id);
  }

  /// Adds the tensors and what is computed from them to the factors. Returns the operators outside
  /// the cone that read any of these.
  std::set<size_t>& add_factors(std::vector<TensorId> open) {
    seeds_.clear();
    factors_.insert(open.begin(), open.end());
    while (!open.empty()) {
      const TensorId id = open.back();
      open.pop_back();
      for (const size_t index : users_.of(id)) {
        const Operator& op = graph_.operators[index];
        if (std::ranges::count(cone_.ops, index) > 0) {
          continue;
        }
        seeds_.insert(index);
        if ((op.kind() == OpKind::Elementwise || rearranges(op)) &&
            std::ranges::all_of(op.inputs, [&](TensorId input) { return is_factor(input); }) &&
            factors_.insert(op.result()).second) {
          open.push_back(op.result());
          if (op.opcode == Opcode::Transpose && elements(id) == full_ && id != cone_.root) {
            site_.order.assign(op.axes().begin(), op.axes().end());
          }
        }
      }
    }
    return seeds_;
  }

  [[nodiscard]] bool is_in_site(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return id == site_.from_result || (index && ops_.contains(*index));
  }

  /// Finds the site's operators, and returns whether they include every reader of an inner tensor.
  bool grow() {
    constexpr size_t kMostOperators = 96;
    ops_.clear();
    for (std::vector<TensorId> open{site_.from_result};
         !open.empty() && ops_.size() < kMostOperators;) {
      const TensorId id = open.back();
      open.pop_back();
      for (const size_t index : users_.of(id)) {
        const Operator& op = graph_.operators[index];
        if (is_light(op) && !(rearranges(op) && elements(id) == full_) &&
            std::ranges::all_of(
                op.inputs, [&](TensorId input) { return is_in_site(input) || is_factor(input); }) &&
            ops_.insert(index).second) {
          open.push_back(op.result());
        }
      }
    }
    for (const size_t index : std::vector(ops_.rbegin(), ops_.rend())) {
      if (follows_site(index)) {
        ops_.erase(index);
      }
    }
    return std::ranges::includes(ops_, seeds_);
  }

  /// Whether the tensor is part of the root's gradient. The part that comes through a mean is
  /// smaller, and is repeated as it is added.
  [[nodiscard]] bool is_term(TensorId id) const {
    return elements(id) == full_ || std::ranges::any_of(users_.of(id), [&](size_t index) {
             const Operator& op = graph_.operators[index];
             return op.opcode == Opcode::Add && elements(op.result()) == full_ &&
                    !ops_.contains(index);
           });
  }

  /// Whether an operator only works on one of the site's results: it is the gradient of an earlier
  /// bias, or the start of the optimizer.
  [[nodiscard]] bool follows_site(size_t index) const {
    const Operator& op = graph_.operators[index];
    const TensorId input =
        *std::ranges::find_if(op.inputs, [&](TensorId id) { return is_in_site(id); });
    const auto is_inside = [&](size_t reader) { return ops_.contains(reader); };
    if (seeds_.contains(index) || is_term(op.result()) ||
        std::ranges::any_of(users_.of(op.result()), is_inside)) {
      return false;
    }
    if (elements(input) == full_) {
      return op.kind() == OpKind::Reduction && input != site_.from_result &&
             users_.of(input).size() > 1;
    }
    return elements(op.result()) <= elements(input);
  }

  /// Sorts the tensors that leave the site into gradients of the root and of the side inputs.
  bool find_results() {
    std::vector<size_t> terms;
    for (const size_t index : ops_) {
      const TensorId id = graph_.operators[index].result();
      if (graph_.tensor(id).is_output || std::ranges::any_of(users_.of(id), [&](size_t reader) {
            return !ops_.contains(reader);
          })) {
        (is_term(id) ? terms : site_.of_sides).push_back(index);
      }
    }
    Shape shape = graph_.tensor(cone_.root).shape;
    if (!site_.order.empty() && site_.order.size() != shape.size()) {
      return false;
    }
    for (size_t axis = 0; axis < site_.order.size(); ++axis) {
      shape[axis] = graph_.tensor(cone_.root).shape[site_.order[axis]];
    }
    const auto is_whole = [&](size_t index) {
      return elements(graph_.operators[index].result()) == full_;
    };
    std::ranges::stable_sort(terms, {}, is_whole);
    if (terms.empty() || !is_whole(terms.back()) || site_.of_sides.size() > cone_.sides.size() ||
        graph_.tensor(site_.from_result).shape != shape) {
      return false;
    }
    site_.of_root = terms.back();
    terms.pop_back();
    for (const size_t index : terms) {
      const TensorId term = graph_.operators[index].result();
      std::vector<size_t> readers;
      std::ranges::copy_if(users_.of(term), std::back_inserter(readers),
                           [&](size_t reader) { return !ops_.contains(reader); });
      if (readers.size() != 1 || graph_.operators[readers[0]].opcode != Opcode::Add) {
        return false;
      }
      const std::vector<TensorId>& inputs = graph_.operators[readers[0]].inputs;
      site_.additions.emplace_back(readers[0], inputs[inputs[0] == term ? 1 : 0]);
    }
    return true;
  }

  const Graph& graph_;
  const ConeFinder& cones_;
  const Users& users_;
  const Cone& cone_;
  int64_t full_;
  std::set<TensorId> factors_;
  /// The operators that combine a gradient with an inner tensor of the cone.
  std::set<size_t> seeds_;
  std::set<size_t> ops_;
  GradientSite site_;
};

}  // namespace

std::optional<GradientSite> find_gradient(const Graph& graph, const ConeFinder& cones,
                                          const Cone& cone) {
  return GradientFinder(graph, cones, cone).find();
}

}  // namespace tpusim
