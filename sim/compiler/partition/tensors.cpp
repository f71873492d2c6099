// Tensor parallelism, as in Megatron-LM (Shoeybi et al. 2019, Korthikanti et al. 2022). The readers
// say which weights can be sharded, and the sharding propagates forward through the operators:
//
//    x  --all-gather-->  x W1  -->  activation  -->  y W2  --reduce-scatter-->  + x
//  by tokens           by columns   by columns    partial sums               by tokens
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/partition/loops.h"
#include "sim/compiler/partition/own_optimizer.h"
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

/// How a tensor is sharded over the devices.
struct Split {
  /// The number of shards along each axis.
  Shape parts;
  /// The tensor is sharded by tokens, only to save work and memory. It is gathered before an
  /// operator that also reads sharded weights.
  bool is_by_tokens = false;
  /// Each device holds a partial sum of the tensor.
  bool is_partial = false;

  [[nodiscard]] int64_t count() const { return element_count(parts); }
};

/// The number of shards along each axis after a reshape, or empty if the new axes cannot be sharded
/// in the same way.
Shape reshaped_parts(const Shape& from, const Shape& parts, const Shape& to) {
  int64_t before = 1;
  for (size_t axis = 0; axis < from.size() && parts[axis] == 1; ++axis) {
    before *= from[axis];
  }
  int64_t left = element_count(parts);
  int64_t through = 1;
  Shape result;
  for (const int64_t size : to) {
    through *= size;
    result.push_back(through > before ? std::gcd(size, left) : 1);
    left /= result.back();
  }
  return left == 1 ? result : Shape();
}

class TensorSplitter {
 public:
  TensorSplitter(Graph& graph, const Mesh& mesh, bool by_tokens)
      : graph_(graph),
        users_(graph),
        editor_(graph, Phase::Forward),
        devices_(mesh[MeshAxis::Tensor]),
        by_tokens_(by_tokens),
        feeds_model_(graph.is_training_step() ? find_model_operands(graph) : std::vector<bool>()) {
    for (const Tensor& tensor : graph.tensors) {
      full_shapes_.push_back(tensor.shape);
      splits_.push_back({Shape(tensor.shape.size(), 1)});
      may_store_sharded_.push_back(!users_.producer(last()) && users_.of(last()).size() == 1);
      if (tensor.divisible) {
        divide(last(), tensor.divisible->axis, std::min(devices_, tensor.divisible->count));
      }
    }
    divide_vocabulary();
    for (TensorId id = 0; id < std::ssize(feeds_model_); ++id) {
      if (graph.tensor(id).kind == TensorKind::Parameter && splits_[id].count() > 1) {
        divide_state(id);
      }
    }
  }

  void run() {
    for (Operator& op : std::exchange(graph_.operators, {})) {
      block_ = op.block;
      phase_ = op.phase;
      for (TensorId& id : op.inputs) {
        id = sums_.contains(id) ? sums_.at(id) : id;
      }
      const bool stays_partial = keeps_partial_sums(op);
      for (TensorId& id : op.inputs) {
        id = stays_partial ? id : summed(id);
      }
      const TensorId result = op.result();
      Split split = op.opcode == Opcode::Reshape ? reshape(op) : follow_loops(op);
      op.copies = split.is_partial ? 1 : std::max<int64_t>(1, devices_ / split.count());
      split.is_partial |= stays_partial;
      graph_.tensor(result).shape = part_shape(result, split.parts);
      splits_[result] = std::move(split);
      if (TensorId& old = graph_.tensor(result).replaces;
          old >= 0 && graph_.tensor(old).bytes() != graph_.tensor(result).bytes()) {
        old = -1;
      }
      graph_.operators.push_back(std::move(op));
      if (users_.of(result).size() != 1 || graph_.tensor(result).is_output) {
        sums_[result] = summed(result);
      }
    }
  }

 private:
  [[nodiscard]] TensorId last() const { return static_cast<TensorId>(splits_.size()) - 1; }

  /// The shape of one shard. A size that does not divide evenly is padded.
  [[nodiscard]] Shape part_shape(TensorId id, const Shape& parts) const {
    Shape shape = full_shapes_[id];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = ceil_div(shape[axis], parts[axis]);
    }
    return shape;
  }

  void divide(TensorId id, size_t axis, int64_t parts) {
    splits_[id].parts[axis] = parts;
    graph_.tensor(id).shard(part_shape(id, splits_[id].parts), MeshAxis::Tensor, parts);
    may_store_sharded_[id] = false;
  }

  /// Shards the embedding tables and the last matmul's weights by vocabulary, if they have more
  /// entries than features.
  void divide_vocabulary() {
    const auto divide_entries = [&](TensorId id, size_t axis) {
      const Shape& shape = full_shapes_[id];
      if (graph_.tensor(id).kind == TensorKind::Parameter && shape.size() == 2 &&
          splits_[id].count() == 1 && shape[axis] > shape[1 - axis] &&
          !graph_.tensor(id).is_by_expert) {
        divide(id, axis, devices_);
      }
    };
    const Operator* head = nullptr;
    for (const Operator& op : graph_.operators) {
      head = op.kind() == OpKind::Matmul && op.phase == Phase::Forward ? &op : head;
      if (op.kind() == OpKind::Gather && op.axes()[0] == 0) {
        divide_entries(op.inputs[0], 0);
      }
    }
    if (head != nullptr) {
      const auto& labels = head->as<MatmulLabels>();
      divide_entries(head->inputs[1], labels.rhs.starts_with(labels.out.back()) ? 0 : 1);
    }
  }

  /// Shards the optimizer's state as its weights are sharded. The state is whatever the optimizer's
  /// elementwise work and transposes join to the weights.
  void divide_state(TensorId weights) {
    std::map<TensorId, Shape> seen{{weights, splits_[weights].parts}};
    for (std::vector<TensorId> open{weights}; !open.empty();) {
      const TensorId id = open.back();
      open.pop_back();
      std::vector<size_t> around(users_.of(id).begin(), users_.of(id).end());
      if (const std::optional<size_t> producer = users_.producer(id)) {
        around.push_back(*producer);
      } else if (graph_.tensor(id).kind == TensorKind::OptimizerState && splits_[id].count() == 1) {
        const auto most = std::ranges::max_element(seen[id]);
        divide(id, static_cast<size_t>(most - seen[id].begin()), *most);
      }
      for (const size_t index : around) {
        const Operator& op = graph_.operators[index];
        const bool transposes = op.opcode == Opcode::Transpose;
        if (feeds_model_[op.result()] || (!transposes && op.kind() != OpKind::Elementwise)) {
          continue;
        }
        std::vector<TensorId> joined = op.inputs;
        joined.push_back(op.result());
        for (const TensorId other : joined) {
          Shape parts = seen[id];
          for (size_t axis = 0; transposes && axis < parts.size(); ++axis) {
            const auto moved = static_cast<size_t>(op.axes()[axis]);
            parts[id == op.result() ? moved : axis] = seen[id][id == op.result() ? axis : moved];
          }
          if ((transposes || full_shapes_[other] == full_shapes_[id]) &&
              seen.emplace(other, parts).second) {
            open.push_back(other);
          }
        }
      }
    }
  }

  /// Whether the operator is linear in its partial-sum inputs. If so, the all-reduce can wait until
  /// the tensor is smaller or has been added to another partial sum.
  [[nodiscard]] bool keeps_partial_sums(const Operator& op) const {
    const auto is_partial = [&](TensorId id) { return splits_[id].is_partial; };
    const auto terms = std::ranges::count_if(op.inputs, is_partial);
    switch (op.opcode) {
      case Opcode::Add:
        return terms == std::ssize(op.inputs);
      case Opcode::Mul:
      case Opcode::Gather:
      case Opcode::Reshape:
      case Opcode::ReduceSum:
      case Opcode::AllToAll:
        return terms == 1 && is_partial(op.inputs[0]);
      default:
        return false;
    }
  }

  /// Returns the tensor resharded as `to`. The operator that reshards it is added only once,
  /// however many readers ask.
  TensorId reshard(TensorId id, Opcode opcode, const Split& to) {
    const auto [entry, is_new] = resharded_.try_emplace({id, to.parts});
    if (is_new) {
      Tensor like = editor_.tensor(id);
      like.shape = part_shape(id, to.parts);
      const std::string name = like.name + "/" + std::string(info(opcode).name);
      const int64_t among = opcode == Opcode::AllGather ? splits_[id].count() : devices_;
      entry->second = opcode == Opcode::Slice
                          ? editor_.add(name, opcode, {id}, like)
                          : editor_.add_collective(
                                name, opcode, {Mesh().with(MeshAxis::Tensor, among)}, id, like);
      graph_.operators.back().block = block_;
      graph_.operators.back().phase = phase_;
      full_shapes_.push_back(full_shapes_[id]);
      splits_.push_back(to);
      may_store_sharded_.push_back(false);
    }
    return entry->second;
  }

  TensorId summed(TensorId id) {
    if (!splits_[id].is_partial) {
      return id;
    }
    Split split{splits_[id].parts};
    const bool has_tokens = id >= std::ssize(feeds_model_) || feeds_model_[id];
    for (size_t axis = 0;
         by_tokens_ && has_tokens && split.count() == 1 && axis + 1 < split.parts.size(); ++axis) {
      if (full_shapes_[id][axis] % devices_ == 0) {
        split.parts[axis] = devices_;
        split.is_by_tokens = true;
      }
    }
    return reshard(id, split.is_by_tokens ? Opcode::ReduceScatter : Opcode::AllReduce, split);
  }

  TensorId gathered(TensorId id) {
    return splits_[id].count() == 1
               ? id
               : reshard(id, Opcode::AllGather,
                         {Shape(full_shapes_[id].size(), 1), false, splits_[id].is_partial});
  }

  /// Returns the tensor sharded as `wanted`. A graph input or constant with a single reader is
  /// stored in shards from the start, and any other tensor is sliced.
  TensorId divided(TensorId id, const Split& wanted) {
    if (splits_[id].parts == wanted.parts) {
      return id;
    }
    if (!may_store_sharded_[id]) {
      return reshard(id, Opcode::Slice,
                     {wanted.parts, wanted.is_by_tokens, splits_[id].is_partial});
    }
    for (size_t axis = 0; axis < wanted.parts.size(); ++axis) {
      divide(id, axis, wanted.parts[axis]);
    }
    return id;
  }

  Split reshape(Operator& op) {
    TensorId& input = op.inputs[0];
    const Shape& to = full_shapes_[op.result()];
    if (Shape parts = reshaped_parts(full_shapes_[input], splits_[input].parts, to);
        !parts.empty()) {
      return {std::move(parts), splits_[input].is_by_tokens};
    }
    const size_t rank = to.size();
    input = gathered(input);
    return {Shape(rank, 1)};
  }

  /// Gives each loop the largest number of shards that any input has along it. An input is gathered
  /// instead if it would take the total past the number of devices, or if it is sharded along an
  /// indivisible axis.
  Split choose_parts(Operator& op, const OperatorLoops& loops, std::map<int, int64_t>& parts) {
    const bool any_by_weights = std::ranges::any_of(op.inputs, [&](TensorId id) {
      return splits_[id].is_partial || (splits_[id].count() > 1 && !splits_[id].is_by_tokens);
    });
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      const Split& own = splits_[op.inputs[input]];
      std::map<int, int64_t> joined = parts;
      for (size_t axis = 0; axis < own.parts.size(); ++axis) {
        if (own.parts[axis] > 1) {
          int64_t& most = joined[loops.inputs[input][axis]];
          most = std::max(most, own.parts[axis]);
        }
      }
      int64_t all = 1;
      for (const auto& [loop, count] : joined) {
        all *= count;
      }
      if (all > devices_ || joined.contains(kIndivisible) || (own.is_by_tokens && any_by_weights)) {
        op.inputs[input] = gathered(op.inputs[input]);
      } else {
        parts = std::move(joined);
      }
    }
    return {.is_by_tokens = !any_by_weights && !parts.empty()};
  }

  Split follow_loops(Operator& op) {
    OperatorLoops loops = find_loops(op, full_shapes_);
    if (op.kind() == OpKind::Gather && graph_.tensor(op.inputs[0]).kind == TensorKind::Parameter) {
      // A device returns zeros for the table entries that it lacks, so the result is a partial sum.
      loops.inputs[0][op.axes()[0]] = static_cast<int>(loops.result.size());
    }
    std::map<int, int64_t> parts;
    Split split = choose_parts(op, loops, parts);
    const auto along = [&](const std::vector<int>& axes) {
      Shape counts;
      for (const int loop : axes) {
        counts.push_back(parts.contains(loop) ? parts.at(loop) : 1);
      }
      return counts;
    };
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      op.inputs[input] =
          divided(op.inputs[input], {along(loops.inputs[input]), split.is_by_tokens});
    }
    split.parts = along(loops.result);
    split.is_partial = std::ranges::any_of(
        parts, [&](const auto& loop) { return std::ranges::count(loops.result, loop.first) == 0; });
    return split;
  }

  Graph& graph_;
  Users users_;
  GraphEditor editor_;
  int64_t devices_;
  bool by_tokens_;
  /// Empty unless the graph is a training step with its own optimizer.
  std::vector<bool> feeds_model_;
  int block_ = -1;
  Phase phase_ = Phase::Forward;
  // The three vectors below are indexed by TensorId.
  std::vector<Shape> full_shapes_;
  std::vector<Split> splits_;
  std::vector<bool> may_store_sharded_;
  std::map<std::pair<TensorId, Shape>, TensorId> resharded_;
  /// The all-reduced form of each result with several readers. Such a result is summed as soon as
  /// it is made.
  std::map<TensorId, TensorId> sums_;
};

}  // namespace

void split_tensors(Graph& graph, const Mesh& mesh, bool by_tokens) {
  if (mesh[MeshAxis::Tensor] > 1) {
    TensorSplitter(graph, mesh, by_tokens).run();
  }
}

}  // namespace tpusim
