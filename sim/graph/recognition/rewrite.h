// Collects changes to a graph, and makes them all at the end. Until then the indices of its
// operators stay valid, and so does a `Users` of it.
#pragma once

#include <map>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// Keeps the operators in their order, except that each is preceded by those that compute its
/// inputs.
void sort_operators(Graph& graph);

class Rewrite {
 public:
  explicit Rewrite(Graph& graph) : graph_(graph) {}

  /// Adds an operator, which will stand just before the first reader of its result.
  TensorId add(Operator op, const Shape& shape, DataType type);

  /// Gives operator `index` another opcode, attributes and inputs, and returns it for more changes.
  Operator& replace(size_t index, Opcode opcode, Attributes attributes,
                    std::vector<TensorId> inputs);

  /// Removes an operator whose result another operator now gives.
  void erase(size_t index) { changed_[index] = {}; }

  /// Moves an operator into the update, just before the first reader of its result.
  void postpone(size_t index);

  /// The readers of operator `index` read `with` instead, which has the result's shape.
  void bypass(size_t index, TensorId with);

  /// Makes the changes, and erases whatever has lost its last reader. Weights and inputs stay.
  void apply();

 private:
  Graph& graph_;
  std::map<size_t, Operator> changed_;
  std::vector<Operator> added_;
  std::map<TensorId, TensorId> substitutes_;
};

}  // namespace tpusim
