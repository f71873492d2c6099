// Where each tensor lies in HBM.
#pragma once

#include <vector>

#include "models/base/units.h"
#include "sim/compiler/passes/layout.h"

namespace tpusim {

struct Placement {
  Layout layout;
  /// The number of elements, padding included.
  int64_t elements = 0;
  Bytes bytes;
  uint64_t address = 0;
  /// The tensor that owns this memory: the tensor itself, unless it is a view (a reshape or
  /// transpose that moves no data).
  TensorId storage = -1;
  /// No operator writes the tensor.
  bool is_given = true;
  /// The tensor, or a view of it, is a result of the graph.
  bool is_result = false;
  /// The KV cache tensor that this tensor's memory holds: the tensor itself or a view of it. It is
  /// -1 if the memory holds no KV cache.
  TensorId cache = -1;
};

class Placements {
 public:
  Placements() = default;
  /// Chooses a layout and an address for each of the graph's tensors. Without `least_padding`,
  /// the dimensions that are slow on the lanes stay off them.
  Placements(const Graph& graph, const CompilerPolicy& policy, bool least_padding);

  /// Whether the lanes hold a matmul's batch dimension, so that a block of a few groups uses only a
  /// few lanes of each tile, or an image's few features, so that each tap takes a fold.
  [[nodiscard]] bool has_slow_lanes(const Graph& graph, const CompilerPolicy& policy) const;

  [[nodiscard]] bool empty() const { return all_.empty(); }
  const Placement& operator[](TensorId id) const { return all_[id]; }

  /// Whether the operator only gives its input another shape.
  [[nodiscard]] bool is_view(const Operator& op) const {
    return (*this)[op.result()].storage != op.result();
  }

 private:
  Placement& at(TensorId id) { return all_[id]; }
  void lay_out_result(const Graph& graph, const Operator& op, TensorId id, LayoutUse use,
                      const std::set<int>& off_lanes, const CompilerPolicy& policy);
  void assign_addresses(const Graph& graph);

  std::vector<Placement> all_;
};

}  // namespace tpusim
