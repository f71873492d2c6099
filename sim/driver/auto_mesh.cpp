#include "sim/driver/auto_mesh.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/compiler/partition/partition.h"
#include "sim/config/slices.h"
#include "sim/driver/compiled_run.h"
#include "sim/driver/option_table.h"
#include "sim/driver/planning.h"
#include "sim/driver/recipes.h"
#include "sim/support/error.h"

namespace tpusim {

namespace {

/// The trials are bounded by the operators of the workloads that they simulate: those of all
/// meshes, and of one mesh's recipes.
constexpr size_t kOperatorsOfMeshes = 6000;
constexpr size_t kOperatorsOfRecipes = 1500;
constexpr size_t kFewestMeshes = 3;
/// A recipe is not tried if its estimate is this much worse than that of its mesh's best.
constexpr double kRecipeMargin = 1.2;

int64_t devices_to_divide(const ChipConfig& chip, const RunOptions& options) {
  const int64_t devices = slice_devices(chip).value_or(options.compile.replicas.value_or(0));
  require(
      devices > 0,
      "--mesh auto needs a number of devices; name a slice, as in -c v5e-16, or give --replicas N");
  return devices;
}

/// A mesh, and its recipes that are estimated to fit, once they have been sought.
struct Contender {
  Recipes recipes;
  std::vector<Recipe> fitting;

  [[nodiscard]] double seconds() const { return fitting.front().estimate.seconds; }
};

struct Trial {
  RunOptions options;
  MeshResult result;
  /// The trial's program and simulation, which only the fastest trial so far keeps.
  LastRun run;
};

class PlanSearch {
 public:
  PlanSearch(const Graph& graph, const ChipConfig& chip, const RunOptions& options)
      : graph_(graph),
        chip_(chip),
        given_(options),
        batches_(graph, options),
        global_batch_(options.job.global_batch) {
    // A workload whose batch is fixed does the same job on every mesh, in more or fewer steps.
    if (!global_batch_ &&
        (options.compile.train || batches_.sketch(checked_mul(graph.batch, 2)) != nullptr)) {
      const int64_t devices = devices_to_divide(chip, options) * options.compile.slices.value_or(1);
      global_batch_ =
          checked_mul(checked_mul(graph.batch, options.compile.accumulate.value_or(1)), devices);
    }
  }

  Result run(const RunObservers& observers) {
    std::vector<Contender> contenders = find_contenders();
    const std::vector<const Contender*> finalists = choose_finalists(contenders);
    std::vector<Trial> trials;
    for (const Contender* finalist : finalists) {
      if (observers.progress && !chip_.hardware.is_detailed()) {
        observers.progress(real(std::ssize(trials)) / real(std::ssize(finalists) + 1));
      }
      if (std::optional<Trial> trial = best_recipe(finalist->fitting)) {
        const auto rate = [](const Trial& own) { return own.result.examples_per_second; };
        trials.insert(std::ranges::upper_bound(trials, rate(*trial), std::greater(), rate),
                      std::move(*trial));
        std::for_each(trials.begin() + 1, trials.end(), [](Trial& slower) { slower.run = {}; });
      }
    }
    const auto smallest = std::ranges::min_element(contenders, {}, [](const Contender& one) {
      return one.recipes.smallest().estimate.peak_bytes;
    });

    RunObservers of_best = observers;
    if (!chip_.hardware.is_detailed() && given_.compile.auto_mesh) {
      of_best.progress = {};
    }
    RunOptions chosen = trials.empty() ? smallest->recipes.smallest().options : trials[0].options;
    chosen.last_run = trials.empty() ? nullptr : &trials[0].run;
    Result result = simulate_chosen(chosen, of_best);
    for (size_t at = 0; given_.compile.auto_mesh && at < trials.size(); ++at) {
      result.meshes.push_back(trials[at].result);
    }
    return result;
  }

 private:
  /// The least sharding that lets the global batch fit at once, or else one example at a time.
  RunOptions on_default_mesh(RunOptions options) {
    if (options.compile.mesh || graph_.mesh || slice_devices(chip_).value_or(1) == 1) {
      return options;
    }
    const auto plan_at = [&](int64_t batch) {
      return plan_run(batches_.sketch(batch) != nullptr ? batches_.load(batch) : graph_, chip_,
                      options);
    };
    const int64_t replicas = choose_mesh(graph_, chip_, options.compile).replicas();
    const Plan whole = plan_at(
        ceil_div(global_batch_.value_or(1), replicas * options.compile.accumulate.value_or(1)));
    const bool must_accumulate = !whole.memory.fits && options.compile.train;
    return with_mesh(options, must_accumulate ? plan_at(1).compiled.mesh : whole.compiled.mesh);
  }

  Contender contender_on(const RunOptions& options) {
    const int64_t rounds = options.compile.accumulate.value_or(1);
    const int64_t replicas = choose_mesh(graph_, chip_, options.compile).replicas();
    const int64_t unit = replicas * rounds;
    const int64_t examples = global_batch_.value_or(graph_.batch * unit);
    require(examples % unit == 0,
            "--global-batch: {} examples do not divide among {} replica{}{}; give a multiple of "
            "{}, such as {}",
            examples, replicas, replicas == 1 ? "" : "s",
            rounds > 1 ? fmt::format(" of {} batches each", rounds) : "", unit,
            round_up(examples, unit));
    return {Recipes(batches_, chip_, options, examples / replicas)};
  }

  /// Throws the first mesh's error if no mesh can run the job.
  std::vector<Contender> find_contenders() {
    RunOptions options = given_;
    options.job.global_batch.reset();
    options.last_run = nullptr;  // The recipes run other batches.
    if (!options.compile.auto_mesh) {
      return {contender_on(on_default_mesh(options))};
    }
    std::vector<Contender> contenders;
    std::optional<std::string> first_error;
    for (const Mesh& mesh : sensible_meshes(graph_, devices_to_divide(chip_, options))) {
      try {
        contenders.push_back(contender_on(with_mesh(options, mesh)));
      } catch (const InputError& error) {
        first_error = first_error.value_or(error.what());
      }
    }
    if (contenders.empty()) {
      throw InputError(first_error.value_or(""));
    }
    return contenders;
  }

  /// The meshes whose best recipes have the best estimates.
  std::vector<const Contender*> choose_finalists(std::vector<Contender>& contenders) const {
    const size_t wanted =
        global_batch_ ? std::max(kFewestMeshes, kOperatorsOfMeshes / (graph_.operators.size() + 1))
                      : contenders.size();
    std::ranges::stable_sort(contenders, {},
                             [](const Contender& one) { return one.recipes.least_seconds(); });
    std::vector<const Contender*> finalists;
    for (Contender& one : contenders) {
      if (finalists.size() == wanted &&
          one.recipes.least_seconds() >= finalists.back()->seconds()) {
        break;
      }
      one.fitting = one.recipes.fitting();
      if (!one.fitting.empty()) {
        finalists.insert(
            std::ranges::upper_bound(finalists, one.seconds(), {}, &Contender::seconds), &one);
        finalists.resize(std::min(finalists.size(), wanted));
      }
    }
    return finalists;
  }

  /// Trials use the timed array model, since the PE grid models take longer to give the same
  /// cycles.
  [[nodiscard]] Result try_recipe(RunOptions options, LastRun& run) const {
    ChipConfig timed = chip_;
    timed.hardware.mxu.model = MxuModel::Timed;
    options.takes_account = false;
    options.simulation = {};
    options.last_run = &run;
    return simulate(batches_.load(options.shapes.batch.value_or(1)), timed, options);
  }

  [[nodiscard]] std::optional<Trial> best_recipe(const std::vector<Recipe>& recipes) const {
    const size_t most = kOperatorsOfRecipes / (graph_.operators.size() + 1);
    std::optional<Trial> best;
    for (size_t at = 0; at < recipes.size(); ++at) {
      const Recipe& recipe = recipes[at];
      if (best &&
          (at >= most || recipe.estimate.seconds > kRecipeMargin * recipes[0].estimate.seconds)) {
        break;
      }
      if (!given_.compile.auto_mesh && recipes.size() == 1) {
        return Trial{recipe.options};
      }
      LastRun run;
      const Result result = try_recipe(recipe.options, run);
      if (result.memory.fits && (!best || result.total.seconds < best->result.seconds)) {
        best = {recipe.options, result.on_all_devices(), std::move(run)};
        best->result.recipe = added_settings(given_.compile, recipe.options.compile);
        std::erase_if(best->result.recipe, [](const Setting& one) { return one.key == "mesh"; });
      }
    }
    return best;
  }

  /// The Result's options name the mesh and the global batch, from which the same recipe follows.
  [[nodiscard]] Result simulate_chosen(const RunOptions& chosen,
                                       const RunObservers& observers) const {
    Result result =
        simulate(batches_.load(chosen.shapes.batch.value_or(1)), chip_, chosen, observers);
    RunOptions named = given_.compile.auto_mesh ? with_mesh(given_, result.mesh) : given_;
    if (global_batch_) {
      named.shapes.batch.reset();
      named.job.global_batch = global_batch_;
    }
    result.options = option_settings(named);
    for (Setting& setting : added_settings(named.compile, chosen.compile)) {
      if (setting.key != "mesh" || result.mesh[MeshAxis::Data] < result.mesh.slice_devices()) {
        result.chosen.push_back(std::move(setting));
      }
    }
    return result;
  }

  const Graph& graph_;
  const ChipConfig& chip_;
  const RunOptions& given_;
  Batches batches_;
  std::optional<int64_t> global_batch_;
};

}  // namespace

RunOptions with_mesh(RunOptions options, const Mesh& mesh) {
  options.compile.mesh = mesh.with(MeshAxis::Slices, 1);
  options.compile.auto_mesh = false;
  return options;
}

MeshPlans plan_meshes(const Graph& graph, const ChipConfig& chip, const RunOptions& options) {
  MeshPlans plans;
  std::optional<Bytes> least;
  for (const Mesh& mesh : sensible_meshes(graph, devices_to_divide(chip, options))) {
    const MemoryResult memory = plan_only(graph, chip, with_mesh(options, mesh));
    if (memory.fits) {
      plans.fitting.push_back(mesh);
    }
    if (!least || memory.least_bytes < *least) {
      least = memory.least_bytes;
      plans.smallest = mesh;
    }
  }
  return plans;
}

bool leaves_plan_open(const RunOptions& options) {
  return options.compile.auto_mesh || options.job.global_batch;
}

Result simulate_best_plan(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                          const RunObservers& observers) {
  check_options(options);
  return blaming_overflow(graph, [&] { return PlanSearch(graph, chip, options).run(observers); });
}

RunOptions with_plan(RunOptions options, const Result& result) {
  if (!leaves_plan_open(options)) {
    return options;
  }
  if (options.compile.auto_mesh) {
    options = with_mesh(options, result.mesh);
  }
  options.job.global_batch.reset();
  options.shapes.batch = result.batch;
  for (const Setting& setting : result.chosen) {
    find_option(setting.key)->parse(setting_text(setting.value), setting.key, options);
  }
  return options;
}

}  // namespace tpusim
