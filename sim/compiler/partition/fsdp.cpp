// Fully sharded data parallelism (Rajbhandari et al., "ZeRO", 2020). With one matrix a block:
//
//   links    | gather 2 | gather 3 |  ...  | gather 2 | scatter 3 | gather 1 | scatter 2 |
//   arrays   | forward 1 | forward 2 | ... |    backward 3    |       backward 2       |
#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

class WeightSharder {
 public:
  WeightSharder(Graph& graph, const Mesh& mesh)
      : graph_(graph),
        users_(graph),
        among_(mesh.along(MeshAxis::Fsdp)),
        original_(std::exchange(graph.operators, {})) {}

  void run(std::vector<Learned>& learned) {
    find_shards();
    for (Learned& one : learned) {
      if (full_shapes_.contains(one.weight)) {
        one.gradient = scattered(one.gradient);
        graph_.tensor(one.gradient).kind = TensorKind::Gradient;
      }
    }
    find_gathers();
    emit();
  }

 private:
  struct Gather {
    Operator op;
    size_t first_reader;
  };

  [[nodiscard]] Shape shard_of(const Tensor& tensor) const {
    return {ceil_div(element_count(tensor.shape), among_.devices())};
  }

  /// Shards the weight matrices. A cast of a weight is done before the all-gather, so its result is
  /// sharded too.
  void find_shards() {
    const auto shard = [&](TensorId id) {
      Tensor& tensor = graph_.tensor(id);
      full_shapes_[id] = tensor.shape;
      tensor.shard(shard_of(tensor), MeshAxis::Fsdp, among_.devices());
    };
    for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
      if (is_worth_sharding(graph_.tensor(id))) {
        shard(id);
      }
    }
    std::map<int, std::set<TensorId>> by_block;
    for (size_t index = 0; index < original_.size(); ++index) {
      const Operator& op = original_[index];
      if (op.opcode == Opcode::Convert && full_shapes_.contains(op.inputs[0])) {
        shard(op.result());
        casts_[op.result()] = index;
        continue;
      }
      for (const TensorId id : op.inputs) {
        if (op.phase == Phase::Forward && op.block >= 0 && full_shapes_.contains(id)) {
          by_block[op.block].insert(id);
          lookahead_ = std::max(lookahead_, by_block[op.block].size());
        }
      }
    }
  }

  /// Adds the reduce-scatter of a gradient, and returns the gradient's shard. Casts and sums of
  /// gradients are moved after the reduce-scatter, so they work on shards.
  TensorId scattered(TensorId id) {
    const std::optional<size_t> index = users_.producer(id);
    const Tensor whole = graph_.tensor(id);
    if (index && (users_.of(id).size() > 1 || (original_[*index].opcode != Opcode::Convert &&
                                               original_[*index].opcode != Opcode::Add))) {
      const TensorId part =
          GraphEditor(graph_, Phase::Backward)
              .add_tensor({whole.name, shard_of(whole), whole.type, TensorKind::Gradient});
      scatters_.emplace(*index,
                        Operator{whole.name + "/reduce_scatter",
                                 Opcode::ReduceScatter,
                                 CollectiveAttrs{among_, false, static_cast<int64_t>(lookahead_)},
                                 {id},
                                 {part},
                                 Phase::Backward});
      return part;
    }
    graph_.tensor(id).shape = shard_of(whole);
    if (index) {
      on_shards_.insert(*index);
      for (TensorId& input : original_[*index].inputs) {
        input = scattered(input);
      }
    }
    return id;
  }

  /// Plans the all-gathers. A matrix is gathered once in each phase that reads it.
  void find_gathers() {
    std::map<std::pair<TensorId, Phase>, TensorId> gathered;
    for (size_t index = 0; index < original_.size(); ++index) {
      Operator& op = original_[index];
      for (TensorId& id : op.inputs) {
        if (!full_shapes_.contains(id) || casts_.contains(op.result())) {
          continue;
        }
        const auto [entry, is_new] = gathered.try_emplace({id, op.phase});
        if (is_new) {
          const Tensor shard = graph_.tensor(id);
          entry->second = GraphEditor(graph_, op.phase)
                              .add_tensor({.name = shard.name,
                                           .shape = full_shapes_.at(id),
                                           .type = shard.type,
                                           .kind = TensorKind::Constant,
                                           .packing = shard.packing});
          gathers_.push_back({{shard.name + "/all_gather",
                               Opcode::AllGather,
                               CollectiveAttrs{among_},
                               {id},
                               {entry->second},
                               op.phase},
                              index});
        }
        id = entry->second;
      }
    }
  }

  void emit_gather(Operator gather) {
    if (const auto cast = casts_.find(gather.inputs[0]);
        cast != casts_.end() && is_cast_.insert(cast->first).second) {
      graph_.operators.push_back(original_[cast->second]);
    }
    graph_.operators.push_back(std::move(gather));
  }

  /// Writes the operators back in their new order. Each all-gather starts `lookahead_` matrices
  /// before its first reader, and an operator that reads a reduce-scatter is deferred by as many
  /// reduce-scatters.
  void emit() {
    size_t needed = 0;
    size_t started = 0;
    std::deque<std::vector<size_t>> deferred(1);
    const auto emit_deferred = [&](size_t keep) {
      for (; deferred.size() > keep; deferred.pop_front()) {
        for (const size_t index : deferred.front()) {
          graph_.operators.push_back(original_[index]);
        }
      }
    };
    for (size_t index = 0; index < original_.size(); ++index) {
      while (needed < gathers_.size() && gathers_[needed].first_reader <= index) {
        ++needed;
      }
      for (; started < std::min(gathers_.size(), needed + lookahead_); ++started) {
        emit_gather(std::move(gathers_[started].op));
      }
      if (on_shards_.contains(index)) {
        deferred.back().push_back(index);
      } else if (!casts_.contains(original_[index].result())) {
        graph_.operators.push_back(original_[index]);
      }
      for (auto [scatter, end] = scatters_.equal_range(index); scatter != end; ++scatter) {
        graph_.operators.push_back(std::move(scatter->second));
        deferred.emplace_back();
        emit_deferred(lookahead_);
      }
    }
    emit_deferred(0);
  }

  Graph& graph_;
  Users users_;
  Mesh among_;
  std::vector<Operator> original_;
  /// How many matrices are gathered ahead of their use: the most weight matrices that any one block
  /// reads, but at least 4.
  size_t lookahead_ = 4;
  /// The shape of the whole tensor, for each shard.
  std::map<TensorId, Shape> full_shapes_;
  std::map<TensorId, size_t> casts_;
  std::set<TensorId> is_cast_;
  std::vector<Gather> gathers_;
  // `scatters_` and `on_shards_` are keyed by an operator's index in `original_`.
  std::multimap<size_t, Operator> scatters_;
  std::set<size_t> on_shards_;
};

}  // namespace

void shard_weights(Graph& graph, std::vector<Learned>& learned, const Mesh& mesh) {
  if (mesh[MeshAxis::Fsdp] > 1) {
    WeightSharder(graph, mesh).run(learned);
  }
}

}  // namespace tpusim
