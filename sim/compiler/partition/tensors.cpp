// Tensor parallelism, as in Megatron-LM (Shoeybi et al. 2019, Korthikanti et al. 2022). The readers
// say which weights can be divided, and the rest follows forward through the operators:
//
//    x  --all-gather-->  x W1  -->  activation  -->  y W2  --reduce-scatter-->  + x
//  by tokens           by columns   by columns    partial sums               by tokens
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/partition/loops.h"
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

/// How the devices hold a tensor.
struct Split {
  /// The parts that each axis is in.
  Shape parts;
  /// It is divided only to save work and room, and is gathered where divided weights meet it.
  bool is_by_tokens = false;
  /// Each device has a term of it.
  bool is_partial = false;

  [[nodiscard]] int64_t count() const { return element_count(parts); }
};

/// The parts after a reshape; empty if the new axes cannot be divided alike.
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
        by_tokens_(by_tokens) {
    for (const Tensor& tensor : graph.tensors) {
      wholes_.push_back(tensor.shape);
      splits_.push_back({Shape(tensor.shape.size(), 1)});
      is_free_.push_back(!users_.producer(last()) && users_.of(last()).size() == 1);
      if (tensor.divisible) {
        divide(last(), tensor.divisible->axis, std::min(devices_, tensor.divisible->count));
      }
    }
    divide_vocabulary();
  }

  void run() {
    for (Operator& op : std::exchange(graph_.operators, {})) {
      block_ = op.block;
      for (TensorId& id : op.inputs) {
        id = sums_.contains(id) ? sums_.at(id) : id;
      }
      const bool stays_partial = passes_terms(op);
      for (TensorId& id : op.inputs) {
        id = stays_partial ? id : summed(id);
      }
      const TensorId result = op.result();
      Split split = op.opcode == Opcode::Reshape ? reshape(op) : follow_loops(op);
      op.copies = split.is_partial ? 1 : std::max<int64_t>(1, devices_ / split.count());
      split.is_partial |= stays_partial;
      graph_.tensor(result).shape = part_shape(result, split.parts);
      splits_[result] = std::move(split);
      graph_.operators.push_back(std::move(op));
      if (users_.of(result).size() != 1 || graph_.tensor(result).is_output) {
        sums_[result] = summed(result);
      }
    }
  }

 private:
  [[nodiscard]] TensorId last() const { return static_cast<TensorId>(splits_.size()) - 1; }

  /// A size that does not divide is padded.
  [[nodiscard]] Shape part_shape(TensorId id, const Shape& parts) const {
    Shape shape = wholes_[id];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = ceil_div(shape[axis], parts[axis]);
    }
    return shape;
  }

  void divide(TensorId id, size_t axis, int64_t parts) {
    splits_[id].parts[axis] = parts;
    graph_.tensor(id).shard(part_shape(id, splits_[id].parts), MeshAxis::Tensor, parts);
    is_free_[id] = false;
  }

  /// Tables that are looked up, and the last product's weights, where they have more entries than
  /// features.
  void divide_vocabulary() {
    const auto divide_entries = [&](TensorId id, size_t axis) {
      const Shape& shape = wholes_[id];
      if (graph_.tensor(id).kind == TensorKind::Parameter && shape.size() == 2 &&
          splits_[id].count() == 1 && shape[axis] > shape[1 - axis] &&
          !graph_.tensor(id).is_by_expert) {
        divide(id, axis, devices_);
      }
    };
    const Operator* head = nullptr;
    for (const Operator& op : graph_.operators) {
      head = op.kind() == OpKind::Matmul ? &op : head;
      if (op.kind() == OpKind::Gather && op.axes()[0] == 0) {
        divide_entries(op.inputs[0], 0);
      }
    }
    if (head != nullptr) {
      const auto& labels = head->as<MatmulLabels>();
      divide_entries(head->inputs[1], labels.rhs.starts_with(labels.out.back()) ? 0 : 1);
    }
  }

  /// Whether the operator is linear in what is partial, so that the sum can wait until it is
  /// smaller or has met another.
  [[nodiscard]] bool passes_terms(const Operator& op) const {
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

  /// The same tensor as `to` says, by an operator that is added only once.
  TensorId convert(TensorId id, Opcode opcode, const Split& to) {
    const auto [entry, is_new] = converted_.try_emplace({id, to.parts});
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
      wholes_.push_back(wholes_[id]);
      splits_.push_back(to);
      is_free_.push_back(false);
    }
    return entry->second;
  }

  TensorId summed(TensorId id) {
    if (!splits_[id].is_partial) {
      return id;
    }
    Split split{splits_[id].parts};
    for (size_t axis = 0; by_tokens_ && split.count() == 1 && axis + 1 < split.parts.size();
         ++axis) {
      if (wholes_[id][axis] % devices_ == 0) {
        split.parts[axis] = devices_;
        split.is_by_tokens = true;
      }
    }
    return convert(id, split.is_by_tokens ? Opcode::ReduceScatter : Opcode::AllReduce, split);
  }

  TensorId gathered(TensorId id) {
    return splits_[id].count() == 1
               ? id
               : convert(id, Opcode::AllGather,
                         {Shape(wholes_[id].size(), 1), false, splits_[id].is_partial});
  }

  /// A tensor that is given, and has no other reader, is stored in parts to begin with.
  TensorId divided(TensorId id, const Split& wanted) {
    if (splits_[id].parts == wanted.parts) {
      return id;
    }
    if (!is_free_[id]) {
      return convert(id, Opcode::Slice,
                     {wanted.parts, wanted.is_by_tokens, splits_[id].is_partial});
    }
    for (size_t axis = 0; axis < wanted.parts.size(); ++axis) {
      divide(id, axis, wanted.parts[axis]);
    }
    return id;
  }

  Split reshape(Operator& op) {
    TensorId& input = op.inputs[0];
    const Shape& to = wholes_[op.result()];
    if (Shape parts = reshaped_parts(wholes_[input], splits_[input].parts, to); !parts.empty()) {
      return {std::move(parts), splits_[input].is_by_tokens};
    }
    const size_t rank = to.size();
    input = gathered(input);
    return {Shape(rank, 1)};
  }

  /// Gives each loop the most parts that an input has along it. An input that would take the whole
  /// past the devices, or that has parts along no loop, is gathered instead.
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
      if (all > devices_ || joined.contains(kWhole) || (own.is_by_tokens && any_by_weights)) {
        op.inputs[input] = gathered(op.inputs[input]);
      } else {
        parts = std::move(joined);
      }
    }
    return {.is_by_tokens = !any_by_weights && !parts.empty()};
  }

  Split follow_loops(Operator& op) {
    OperatorLoops loops = find_loops(op, wholes_);
    if (op.kind() == OpKind::Gather && graph_.tensor(op.inputs[0]).kind == TensorKind::Parameter) {
      // A device gives zeros for the entries that it lacks.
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
  int block_ = -1;
  // By tensor.
  std::vector<Shape> wholes_;
  std::vector<Split> splits_;
  std::vector<bool> is_free_;
  std::map<std::pair<TensorId, Shape>, TensorId> converted_;
  /// What has several readers is summed at once.
  std::map<TensorId, TensorId> sums_;
};

}  // namespace

void split_tensors(Graph& graph, const Mesh& mesh, bool by_tokens) {
  if (mesh[MeshAxis::Tensor] > 1) {
    TensorSplitter(graph, mesh, by_tokens).run();
  }
}

}  // namespace tpusim
