// Tensor parallelism divides a pair of products: the first by its columns, and the second by its
// rows. Attention and the feed-forward layer are such pairs.
#include <algorithm>

#include "sim/graph/recognition/attention_sites.h"
#include "sim/graph/recognition/recognition.h"

namespace tpusim {
namespace {

/// A product of data with stored weights.
struct Projection {
  TensorId weights = -1;
  /// The first axis of the stored weights that the result keeps, and the first that is summed over.
  int columns = 0;
  int rows = 0;
  /// The elements of the operand and of the result, for each token.
  int64_t depth = 1;
  int64_t features = 1;
  bool has_experts = false;
};

class DivisibleFinder {
 public:
  explicit DivisibleFinder(Graph& graph)
      : graph_(graph), users_(graph), is_data_(depends_on_inputs(graph)) {}

  void run() {
    for (const AttentionSite& site : find_attention(graph_)) {
      divide_attention(site);
    }
    for (const Operator& op : graph_.operators) {
      if (const std::optional<Projection> second = projection(op)) {
        graph_.tensor(second->weights).is_by_expert |= second->has_experts;
        divide_feed_forward(op, *second);
      }
    }
  }

 private:
  /// No path between two products of one layer is longer than this.
  static constexpr int kLongestPath = 24;
  /// The letter of an axis that a product does not loop over.
  static constexpr char kOther = '_';

  [[nodiscard]] const Operator* producer(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return index ? &graph_.operators[*index] : nullptr;
  }
  [[nodiscard]] TensorId data_input(const Operator& op) const {
    return std::ranges::max(op.inputs, {}, [&](TensorId id) {
      return std::pair<bool, int64_t>(is_data_[id], element_count(graph_.tensor(id).shape));
    });
  }

  [[nodiscard]] std::optional<Projection> projection(const Operator& op) const {
    const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
    if (labels == nullptr || op.phase != Phase::Forward ||
        is_data_[op.inputs[0]] == is_data_[op.inputs[1]]) {
      return std::nullopt;
    }
    const bool is_left = is_data_[op.inputs[1]];
    Projection found{op.inputs[is_left ? 0 : 1]};
    std::string letters = is_left ? labels->lhs : labels->rhs;
    const auto is_kept = [&](char letter) { return labels->out.find(letter) != std::string::npos; };
    const auto is_summed = [&](char letter) {
      return letter != kOther && !is_kept(letter) && !labels->is_experts(letter);
    };
    for (size_t axis = 0; axis < letters.size(); ++axis) {
      const int64_t size = graph_.tensor(found.weights).shape[axis];
      letters[axis] = size == 1 ? kOther : letters[axis];
      found.features *= is_kept(letters[axis]) ? size : 1;
      found.depth *= is_summed(letters[axis]) ? size : 1;
    }
    for (const Operator* step = producer(found.weights); step != nullptr && follow(*step, letters);
         step = producer(found.weights)) {
      found.weights = step->inputs[0];
    }
    found.columns = static_cast<int>(std::ranges::find_if(letters, is_kept) - letters.begin());
    found.rows = static_cast<int>(std::ranges::find_if(letters, is_summed) - letters.begin());
    const bool has_both = std::max(found.columns, found.rows) < std::ssize(letters);
    found.has_experts = has_both && labels->is_experts(letters[0]);
    return graph_.tensor(found.weights).kind == TensorKind::Parameter && has_both
               ? std::optional(found)
               : std::nullopt;
  }

  /// Weights may be converted, transposed and cut from a stack of layers on their way from memory.
  /// If the operator is such a step, turns the letters of its result into those of its input.
  bool follow(const Operator& step, std::string& letters) const {
    const Shape& from = graph_.tensor(step.inputs[0]).shape;
    const Shape& to = graph_.tensor(step.result()).shape;
    const std::string later = letters;
    if (step.opcode == Opcode::Transpose) {
      for (size_t axis = 0; axis < later.size(); ++axis) {
        letters[step.axes()[axis]] = later[axis];
      }
      return true;
    }
    const bool drops_layer = step.opcode == Opcode::Reshape && from.size() == to.size() + 1 &&
                             from[0] == 1 && std::ranges::equal(std::span(from).subspan(1), to);
    letters.insert(0, drops_layer ? 1 : 0, kOther);
    return drops_layer || step.opcode == Opcode::Convert ||
           (step.opcode == Opcode::Slice && later.starts_with(kOther) &&
            element_count(from) == from[0] * element_count(to));
  }

  [[nodiscard]] std::optional<Projection> projection_before(TensorId id) const {
    const Operator* op = producer(id);
    for (int step = 0; op != nullptr && !op->runs_on_arrays() && step < kLongestPath; ++step) {
      op = producer(data_input(*op));
    }
    return op == nullptr ? std::nullopt : projection(*op);
  }

  [[nodiscard]] std::optional<Projection> projection_after(TensorId id) const {
    const auto is_forward = [&](size_t index) {
      return graph_.operators[index].phase == Phase::Forward;
    };
    for (int step = 0; std::ranges::count_if(users_.of(id), is_forward) == 1 && step < kLongestPath;
         ++step) {
      const Operator& op = graph_.operators[*std::ranges::find_if(users_.of(id), is_forward)];
      if (op.runs_on_arrays()) {
        return projection(op);
      }
      id = op.result();
    }
    return std::nullopt;
  }

  void mark(TensorId weights, const Divisible& by) {
    std::optional<Divisible>& divisible = graph_.tensor(weights).divisible;
    divisible = divisible.value_or(by);
  }

  void divide_attention(const AttentionSite& site) {
    const std::optional<Projection> queries = projection_before(site.queries);
    const std::optional<Projection> keys = projection_before(site.keys);
    const std::optional<Projection> values = projection_before(site.values);
    const std::optional<Projection> out =
        projection_after(graph_.operators[site.ops.back()].result());
    if (!queries || !keys || !values || !out) {
      return;
    }
    const int64_t heads = out->depth / site.attrs.value_depth;
    // One product may give all three, and then holds the query heads once and the KV heads twice.
    const bool is_fused = queries->weights == keys->weights;
    const int64_t kv_heads = is_fused ? (queries->features / site.attrs.depth - heads) / 2
                                      : keys->features / site.attrs.depth;
    if (heads < 1 || kv_heads < 1 || heads % kv_heads != 0) {
      return;
    }
    const bool is_shared = kv_heads < heads;
    for (const Projection& one : {*keys, *values}) {
      mark(one.weights,
           {one.columns, is_shared ? "heads of keys" : "heads", kv_heads, is_shared && !is_fused});
    }
    mark(queries->weights, {queries->columns, "heads", heads});
    mark(out->weights, {out->rows, "heads", heads});
  }

  /// Adds the projections whose results reach `id` through elementwise work and slices alone.
  /// Returns false if anything else does.
  bool add_projections(TensorId id, int& steps_left, std::vector<Projection>& found) const {
    const Operator* op = producer(id);
    if (op == nullptr || --steps_left < 0) {
      return false;
    }
    if (const std::optional<Projection> first = projection(*op)) {
      found.push_back(*first);
      return true;
    }
    return (op->kind() == OpKind::Elementwise || op->opcode == Opcode::Slice ||
            op->opcode == Opcode::Reshape) &&
           std::ranges::all_of(op->inputs, [&](TensorId input) {
             return !is_data_[input] || add_projections(input, steps_left, found);
           });
  }

  void divide_feed_forward(const Operator& op, const Projection& second) {
    const int64_t hidden = second.depth;
    std::vector<Projection> firsts;
    int steps_left = 4 * kLongestPath;
    const auto suits = [&](const Projection& first) {
      const Tensor& weights = graph_.tensor(first.weights);
      // A gate may share its product with the up projection.
      return (first.features == hidden || first.features == 2 * hidden) &&
             first.depth == second.features &&
             (!weights.divisible || weights.divisible->axis == first.columns);
    };
    if (graph_.tensor(second.weights).divisible ||
        !add_projections(data_input(op), steps_left, firsts) ||
        !std::ranges::all_of(firsts, suits)) {
      return;
    }
    for (const Projection& first : firsts) {
      mark(first.weights, {first.columns, "hidden features", hidden});
    }
    mark(second.weights, {second.rows, "hidden features", hidden});
  }

  Graph& graph_;
  Users users_;
  std::vector<bool> is_data_;
};

}  // namespace

void recognise_divisible_weights(Graph& graph) { DivisibleFinder(graph).run(); }

}  // namespace tpusim
