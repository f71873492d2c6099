// Fully sharded data parallelism (Rajbhandari et al., "ZeRO", 2020). With one matrix a block:
//
//   links    | gather 2 | gather 3 |  ...  | gather 2 | scatter 3 | gather 1 | scatter 2 |
//   arrays   | forward 1 | forward 2 | ... |    backward 3    |       backward 2       |
#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/partition/own_optimizer.h"
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

class WeightSharder {
 public:
  WeightSharder(Graph& graph, const Mesh& mesh, bool has_own_optimizer)
      : graph_(graph),
        users_(graph),
        has_own_optimizer_(has_own_optimizer),
        in_update_(has_own_optimizer ? find_matrix_updates(graph)
                                     : std::vector<bool>(graph.operators.size())),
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
    shard_update();
    find_gathers();
    emit();
    emit_update();
  }

 private:
  struct Gather {
    Operator op;
    size_t first_reader;
  };

  [[nodiscard]] Shape shard_of(const Tensor& tensor) const {
    return {ceil_div(element_count(tensor.shape), among_.devices())};
  }

  void shard(TensorId id) {
    Tensor& tensor = graph_.tensor(id);
    full_shapes_[id] = tensor.shape;
    tensor.shard(shard_of(tensor), MeshAxis::Fsdp, among_.devices());
    tensor.layout.reset();
  }

  /// Rewrites an operator's attributes for flat shards, which have only one axis.
  static void flatten(Operator& op) {
    if (op.opcode == Opcode::Transpose || op.opcode == Opcode::Broadcast) {
      op.opcode = op.opcode == Opcode::Transpose ? Opcode::Reshape : Opcode::Copy;
    }
    const bool needs_axis = op.kind() == OpKind::Reduction || op.opcode == Opcode::Concat;
    op.attributes =
        axis_attributes(op.opcode, needs_axis ? std::vector<int>{0} : std::vector<int>{});
  }

  /// Whether the operator only casts a shard. A step that brings its own optimizer also rearranges
  /// weights, and slices one layer's matrix from a stack, so that only that matrix is gathered.
  [[nodiscard]] bool prepares_shard(const Operator& op) const {
    const Shape& shape = graph_.tensor(op.result()).shape;
    const bool gives_matrix =
        std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) > 1;
    const bool rearranges = op.opcode == Opcode::Transpose || op.opcode == Opcode::Reshape ||
                            (op.opcode == Opcode::Slice && gives_matrix);
    return (op.opcode == Opcode::Convert || (has_own_optimizer_ && rearranges)) &&
           full_shapes_.contains(op.inputs[0]);
  }

  /// Shards the weight matrices and their optimizer state. A cast of a weight is done before the
  /// all-gather, so its result is sharded too.
  void find_shards() {
    for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
      if (is_worth_sharding(graph_.tensor(id))) {
        shard(id);
      }
    }
    std::map<int, std::set<TensorId>> by_block;
    for (size_t index = 0; index < original_.size(); ++index) {
      Operator& op = original_[index];
      if (!in_update_[index] && prepares_shard(op)) {
        flatten(op);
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

  /// Adds a reduce-scatter after `producer`, the operator that computes the gradient, and returns
  /// the gradient's shard.
  TensorId reduce_scatter(TensorId id, size_t producer) {
    Tensor part = graph_.tensor(id);
    part = {.name = part.name,
            .shape = part.shape,
            .type = part.type,
            .kind = TensorKind::Gradient,
            .shards = part.shards};
    part.shard(shard_of(part), MeshAxis::Fsdp, among_.devices());
    const TensorId result = GraphEditor(graph_, Phase::Backward).add_tensor(part);
    scatters_.emplace(producer,
                      Operator{part.name + "/reduce_scatter",
                               Opcode::ReduceScatter,
                               CollectiveAttrs{among_, false, static_cast<int64_t>(lookahead_)},
                               {id},
                               {result},
                               Phase::Backward});
    return result;
  }

  /// Makes the step's own optimizer work on shards.
  void shard_update() {
    std::map<TensorId, TensorId> parts;
    const auto is_whole = [&](TensorId id) {
      return !full_shapes_.contains(id) && element_count(graph_.tensor(id).shape) > 1;
    };
    for (size_t index = 0; index < original_.size(); ++index) {
      if (!in_update_[index]) {
        continue;
      }
      Operator& op = original_[index];
      for (TensorId& id : op.inputs) {
        if (is_whole(id)) {
          const auto [part, is_new] = parts.try_emplace(id);
          part->second = is_new ? part_for_update(id, index) : part->second;
          id = part->second;
        }
      }
      flatten(op);
      if (is_whole(op.result())) {
        shard(op.result());
      } else {
        Shape& scalar = graph_.tensor(op.result()).shape;
        scalar.resize(std::min<size_t>(scalar.size(), 1));
      }
    }
  }

  /// This device's part of a whole tensor that the operator `reader` of the update reads. A
  /// gradient is reduce-scattered. Every device has all of any other tensor, such as a mask, and
  /// slices it.
  TensorId part_for_update(TensorId id, size_t reader) {
    const Tensor whole = graph_.tensor(id);
    if (const std::optional<size_t> producer = users_.producer(id);
        producer && original_[*producer].phase == Phase::Backward) {
      return reduce_scatter(id, *producer);
    }
    const TensorId part = GraphEditor(graph_, Phase::Update)
                              .add_tensor({whole.name + "/shard", shard_of(whole), whole.type});
    slices_.emplace(reader,
                    Operator{whole.name + "/shard", Opcode::Slice, MovementAttrs{}, {id}, {part}});
    return part;
  }

  /// Adds the reduce-scatter of a gradient, and returns the gradient's shard. Casts and sums of
  /// gradients are moved after the reduce-scatter, so they work on shards.
  TensorId scattered(TensorId id) {
    const std::optional<size_t> index = users_.producer(id);
    const Tensor whole = graph_.tensor(id);
    if (index && (users_.of(id).size() > 1 || (original_[*index].opcode != Opcode::Convert &&
                                               original_[*index].opcode != Opcode::Add))) {
      return reduce_scatter(id, *index);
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
        if (!full_shapes_.contains(id) || casts_.contains(op.result()) || in_update_[index]) {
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

  /// Emits the casts that lead to a shard, unless they have been emitted.
  void emit_casts(TensorId id) {
    std::vector<size_t> chain;
    for (; casts_.contains(id) && is_cast_.insert(id).second;
         id = original_[chain.back()].inputs[0]) {
      chain.push_back(casts_.at(id));
    }
    for (auto index = chain.rbegin(); index != chain.rend(); ++index) {
      graph_.operators.push_back(original_[*index]);
    }
  }

  /// Writes the operators back in their new order. Each all-gather starts `lookahead_` matrices
  /// before its first reader, and an operator that reads a reduce-scatter is deferred by as many
  /// reduce-scatters.
  void emit() {
    graph_.operators.reserve(original_.size() + gathers_.size() + scatters_.size());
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
        emit_casts(gathers_[started].op.inputs[0]);
        graph_.operators.push_back(std::move(gathers_[started].op));
      }
      if (on_shards_.contains(index)) {
        deferred.back().push_back(index);
      } else if (waits_for_update(index)) {
        update_.push_back(index);
      } else if (!casts_.contains(original_[index].result())) {
        graph_.operators.push_back(std::move(original_[index]));
      }
      for (auto [scatter, end] = scatters_.equal_range(index); scatter != end; ++scatter) {
        graph_.operators.push_back(std::move(scatter->second));
        deferred.emplace_back();
        emit_deferred(lookahead_);
      }
    }
    emit_deferred(0);
  }

  /// Whether the operator is part of the step's own update, or reads what that computes.
  bool waits_for_update(size_t index) {
    const Operator& op = original_[index];
    const bool waits =
        in_update_[index] || op.phase == Phase::Update ||
        std::ranges::any_of(op.inputs, [&](TensorId id) { return updated_.contains(id); });
    if (waits) {
      updated_.insert(op.result());
    }
    return waits;
  }

  void emit_update() {
    const auto append = [&](Operator op) {
      std::ranges::for_each(op.inputs, [&](TensorId id) { emit_casts(id); });
      graph_.operators.emplace_back(std::move(op)).phase = Phase::Update;
    };
    for (const size_t index : update_) {
      for (auto [slice, end] = slices_.equal_range(index); slice != end; ++slice) {
        append(slice->second);
      }
      append(original_[index]);
    }
    // A shard cannot take the place of a donated argument that is whole, nor the reverse.
    for (Tensor& tensor : graph_.tensors) {
      if (tensor.replaces >= 0 && graph_.tensor(tensor.replaces).bytes() != tensor.bytes()) {
        tensor.replaces = -1;
      }
    }
  }

  Graph& graph_;
  Users users_;
  bool has_own_optimizer_;
  /// For each operator in `original_`, whether it is part of the step's own update of a matrix.
  std::vector<bool> in_update_;
  Mesh among_;
  std::vector<Operator> original_;
  /// How many matrices are gathered ahead of their use: the most weight matrices that any one block
  /// reads, but at least 4.
  size_t lookahead_ = 4;
  /// The shape of the whole tensor, for each shard.
  std::unordered_map<TensorId, Shape> full_shapes_;
  std::unordered_map<TensorId, size_t> casts_;
  std::unordered_set<TensorId> is_cast_;
  std::vector<Gather> gathers_;
  // The next four members hold, or are keyed by, an operator's index in `original_`.
  std::multimap<size_t, Operator> slices_;
  std::vector<size_t> update_;
  std::multimap<size_t, Operator> scatters_;
  std::unordered_set<size_t> on_shards_;
  /// The results of the operators in `update_`.
  std::unordered_set<TensorId> updated_;
};

}  // namespace

void shard_weights(Graph& graph, std::vector<Learned>& learned, const Mesh& mesh) {
  if (mesh[MeshAxis::Fsdp] > 1) {
    WeightSharder(graph, mesh, learned.empty() && graph.is_training_step()).run(learned);
  }
}

}  // namespace tpusim
