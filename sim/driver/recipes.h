// The recipes by which one mesh can run a global batch: how many batches it accumulates, what it
// recomputes and what it offloads. Only the choices that the options leave open are varied.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/driver/sketch.h"

namespace tpusim {

/// A workload, loaded at any batch that it can have.
class Batches {
 public:
  /// `graph` is the workload as `options` load it, and must outlive this. If the options name no
  /// workload, it has no other batch.
  Batches(const Graph& graph, const RunOptions& options);

  [[nodiscard]] const Graph& own() const { return graph_; }
  /// Throws InputError if the workload cannot have the batch.
  [[nodiscard]] Graph load(int64_t batch) const;
  /// Null if the workload cannot have the batch.
  const Sketch* sketch(int64_t batch);

 private:
  const Graph& graph_;
  std::string workload_;
  WorkloadOptions shapes_;
  std::map<int64_t, std::optional<Sketch>> sketches_;
};

struct Recipe {
  /// The options of the run, with the batch of one replica.
  RunOptions options;
  Estimate estimate;
};

class Recipes {
 public:
  /// `options` fix the mesh, each of whose replicas takes `examples` in a step. Throws InputError
  /// if it cannot.
  Recipes(Batches& batches, const ChipConfig& chip, RunOptions options, int64_t examples);

  /// The estimated time of the recipe that saves no memory, which no other beats.
  [[nodiscard]] double least_seconds() const { return plain_.estimate.seconds; }
  /// The recipes that are estimated to fit, the fastest first.
  std::vector<Recipe> fitting();
  /// The recipe that needs the least HBM among those that were estimated.
  [[nodiscard]] const Recipe& smallest() const { return smallest_; }

 private:
  std::optional<Recipe> sketch(RunOptions options, int64_t batch);
  [[nodiscard]] bool fits(const Recipe& recipe) const;
  std::optional<Recipe> with_largest_batch(const RunOptions& options, int64_t above);
  void vary_checkpoints(RunOptions options, std::map<Checkpoint, int64_t>& largest,
                        std::vector<Recipe>& found);

  Batches* batches_;
  const ChipConfig* chip_;
  RunOptions options_;
  int64_t examples_;
  /// The batches that divide `examples_`, the largest first.
  std::vector<int64_t> sizes_;
  Recipe plain_;
  Recipe smallest_;
};

}  // namespace tpusim
