// ONNX has no grouped matmul, so a mixture of experts is exported as a gather of each row's weights
// and a product for each row. A runtime sorts the rows by expert instead.
#include <algorithm>
#include <map>
#include <set>

#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/routing.h"

namespace tpusim {
namespace {

/// The gather of one matrix of stored weights for each row, if that is what gives the tensor.
const Operator* gather_of_matrices(const Graph& graph, const Users& users, TensorId id) {
  const std::optional<size_t> index = users.producer(id);
  if (!index || users.of(id).size() != 1 || graph.operators[*index].kind() != OpKind::Gather) {
    return nullptr;
  }
  const Tensor& table = graph.tensor(graph.operators[*index].inputs[0]);
  const Shape& shape = graph.tensor(id).shape;
  const bool takes_matrices =
      table.shape.size() == 3 && shape.size() >= 3 &&
      std::equal(table.shape.begin() + 1, table.shape.end(), shape.end() - 2);
  return table.kind == TensorKind::Parameter && takes_matrices ? &graph.operators[*index] : nullptr;
}

/// Counts the parameters of the experts that a token does not use. A token has one row for each
/// expert that it picks, and one row in the nearest product before, which is the router's.
void count_idle_parameters(Graph& graph) {
  int64_t tokens = 1;
  std::set<TensorId> seen;
  for (const Operator& op : graph.operators) {
    const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
    if (labels == nullptr || op.phase != Phase::Forward) {
      continue;
    }
    const Shape& result = graph.tensor(op.result()).shape;
    const int64_t rows = result.empty() ? 1 : element_count(result) / result.back();
    const Tensor& weights = graph.tensor(op.inputs[1]);
    if (labels->expert_rows.empty()) {
      tokens = rows;
    } else if (weights.kind == TensorKind::Parameter && rows % tokens == 0 &&
               seen.insert(op.inputs[1]).second) {
      const int64_t count = weights.shape[0];
      graph.idle_parameters +=
          element_count(weights.shape) / count * std::max<int64_t>(0, count - rows / tokens);
    }
  }
}

/// A product of each row with its own matrix.
struct RowProduct {
  const Operator* gather = nullptr;
  TensorId data = -1;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t features = 0;
  bool sums_last = false;
  /// Another such product reads the result, so its rows stay sorted by expert.
  bool is_inner = false;
};

class ExpertRecogniser {
 public:
  explicit ExpertRecogniser(Graph& graph) : graph_(graph), users_(graph), rewrite_(graph) {}

  void run() {
    for (size_t index = 0; index < graph_.operators.size(); ++index) {
      const Operator& op = graph_.operators[index];
      for (size_t side = 0; side < 2 && op.kind() == OpKind::Matmul && op.phase == Phase::Forward;
           ++side) {
        if (const std::optional<RowProduct> found = row_product(op, side)) {
          products_[index] = *found;
        }
      }
    }
    for (const auto& [index, product] : products_) {
      const bool is_sorted = follows_products(product.data, kLongestPath);
      if (!sorted_.contains(product.data)) {
        const Operator& op = graph_.operators[index];
        const TensorId rows =
            reshape(op.name + "/rows", product.data, {product.rows, product.depth});
        sorted_[product.data] = is_sorted ? rows : permute(op.name + "/dispatch", rows, product);
      }
    }
    for (const auto& [index, product] : products_) {
      replace(index, product);
    }
    rewrite_.apply();
  }

 private:
  static constexpr int kLongestPath = 6;

  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }

  [[nodiscard]] std::optional<RowProduct> row_product(const Operator& op, size_t side) const {
    RowProduct found{gather_of_matrices(graph_, users_, op.inputs[side]), op.inputs[1 - side]};
    if (found.gather == nullptr) {
      return std::nullopt;
    }
    const Shape& table = graph_.tensor(found.gather->inputs[0]).shape;
    const auto& labels = op.as<MatmulLabels>();
    found.sums_last =
        labels.out.find((side == 0 ? labels.lhs : labels.rhs).back()) == std::string::npos;
    found.rows = elements(found.gather->inputs[1]);
    found.depth = table[found.sums_last ? 2 : 1];
    found.features = table[found.sums_last ? 1 : 2];
    const bool has_rows = elements(found.data) == found.rows * found.depth &&
                          elements(op.result()) == found.rows * found.features;
    return has_rows ? std::optional(found) : std::nullopt;
  }

  /// Whether the tensor is computed from such products row by row. They are then marked as inner.
  bool follows_products(TensorId id, int left) {
    const std::optional<size_t> index = users_.producer(id);
    if (!index || left == 0) {
      return false;
    }
    if (const auto found = products_.find(*index); found != products_.end()) {
      return found->second.is_inner = true;
    }
    const Operator& op = graph_.operators[*index];
    return (op.kind() == OpKind::Elementwise || op.kind() == OpKind::Movement) &&
           std::ranges::count_if(
               op.inputs, [&](TensorId input) { return follows_products(input, left - 1); }) > 0;
  }

  TensorId reshape(const std::string& name, TensorId id, const Shape& shape) {
    return rewrite_.add({name, Opcode::Reshape, MovementAttrs{}, {id}}, shape,
                        graph_.tensor(id).type);
  }

  /// Sorts the rows by expert, or puts them back.
  TensorId permute(const std::string& name, TensorId rows, const RowProduct& product) {
    const TensorId order = reshape(name + "/order", product.gather->inputs[1], {product.rows});
    const Tensor like = graph_.tensor(rows);
    return rewrite_.add({name, Opcode::Gather, GatherAttrs{}, {rows, order}}, like.shape,
                        like.type);
  }

  void replace(size_t index, const RowProduct& product) {
    Operator grouped = graph_.operators[index];
    const std::string name = grouped.name;
    const DataType type = graph_.tensor(grouped.result()).type;
    const TensorId weights = product.gather->inputs[0];
    grouped.attributes =
        MatmulLabels{"rk", product.sums_last ? "enk" : "ekn", "rn",
                     route(product.rows, graph_.tensor(weights).shape[0], 1, /*seed=*/0)};
    grouped.inputs = {sorted_[product.data], weights};
    const TensorId rows = rewrite_.add(std::move(grouped), {product.rows, product.features}, type);
    rewrite_
        .replace(index, Opcode::Reshape, MovementAttrs{},
                 {product.is_inner ? rows : permute(name + "/collect", rows, product)})
        .name += "/tokens";
  }

  Graph& graph_;
  Users users_;
  Rewrite rewrite_;
  std::map<size_t, RowProduct> products_;
  /// Each product's data as a matrix whose rows are sorted by expert.
  std::map<TensorId, TensorId> sorted_;
};

}  // namespace

void recognise_experts(Graph& graph) {
  ExpertRecogniser(graph).run();
  if (graph.idle_parameters == 0) {
    count_idle_parameters(graph);
  }
}

}  // namespace tpusim
