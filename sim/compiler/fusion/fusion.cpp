#include "sim/compiler/fusion/fusion.h"

#include <algorithm>
#include <tuple>

namespace tpusim {
namespace {

/// A fused loop that keeps a row in VMEM double-buffers it: two rows coming in and two going out.
constexpr int64_t kRowBuffers = 4;

/// PyTorch's softmax and layer norm keep a row of up to this many elements in registers.
constexpr int64_t kLongestEagerRow = 1024;

bool reduces(const Operator& op) {
  return op.kind() == OpKind::Reduction || op.kind() == OpKind::Pooling;
}

/// Grows groups forward: an operator joins the group that produces its input, if it loops over the
/// same elements.
class ConsumerFusion {
 public:
  ConsumerFusion(const Graph& graph, const Placements& placements, const ChipConfig& chip)
      : graph_(graph), placements_(placements), chip_(chip), origins_(graph.tensors.size()) {}

  std::vector<FusedGroup> run() {
    for (size_t index = 0; index < graph_.operators.size(); ++index) {
      if (!placements_.is_view(graph_.operators[index])) {
        add(index);
      }
    }
    std::ranges::sort(groups_, {}, &Group::position);
    std::vector<FusedGroup> fused;
    fused.reserve(groups_.size());
    for (Group& group : groups_) {
      fused.push_back(std::move(group.fused));
    }
    return fused;
  }

 private:
  struct Group {
    FusedGroup fused;
    /// The number of elements that the group loops over.
    int64_t elements = 0;
    /// The group's position in the execution order. A group can be postponed until another group
    /// reads from it.
    size_t position = 0;
    bool is_read = false;
  };

  /// How much of a tensor exists while its group's loop is still running.
  enum class Ready : uint8_t { Element, Row, OnlyAtEnd };

  struct Origin {
    std::optional<size_t> group;
    Ready ready = Ready::Element;
  };

  Origin& origin(TensorId id) { return origins_[placements_[id].storage]; }
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }

  [[nodiscard]] int64_t loop_elements(const Operator& op) const {
    return elements(reduces(op) ? op.inputs[0] : op.result());
  }

  /// Whether PyTorch has one kernel for the operator and the group: a matmul and its bias, or a
  /// normalization and its statistics.
  [[nodiscard]] bool is_one_kernel(const Operator& op, const FusedGroup& group) const {
    const Operator& last = graph_.operators[group.ops.back()];
    if (last.kind() == OpKind::Matmul) {
      return op.opcode == Opcode::Add && std::ranges::any_of(op.inputs, [&](TensorId id) {
               return placements_[id].is_given && graph_.tensor(id).shape.size() == 1;
             });
    }
    return last.kind() == OpKind::Reduction && last.as<ReductionAttrs>().statistic;
  }

  bool may_join(const Operator& op, size_t index, TensorId through) {
    const Group& group = groups_[index];
    if (chip_.compiler.is_eager && !is_one_kernel(op, group.fused)) {
      return false;
    }
    const bool follows_loop = op.kind() == OpKind::Elementwise || op.kind() == OpKind::Reduction ||
                              op.opcode == Opcode::Reshape ||
                              (op.kind() == OpKind::Pooling && !group.fused.matrix);
    const bool same_loop =
        elements(through) == group.elements && loop_elements(op) == group.elements;
    const bool on_rows =
        origin(through).ready == Ready::Row && op.kind() != OpKind::Pooling &&
        (loop_elements(op) == group.elements || loop_elements(op) == elements(through));
    const bool same_phase = graph_.operators[group.fused.ops[0]].phase == op.phase;
    // A matmul's results take the place of its sums in VMEM.
    const bool fits_sums = !group.fused.matrix ||
                           element_bits(graph_.tensor(op.result()).type) <= 8 * kAccumulatorBytes;
    const bool may_follow = chip_.compiler.fused_update || op.phase != Phase::Update ||
                            graph_.tensor(through).replaces < 0;
    return same_phase && may_follow && follows_loop && fits_sums && (same_loop || on_rows) &&
           std::ranges::all_of(op.inputs, [&](TensorId input) {
             const Origin& from = origin(input);
             if (from.group == index) {
               return from.ready != Ready::OnlyAtEnd;
             }
             return !from.group || !group.is_read || groups_[*from.group].position < group.position;
           });
  }

  std::optional<size_t> group_to_join(const Operator& op) {
    // Recomputed elementwise work ranks last as a group for other work to join, because producer
    // fusion can later move it into its reader.
    const auto rank = [&](size_t group) {
      const Operator& first = graph_.operators[groups_[group].fused.ops[0]];
      return std::pair(
          op.is_recomputed || !first.is_recomputed || first.kind() != OpKind::Elementwise,
          groups_[group].position);
    };
    std::optional<size_t> latest;
    for (const TensorId input : op.inputs) {
      const std::optional<size_t> group = origin(input).group;
      if (chip_.compiler.fusion && group && may_join(op, *group, input) &&
          (!latest || rank(*group) > rank(*latest))) {
        latest = group;
      }
    }
    return latest;
  }

  /// A loop can go on past a reduction only if it keeps the reduced row in VMEM meanwhile. The
  /// tiles of a matmul do not hold whole rows.
  [[nodiscard]] Ready readiness(const Operator& op, const Group& group) const {
    if (op.kind() == OpKind::Attention || op.kind() == OpKind::Collective) {
      return Ready::OnlyAtEnd;
    }
    if (!reduces(op)) {
      return elements(op.result()) == group.elements ? Ready::Element : Ready::Row;
    }
    const Bytes row(elements(op.inputs[0]) / elements(op.result()) * kAccumulatorBytes);
    const Bytes longest =
        chip_.compiler.is_eager ? Bytes(kLongestEagerRow * kAccumulatorBytes) : kUnlimitedBytes;
    const bool kept = op.kind() == OpKind::Reduction && !chip_.compiler.reduction_ends_fusion &&
                      !group.fused.matrix && row <= longest &&
                      row.count() <= chip_.hardware.vmem.capacity.count() / kRowBuffers;
    return kept ? Ready::Row : Ready::OnlyAtEnd;
  }

  void add(size_t index) {
    const Operator& op = graph_.operators[index];
    const size_t joined = group_to_join(op).value_or(groups_.size());
    if (joined == groups_.size()) {
      groups_.push_back({.elements = loop_elements(op), .position = index});
    }
    Group& group = groups_[joined];
    group.fused.ops.push_back(index);
    if (op.runs_on_arrays()) {
      group.fused.matrix = index;
    }
    for (const TensorId input : op.inputs) {
      if (const std::optional<size_t> from = origin(input).group; from && from != joined) {
        groups_[*from].is_read = true;
        group.position = groups_[*from].position > group.position ? index : group.position;
      }
    }
    for (const TensorId id : op.results) {
      origin(id) = {joined, readiness(op, group)};
    }
  }

  const Graph& graph_;
  const Placements& placements_;
  const ChipConfig& chip_;
  std::vector<Group> groups_;
  std::vector<Origin> origins_;
};

/// Finds each group's HBM traffic. A group writes the graph's results, and the tensors that another
/// group reads and does not compute for itself.
void find_traffic(const Graph& graph, const Placements& placements,
                  std::vector<FusedGroup>& groups) {
  std::vector<bool> is_read(graph.tensors.size());
  for (FusedGroup& group : groups) {
    group.reads = outside_reads(graph, placements, group.ops);
    for (const TensorRead& read : group.reads) {
      is_read[read.tensor] = true;
    }
  }
  for (FusedGroup& group : groups) {
    for (const size_t index : group.ops) {
      for (const TensorId id : graph.operators[index].results) {
        if (is_read[id] || placements[id].is_result) {
          group.writes.push_back(id);
        }
      }
    }
  }
}

}  // namespace

const Operator& main_operator(const Graph& graph, const FusedGroup& group) {
  const auto elements = [&](size_t index) {
    return element_count(graph.tensor(graph.operators[index].result()).shape);
  };
  const auto rank = [&](size_t index) {
    const Operator& op = graph.operators[index];
    return std::tuple(
        op.phase != graph.operators[group.ops.back()].phase, op.is_recomputed,
        op.kind() == OpKind::Movement ? 2 : (op.kind() == OpKind::Elementwise ? 1 : 0),
        op.kind() == OpKind::Elementwise && elements(index) < elements(group.ops.back()));
  };
  return graph.operators[group.matrix.value_or(std::ranges::min(group.ops, {}, rank))];
}

std::string layer_name(const Graph& graph, const FusedGroup& group) {
  return main_operator(graph, group).name + (group.repeated ? " (recomputed)" : "");
}

std::vector<FusedGroup> fuse(const Graph& graph, const Placements& placements,
                             const ChipConfig& chip) {
  std::vector<FusedGroup> groups = ConsumerFusion(graph, placements, chip).run();
  if (chip.compiler.fusion) {
    fuse_producers(graph, placements, /*only_views=*/chip.compiler.is_eager, groups);
  }
  find_traffic(graph, placements, groups);
  for (FusedGroup& group : groups) {
    group.repeated = main_operator(graph, group).is_recomputed;
  }
  return groups;
}

}  // namespace tpusim
