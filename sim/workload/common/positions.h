// Finds causal masks in a file that computes them from the positions of its tokens. A reader
// follows each array whose elements depend only on their indices:
//
//   queries  0 1 2 3 (down)  --+                    1 . . .
//                              +-- compare >= -->   1 1 . .  --> and, select, convert ... --> mask
//   keys     0 1 2 3 (across) -+                    1 1 1 .
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// An array whose element at an index follows from the sum of `steps` times that index.
struct IndexPattern {
  /// The diagonals on which the sum is from `least` to `most`, with the elements on them and off
  /// them, where those are known.
  struct Band {
    double least = 0;
    double most = 0;
    std::optional<double> inside;
    std::optional<double> outside;
  };

  /// One step for each axis.
  std::vector<double> steps;
  /// Without a band, an element is the sum plus this offset.
  double offset = 0;
  /// With a band, the steps are +1 along the rows, -1 along the columns and otherwise 0.
  std::optional<Band> band;
};

/// Computes one element from an element of each operand, or gives nothing if it cannot.
using ElementFunction = std::function<std::optional<double>(const std::vector<double>&)>;

/// The pattern of an elementwise operator's result, which has the given shape. The operands' steps
/// are along the axes of that shape.
std::optional<IndexPattern> combine_patterns(
    Opcode opcode, const Shape& shape, const std::vector<std::optional<IndexPattern>>& operands,
    const ElementFunction& function);

/// The causal mask that an array of this shape holds, if it holds one.
std::optional<CausalMask> mask_of(const IndexPattern& pattern, const Shape& shape);

}  // namespace tpusim
