#include "sim/studies/fit/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/config/memory_standards.h"
#include "sim/engine/auto_mesh.h"
#include "sim/engine/simulate.h"
#include "sim/studies/fit/batch_search.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The memory plans of one workload, each made once.
class Plans {
 public:
  Plans(const ChipConfig& chip, RunOptions options) : chip_(chip), options_(std::move(options)) {}

  const MemoryResult& add(Graph& graph) {
    const int64_t batch = graph.batch;
    return plans_[batch] = plan_only(graph, chip_, options_);
  }

  /// Null if the workload cannot have that batch.
  const MemoryResult* find(int64_t batch) {
    if (!plans_.contains(batch) && !refusals_.contains(batch)) {
      options_.shapes.batch = batch;
      try {
        Graph graph = load_workload(options_.workload, options_.shapes);
        plans_[batch] = plan_only(graph, chip_, options_);
      } catch (const InputError& error) {
        refusals_[batch] = error.what();
      } catch (const std::overflow_error& error) {
        refusals_[batch] = error.what();
      }
    }
    return plans_.contains(batch) ? &plans_.at(batch) : nullptr;
  }

  [[nodiscard]] size_t count() const { return plans_.size(); }
  [[nodiscard]] const std::map<int64_t, std::string>& refusals() const { return refusals_; }

 private:
  const ChipConfig& chip_;
  RunOptions options_;
  std::map<int64_t, MemoryResult> plans_;
  std::map<int64_t, std::string> refusals_;
};

/// `fit` comes with the plan of a batch that the workload is known to have.
void search(Fit& fit, Plans& plans) {
  // A workload that refuses small batches is searched from the one that it has.
  const int64_t skipped = plans.find(1) != nullptr ? 0 : fit.batch - 1;
  const int64_t found = largest_batch(
      [&](int64_t batch) {
        const MemoryResult* plan = plans.find(skipped + batch);
        return plan != nullptr ? std::optional(plan->peak_bytes) : std::nullopt;
      },
      fit.memory.capacity_bytes);
  if (found == kMaxSearchedBatch) {
    return;
  }
  fit.max_batch = found > 0 ? skipped + found : 0;
  fit.fixed_batch = plans.count() == 1 && !plans.refusals().empty();
  const int64_t next = skipped + found + 1;
  if (plans.refusals().contains(next)) {
    fit.warnings.push_back(fmt::format("the workload, not memory, rules out batch {}: {}", next,
                                       plans.refusals().at(next)));
  }
}

/// Nothing if a step of that batch is too long to simulate.
std::optional<double> remat_time_cost(ChipConfig chip, RunOptions options) {
  chip.hardware = chip.hardware.with_fast_models();
  try {
    const Graph largest = load_workload(options.workload, options.shapes);
    const auto seconds = [&](bool remat) {
      options.compile.remat = remat;
      return simulate(largest, chip, options).total.seconds;
    };
    return seconds(true) / seconds(false) - 1;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void search_with_remat(Fit& fit, const ChipConfig& chip, RunOptions options) {
  fit.max_batch_with_remat = fit.max_batch;
  if (options.compile.train && fit.max_batch && !std::exchange(options.compile.remat, true)) {
    Graph graph = load_workload(options.workload, options.shapes);
    Fit other{.batch = graph.batch};
    Plans plans(chip, options);
    other.memory = plans.add(graph);
    search(other, plans);
    fit.max_batch_with_remat = std::max(fit.max_batch, other.max_batch);
  }
  if (options.compile.train && fit.max_batch_with_remat > 0) {
    options.shapes.batch = fit.fixed_batch ? options.shapes.batch : fit.max_batch_with_remat;
    fit.remat_time_cost = remat_time_cost(chip, options);
  }
}

}  // namespace

Fit find_fit(const ChipConfig& chip, const RunOptions& options) {
  Graph graph = load_workload(options.workload, options.shapes);
  if (options.compile.auto_mesh) {
    return find_fit(chip, with_mesh(options, plan_meshes(graph, chip, options).smallest));
  }
  Fit fit{.workload_name = graph.name,
          .chip_name = chip.name,
          .memory_name = std::string(memory_name(chip)),
          .mesh = options.compile.mesh,
          .training = options.compile.train,
          .batch = graph.batch,
          .warnings = chip.warnings};
  Plans plans(chip, options);
  fit.memory = plans.add(graph);
  fit.warnings.insert(fit.warnings.end(), graph.warnings.begin(), graph.warnings.end());
  if (chip.hardware.hbm.capacity != kUnlimitedBytes) {
    search(fit, plans);
  }
  if (fit.max_batch && !options.shapes.batch) {
    const int64_t batch = std::max<int64_t>(*fit.max_batch, 1);
    if (const MemoryResult* plan = plans.find(batch)) {
      fit.batch = batch;
      fit.memory = *plan;
    }
  }
  search_with_remat(fit, chip, options);
  fit.memory.needs_remat = !fit.memory.fits && fit.batch <= fit.max_batch_with_remat;
  return fit;
}

}  // namespace tpusim
