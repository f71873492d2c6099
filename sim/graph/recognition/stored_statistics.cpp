#include "sim/graph/recognition/stored_statistics.h"

#include <algorithm>
#include <array>

#include "sim/graph/shapes.h"

namespace tpusim {
namespace {

struct StoredSources {
  const Graph& graph;
  const Users& users;
  /// A batch norm's variance is the source under a root, and goes first.
  std::vector<TensorId> found;
  bool has_root = false;

  void add(TensorId id, bool is_under_root = false, int depth = 0) {
    constexpr int kDeepest = 8;
    const std::optional<size_t> index = users.producer(id);
    if (!index && element_count(graph.tensor(id).shape) > 1 && std::ranges::count(found, id) == 0) {
      found.insert(is_under_root ? found.begin() : found.end(), id);
      has_root |= is_under_root;
    }
    if (index && depth < kDeepest) {
      const Operator& op = graph.operators[*index];
      for (const TensorId input : op.inputs) {
        add(input, is_under_root || op.opcode == Opcode::Rsqrt || op.opcode == Opcode::Sqrt,
            depth + 1);
      }
    }
  }
};

/// Whether the vector is subtracted, perhaps after it has been scaled, as only the mean is.
bool is_subtracted(const Graph& graph, const ConeFinder& cones, TensorId id, int depth = 0) {
  return depth < 4 && std::ranges::any_of(cones.users().of(id), [&](size_t reader) {
           const Operator& op = graph.operators[reader];
           return op.opcode == Opcode::Sub || op.opcode == Opcode::Neg
                      ? op.inputs.back() == id
                      : !cones.is_data(op.result()) &&
                            is_subtracted(graph, cones, op.result(), depth + 1);
         });
}

}  // namespace

std::vector<TensorId> stored_sources(const Graph& graph, const ConeFinder& cones, TensorId id) {
  StoredSources sources{graph, cones.users()};
  sources.add(id);
  return sources.found;
}

std::vector<TensorId> stored_vectors(const Graph& graph, const ConeFinder& cones,
                                     const Cone& cone) {
  StoredSources sources{graph, cones.users()};
  for (const TensorId id : cone.sides) {
    sources.add(id);
  }
  return sources.has_root ? sources.found : std::vector<TensorId>();
}

bool complete_batch_norm(Graph& graph, const ConeFinder& cones, const Cone& cone, Operator& whole) {
  const Shape& shape = graph.tensor(cone.root).shape;
  std::vector<TensorId> vectors = stored_vectors(graph, cones, cone);
  const auto suits = [&](TensorId id) {
    return shape.size() > 1 && element_count(graph.tensor(id).shape) == shape[1] &&
           !cones.is_data(id);
  };
  // The scale may multiply the mean, and then seems subtracted too, but the walk met it later.
  const auto mean = std::find_if(vectors.begin() + 1, vectors.end(),
                                 [&](TensorId id) { return is_subtracted(graph, cones, id); });
  if (mean == vectors.end() || !std::ranges::all_of(vectors, suits)) {
    return false;
  }
  const std::array statistics{*mean, vectors[0]};
  std::erase_if(vectors, [&](TensorId id) { return std::ranges::count(statistics, id) > 0; });
  whole.inputs.insert(whole.inputs.end(), {vectors[1], vectors[0], statistics[0], statistics[1]});
  whole.attributes = NormalizationAttrs{batch_norm_axes(shape)};
  for (const TensorId id : statistics) {
    graph.tensor(id).kind = TensorKind::Constant;
  }
  return true;
}

}  // namespace tpusim
