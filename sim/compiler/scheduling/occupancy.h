// The on-chip memory that each layer has in use, as a segment tree. A tensor may stay on the chip
// for thousands of layers, as a loop's results do, so nothing here walks a whole range of layers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "sim/compiler/layers/layer.h"

namespace tpusim {

class VmemOccupancy {
 public:
  /// What one layer uses, or the most that any layer of a range uses.
  struct Use {
    /// The tensors that stay on the chip.
    Allocation kept;
    /// The VMEM of those tensors and of the layer's own scratch.
    Room with_scratch;

    Use operator+(const Allocation& more) const {
      return {Allocation(kept) += more, with_scratch + more.vmem};
    }
  };

  explicit VmemOccupancy(size_t layers) : layers_(layers), nodes_(4 * layers) {}

  void keep(size_t first, size_t last, const Allocation& room) {
    edit(root(), first, last, [&](Node& node) {
      node.added += room;
      node.most = node.most + room;
    });
  }

  void set_scratch(size_t layer, const Room& scratch) {
    edit(root(), layer, layer,
         [&](Node& leaf) { leaf.most.with_scratch = leaf.added.vmem + scratch; });
  }

  [[nodiscard]] Allocation kept(size_t layer) const {
    Allocation sum;
    for (Span span = root();; span = layer <= span.left().last ? span.left() : span.right()) {
      sum += nodes_[span.node].added;
      if (span.first == span.last) {
        return sum;
      }
    }
  }

  /// The first layer from `first` to `last` whose use is too high. `is_too_high` must also hold for
  /// any higher use.
  template <typename Test>
  [[nodiscard]] std::optional<size_t> find(size_t first, size_t last,
                                           const Test& is_too_high) const {
    return find_in(root(), {}, first, last, is_too_high);
  }

 private:
  struct Node {
    /// What is kept throughout the node's layers, and is not recorded in the nodes below.
    Allocation added;
    /// The most that any of the node's layers uses, without what the nodes above have added.
    Use most;
  };

  /// A node, and the layers that it covers.
  struct Span {
    size_t node, first, last;

    [[nodiscard]] Span left() const { return {2 * node, first, (first + last) / 2}; }
    [[nodiscard]] Span right() const { return {2 * node + 1, (first + last) / 2 + 1, last}; }
  };

  [[nodiscard]] Span root() const { return {1, 0, layers_ - 1}; }

  template <typename Change>
  void edit(Span span, size_t first, size_t last, const Change& change) {
    Node& node = nodes_[span.node];
    if (first <= span.first && span.last <= last) {
      change(node);
    } else if (first <= span.last && span.first <= last) {
      edit(span.left(), first, last, change);
      edit(span.right(), first, last, change);
      const Use& a = nodes_[span.left().node].most;
      const Use& b = nodes_[span.right().node].most;
      node.most = Use{{most(a.kept.vmem, b.kept.vmem), std::max(a.kept.cmem, b.kept.cmem)},
                      most(a.with_scratch, b.with_scratch)} +
                  node.added;
    }
  }

  template <typename Test>
  [[nodiscard]] std::optional<size_t> find_in(Span span, Allocation above, size_t first,
                                              size_t last, const Test& is_too_high) const {
    const Node& node = nodes_[span.node];
    if (span.last < first || last < span.first || !is_too_high(node.most + above)) {
      return {};
    }
    if (span.first == span.last) {
      return span.first;
    }
    above += node.added;
    const std::optional<size_t> left = find_in(span.left(), above, first, last, is_too_high);
    return left ? left : find_in(span.right(), above, first, last, is_too_high);
  }

  size_t layers_;
  std::vector<Node> nodes_;
};

}  // namespace tpusim
