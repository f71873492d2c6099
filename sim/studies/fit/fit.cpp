#include "sim/studies/fit/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/compiler/training/checkpoint.h"
#include "sim/config/memory_standards.h"
#include "sim/config/slices.h"
#include "sim/config/unused_keys.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/planning.h"
#include "sim/driver/simulate.h"
#include "sim/graph/recognition/attention_sites.h"
#include "sim/studies/fit/batch_search.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// What planning one batch found.
struct BatchPlan {
  MemoryResult memory;
  /// The options with the planner's choices.
  CompileOptions options;
};

/// A cache of the memory plans of one workload under one set of options, by batch.
class Plans {
 public:
  /// `graph` is the workload loaded at the batch that `options` gives, which must fix the mesh.
  Plans(const Graph& graph, const ChipConfig& chip, RunOptions options)
      : graph_(graph), chip_(chip), options_(std::move(options)) {}

  /// The plan for a batch, or null if the workload cannot have that batch.
  const BatchPlan* find(int64_t batch) {
    if (batch == graph_.batch && !plans_.contains(batch)) {
      add(graph_, batch);
    } else if (!plans_.contains(batch) && !refusals_.contains(batch)) {
      options_.shapes.batch = batch;
      try {
        add(load_workload(options_.workload, options_.shapes), batch);
      } catch (const InputError& error) {
        refusals_[batch] = error.what();
      } catch (const std::overflow_error& error) {
        refusals_[batch] = error.what();
      }
    }
    return plans_.contains(batch) ? &plans_.at(batch) : nullptr;
  }

  /// The largest batch that fits: 0 if none does, and nothing if memory sets no limit. A good
  /// `guess` saves plans.
  std::optional<int64_t> largest(std::optional<int64_t> guess = {}) {
    if (chip_.hardware.hbm.capacity == kUnlimitedBytes) {
      return std::nullopt;
    }
    // If the workload refuses a batch of 1, the search starts from the workload's own batch.
    const int64_t skipped = find(1) != nullptr ? 0 : graph_.batch - 1;
    const int64_t found = largest_batch(
        [&](int64_t batch) {
          const BatchPlan* plan = find(skipped + batch);
          return plan != nullptr ? std::optional(plan->memory.least_bytes) : std::nullopt;
        },
        chip_.hardware.hbm.usable(), guess.value_or(0) - skipped);
    if (found == kMaxSearchedBatch) {
      return std::nullopt;
    }
    return found > 0 ? skipped + found : 0;
  }

  [[nodiscard]] bool has_one_batch() const {
    return plans_.size() == plans_.count(graph_.batch) && !refusals_.empty();
  }
  [[nodiscard]] const std::map<int64_t, std::string>& refusals() const { return refusals_; }

 private:
  void add(const Graph& graph, int64_t batch) {
    const Plan plan = plan_run(graph, chip_, options_);
    plans_[batch] = {plan.memory, plan.options()};
  }

  const Graph& graph_;
  const ChipConfig& chip_;
  RunOptions options_;
  std::map<int64_t, BatchPlan> plans_;
  std::map<int64_t, std::string> refusals_;
};

/// Plans the run, and fixes its mesh in `options`. The batch counts the examples of one replica, so
/// every batch must be tried on the same mesh.
Plan plan_on_one_mesh(const Graph& graph, const ChipConfig& chip, RunOptions& options) {
  if (options.compile.auto_mesh) {
    options = with_mesh(options, plan_meshes(graph, chip, options).smallest);
  }
  Plan plan = plan_run(graph, chip, options);
  if (slice_devices(chip) > 1 && !graph.mesh) {
    options = with_mesh(options, plan.compiled.mesh);
  }
  return plan;
}

class Fitter {
 public:
  Fitter(const Graph& graph, const ChipConfig& chip, const RunOptions& options)
      : graph_(graph), chip_(chip), options_(options) {}

  void find_batches(Fit& fit) const {
    // `max_batch` is without recomputation, unless the user gave --remat.
    RunOptions plain = options_;
    if (fit.training) {
      plain.compile.remat = plain.compile.remat.value_or(false);
    }
    std::optional<Plans> plans(std::in_place, graph_, chip_, plain);
    fit.max_batch = plans->largest();
    // To fit, a run tries recomputation before flash attention. If a run at this batch would
    // recompute, then the largest batch that runs without recomputation uses eager attention.
    if (fit.training && !options_.compile.remat && !options_.compile.attention &&
        fit.max_batch > 0 && !plans->has_one_batch() && needs_remat(*plans, *fit.max_batch)) {
      plain.compile.attention = AttentionKernel::Eager;
      fit.max_batch = plans.emplace(graph_, chip_, plain).largest();
    }
    fit.fixed_batch = fit.max_batch && plans->has_one_batch();
    if (fit.max_batch && plans->refusals().contains(*fit.max_batch + 1)) {
      fit.warnings.push_back(fmt::format("the workload, not memory, rules out batch {}: {}",
                                         *fit.max_batch + 1,
                                         plans->refusals().at(*fit.max_batch + 1)));
    }
    const int64_t largest = std::max<int64_t>(fit.max_batch.value_or(graph_.batch), 1);
    fit.batch = options_.shapes.batch || plans->find(largest) == nullptr ? graph_.batch : largest;
    fit.memory = plans->find(fit.batch)->memory;
    fit.flash = fit.max_batch > 0 && !plain.compile.attention &&
                plans->find(*fit.max_batch)->options.attention;

    fit.max_batch_with_remat = fit.max_batch;
    if (fit.training && fit.max_batch) {
      add_recomputation(fit);
    }
    fit.memory.needs_remat |=
        !fit.memory.fits && fit.training && fit.batch <= fit.max_batch_with_remat;
  }

 private:
  /// Whether a run that may recompute does so at a batch that fits without recomputation.
  [[nodiscard]] bool needs_remat(Plans& without_remat, int64_t batch) const {
    if (!without_remat.find(batch)->options.attention) {
      return false;
    }
    Plans plans(graph_, chip_, options_);
    return plans.find(batch)->memory.needs_remat;
  }

  /// The largest batch under the options that save most memory. A run plans with the others first,
  /// which takes several times as long.
  [[nodiscard]] std::optional<int64_t> guess_largest(RunOptions options) const {
    const CompileOptions given = options.compile;
    CompileOptions& compile = options.compile;
    if (!compile.attention && !find_attention(graph_).empty()) {
      compile.attention = AttentionKernel::Flash;
    }
    if (!compile.checkpoint && compile.train && has_repeated_blocks(graph_)) {
      compile.checkpoint = Checkpoint::Full;
    }
    try {
      return compile == given ? std::nullopt : Plans(graph_, chip_, options).largest();
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  void add_recomputation(Fit& fit) const {
    RunOptions options = options_;
    options.compile.remat = true;
    Plans plans(graph_, chip_, options);
    if (options_.compile.remat != true) {
      fit.max_batch_with_remat = std::max(fit.max_batch, plans.largest(guess_largest(options)));
    }
    const int64_t batch = fit.max_batch_with_remat.value_or(0);
    if (const BatchPlan* plan = batch > 0 ? plans.find(batch) : nullptr) {
      fit.flash_with_remat = !options.compile.attention && plan->options.attention;
      options.compile.attention = plan->options.attention.value_or(AttentionKernel::Eager);
      options.shapes.batch = fit.fixed_batch ? options.shapes.batch : batch;
      fit.remat_time_cost = remat_time_cost(options, plan->options.checkpoint);
    }
  }

  /// The fraction by which recomputation lengthens a step. Returns nothing if a step at the
  /// options' batch is too long to simulate.
  [[nodiscard]] std::optional<double> remat_time_cost(RunOptions options,
                                                      std::optional<Checkpoint> chosen) const {
    ChipConfig chip = chip_;
    chip.hardware = chip.hardware.with_fast_models();
    options.simulation = {};
    options.takes_account = false;
    try {
      const Graph largest = load_workload(options.workload, options.shapes);
      RunOptions recomputing = options;
      recomputing.compile.checkpoint = chosen;
      const Result with_remat = simulate(largest, chip, recomputing);
      // A step that does not fit would otherwise take more sharding.
      options = with_remat.mesh.devices() > 1 ? with_mesh(options, with_remat.mesh) : options;
      options.compile.remat = false;
      return with_remat.total.seconds / simulate(largest, chip, options).total.seconds - 1;
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  const Graph& graph_;
  const ChipConfig& chip_;
  const RunOptions& options_;
};

}  // namespace

int64_t largest_runnable_batch(const ChipConfig& chip, RunOptions options) {
  const Graph graph = load_workload(options.workload, options.shapes);
  const Plan plan = plan_on_one_mesh(graph, chip, options);
  std::optional<int64_t> largest = 0;
  for (const bool remat :
       {options.compile.remat.value_or(false), options.compile.remat.value_or(true)}) {
    options.compile.remat =
        plan.compiled.graph.is_training_step() ? std::optional(remat) : std::nullopt;
    largest = largest == 0 ? Plans(graph, chip, options).largest() : largest;
  }
  const std::optional<int64_t>& examples = options.job.examples;
  require(largest || examples,
          "batch: memory sets no limit, so there is no largest batch; give a number");
  const int64_t in_epoch =
      examples ? ceil_div(*examples, plan.compiled.mesh.replicas()) : kMaxSearchedBatch;
  return std::max<int64_t>(1, std::min({largest.value_or(in_epoch), in_epoch,
                                        plan.memory.host.value().largest_batch(graph.batch)}));
}

Fit find_fit(const ChipConfig& chip, RunOptions options) {
  const Graph graph = load_workload(options.workload, options.shapes);
  const Plan plan = plan_on_one_mesh(graph, chip, options);
  const CompileOptions& chosen = plan.options();
  Fit fit{.workload_name = graph.name,
          .chip_name = chip.name,
          .memory_name = std::string(memory_name(chip)),
          .mesh = options.compile.mesh,
          .training = plan.compiled.graph.is_training_step(),
          .warnings = chip.warnings};
  if (chosen.optimizer) {
    fit.recipe =
        fmt::format("training, {}{}",
                    chosen.precision ? fmt::format("{}, ", kPrecisionNames[*chosen.precision]) : "",
                    kOptimizerNames[*chosen.optimizer]);
  } else if (chosen.precision) {
    fit.recipe = kPrecisionNames[*chosen.precision];
  }
  for (const std::vector<std::string>& more :
       {unused_key_warnings(chip), plan.compiled.graph.warnings}) {
    fit.warnings.insert(fit.warnings.end(), more.begin(), more.end());
  }
  Fitter(graph, chip, options).find_batches(fit);
  return fit;
}

Result simulate_fit(const Fit& fit, const ChipConfig& chip, const RunOptions& options,
                    const std::function<void(double)>& progress) {
  Result result =
      simulate(chip, fit.mesh ? with_mesh(options, *fit.mesh) : options, {.progress = progress});
  result.memory = fit.memory;
  for (const std::string& warning : fit.warnings) {
    if (std::ranges::count(result.warnings, warning) == 0) {
      result.warnings.push_back(warning);
    }
  }
  return result;
}

}  // namespace tpusim
