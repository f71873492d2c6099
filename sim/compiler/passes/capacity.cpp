#include "sim/compiler/passes/capacity.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "models/base/integer.h"
#include "sim/graph/editor.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Changes the rows of the tensors from the first grouped matmul to the last. A pad or a slice
/// stands wherever a tensor enters or leaves that stretch.
class RowResizer {
 public:
  RowResizer(Graph& graph, double factor) : graph_(graph), factor_(factor) {}

  void run() {
    for (Operator& op : std::exchange(graph_.operators, {})) {
      const auto resized =
          std::ranges::find_if(op.inputs, [&](TensorId id) { return routed_.contains(id); });
      if (op.is_grouped()) {
        resize_matmul(op);
      } else if (resized != op.inputs.end() && op.kind() == OpKind::Elementwise &&
                 has_rows(op.result(), routed_.at(*resized))) {
        resize_loop(op, *resized);
      } else {
        // A gather takes its rows from a table of any length.
        for (TensorId& id : std::span(op.inputs).subspan(op.opcode == Opcode::Gather ? 1 : 0)) {
          id = routed_.contains(id) ? with_rows(id, routed_.at(id), op) : id;
        }
      }
      graph_.operators.push_back(std::move(op));
    }
  }

 private:
  [[nodiscard]] bool has_rows(TensorId id, int64_t rows) const {
    const Shape& shape = graph_.tensor(id).shape;
    return shape.size() == 2 && shape[0] == rows;
  }

  TensorId with_rows(TensorId id, int64_t rows, const Operator& reader) {
    Tensor like = graph_.tensor(id);
    if (like.shape[0] == rows) {
      return id;
    }
    const auto [copy, is_new] = copies_.try_emplace({id, rows});
    if (is_new) {
      const Opcode opcode = std::exchange(like.shape[0], rows) < rows ? Opcode::Pad : Opcode::Slice;
      copy->second =
          GraphEditor(graph_, reader.phase).add(like.name + "/capacity", opcode, {id}, like, {0});
      graph_.operators.back().block = reader.block;
    }
    return copy->second;
  }

  void resize_result(const Operator& op, int64_t rows) {
    routed_[op.result()] = std::exchange(graph_.tensor(op.result()).shape[0], rows);
  }

  void resize_matmul(Operator& op) {
    auto& labels = std::get<MatmulLabels>(op.attributes);
    std::vector<int64_t>& each = labels.expert_rows;
    const double share =
        real(std::accumulate(each.begin(), each.end(), int64_t{0})) / real(std::ssize(each));
    const auto capacity = std::max<int64_t>(1, std::llround(std::ceil(factor_ * share)));
    for (int64_t& rows : each) {
      labels.padding_rows += std::max<int64_t>(0, capacity - std::exchange(rows, capacity));
    }
    const int64_t rows = checked_mul(capacity, std::ssize(each));
    op.inputs[0] = with_rows(op.inputs[0], rows, op);
    if (labels.out[0] == MatmulLabels::kRowsLetter) {
      resize_result(op, rows);
    } else {
      op.inputs[1] = with_rows(op.inputs[1], rows, op);
    }
  }

  void resize_loop(Operator& op, TensorId like) {
    const int64_t rows = graph_.tensor(like).shape[0];
    for (TensorId& id : op.inputs) {
      id = has_rows(id, routed_.at(like)) ? with_rows(id, rows, op) : id;
    }
    resize_result(op, rows);
  }

  Graph& graph_;
  double factor_;
  /// The rows that each resized tensor had before.
  std::map<TensorId, int64_t> routed_;
  std::map<std::pair<TensorId, int64_t>, TensorId> copies_;
};

}  // namespace

void limit_experts(Graph& graph, double factor) {
  require(std::ranges::any_of(graph.operators, &Operator::is_grouped),
          "--capacity-factor limits the experts of a mixture, and {} has none; leave it out",
          graph.name);
  RowResizer(graph, factor).run();
}

void batch_experts(Graph& graph) {
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (!op.is_grouped()) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    const size_t first = graph.operators.size();
    auto& labels = std::get<MatmulLabels>(op.attributes);
    const int64_t experts = std::ssize(std::exchange(labels.expert_rows, {}));
    const auto by_expert = [&](TensorId id, std::string& letters) {
      Tensor like = graph.tensor(id);
      like.shape = {experts, like.shape[0] / experts, like.shape[1]};
      letters.insert(0, 1, MatmulLabels::kExpertLetter);
      return like;
    };
    GraphEditor editor(graph, op.phase);
    for (const auto& [id, letters] :
         {std::pair(op.inputs.data(), &labels.lhs), {&op.inputs[1], &labels.rhs}}) {
      if (letters->front() == MatmulLabels::kRowsLetter) {
        *id = editor.add(op.name + "/by_expert", Opcode::Reshape, {*id}, by_expert(*id, *letters));
      }
    }
    const TensorId flat = op.result();
    if (labels.out.front() == MatmulLabels::kRowsLetter) {
      op.results[0] = editor.add_tensor(by_expert(flat, labels.out));
    }
    graph.operators.push_back(op);
    if (op.result() != flat) {
      graph.operators.push_back(
          {op.name + "/rows", Opcode::Reshape, MovementAttrs{}, {op.result()}, {flat}, op.phase});
    }
    for (Operator& added : std::span(graph.operators).subspan(first)) {
      added.block = op.block;
    }
  }
}

}  // namespace tpusim
