// Producer fusion: cheap work moves into the groups that read its result.

#include <algorithm>
#include <map>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {
namespace {

/// A chain of more operators than this is not duplicated into several readers. The limit also
/// bounds how far duplication can compound.
constexpr size_t kMostRepeated = 16;

bool is_elementwise(const Operator& op) {
  return op.kind() == OpKind::Elementwise ||
         (op.kind() == OpKind::Movement && op.opcode != Opcode::Concat);
}

bool is_transcendental(const Operator& op) { return info(op.opcode).cost.transcendental > 0; }

class ProducerFusion {
 public:
  ProducerFusion(const Graph& graph, const Placements& placements, bool only_views,
                 std::vector<FusedGroup>& groups)
      : graph_(graph),
        placements_(placements),
        only_views_(only_views),
        groups_(groups),
        readers_(graph.tensors.size()) {}

  // Visits the groups from last to first, so that a group's readers are final when it is visited.
  void run() {
    for (size_t index = groups_.size(); index-- > 0;) {
      if (!dissolve(groups_[index])) {
        note_reads(index, groups_[index].ops);
      }
    }
    std::erase_if(groups_, [](const FusedGroup& group) { return group.ops.empty(); });
  }

 private:
  void note_reads(size_t reader, const OperatorSet& ops) {
    for (const TensorRead& read : outside_reads(graph_, placements_, ops)) {
      readers_[read.tensor].push_back({reader, read.bytes});
    }
  }

  [[nodiscard]] Bytes bytes_in(const OperatorSet& ops) const {
    Bytes total;
    for (const TensorRead& read : outside_reads(graph_, placements_, ops)) {
      total += read.bytes;
    }
    return total;
  }

  bool dissolve(FusedGroup& group) {
    std::map<size_t, std::vector<TensorId>> wanted;
    Bytes apart;
    for (const size_t index : group.ops) {
      const Operator& op = graph_.operators[index];
      const bool is_view = op.opcode == Opcode::Slice || op.opcode == Opcode::Broadcast;
      if (!(only_views_ ? is_view : is_elementwise(op)) || op.results.size() > 1 ||
          placements_[op.result()].is_result) {
        return false;
      }
      const std::vector<Reader>& readers = readers_[op.result()];
      apart += readers.empty() ? Bytes(0) : placements_[op.result()].bytes;
      for (const Reader& reader : readers) {
        const OperatorSet& ops = groups_[reader.group].ops;
        const OpKind last = graph_.operators[ops.back()].kind();
        // A matmul that reads only a slice of a tensor has too few steps to stream the whole
        // tensor, so the tensor's producer is not fused into the matmul.
        const bool is_sliced_for_matmul =
            groups_[reader.group].matrix && reader.bytes < placements_[op.result()].bytes;
        if (last == OpKind::Collective || last == OpKind::Attention || is_sliced_for_matmul) {
          return false;
        }
        wanted[reader.group].push_back(op.result());
        apart += reader.bytes;
      }
    }
    apart += bytes_in(group.ops);

    std::map<size_t, OperatorSet> moved;
    std::map<size_t, int> copies;
    Bytes fused;
    for (const auto& [reader, tensors] : wanted) {
      const OperatorSet& ops = moved[reader] = ancestors(graph_, placements_, group.ops, tensors);
      fused += bytes_in(ops);
      for (const size_t index : ops) {
        if (++copies[index] > 1 &&
            (ops.size() > kMostRepeated || is_transcendental(graph_.operators[index]))) {
          return false;
        }
      }
    }
    if (fused > apart) {
      return false;
    }
    for (const auto& [reader, ops] : moved) {
      OperatorSet& all = groups_[reader].ops;
      all.insert(all.end(), ops.begin(), ops.end());
      std::ranges::sort(all);
      note_reads(reader, ops);
    }
    group.ops.clear();
    return true;
  }

  struct Reader {
    size_t group;
    Bytes bytes;
  };

  const Graph& graph_;
  const Placements& placements_;
  bool only_views_;
  std::vector<FusedGroup>& groups_;
  std::vector<std::vector<Reader>> readers_;
};

}  // namespace

void fuse_producers(const Graph& graph, const Placements& placements, bool only_views,
                    std::vector<FusedGroup>& groups) {
  ProducerFusion(graph, placements, only_views, groups).run();
}

}  // namespace tpusim
