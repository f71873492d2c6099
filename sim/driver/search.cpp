#include "sim/driver/search.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <utility>

#include "sim/compiler/scheduling/scheduling.h"
#include "sim/driver/trials.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The forecast leaves out how layers overlap, so two programs whose forecasts are within this
/// ratio are compared by trial runs.
constexpr double kCloseForecasts = 1.5;
/// If half the cores are slower by less than this ratio, a quarter may still be faster.
constexpr double kSmallLoss = 1.05;

/// A batch of one would have to be padded to twice its size, which never pays.
bool has_two_image_layouts(const Graph& graph, const CompilerPolicy& policy) {
  return policy.space_to_batch && std::ranges::any_of(graph.operators, [&](const Operator& op) {
           const int64_t batch = op.windows().empty() ? 0 : graph.tensor(op.inputs[0]).shape[0];
           return batch > 1 && batch < policy.layout_sublanes;
         });
}

/// The cycles that one core's arrays would take for the whole program at their peak rate.
double peak_cycles(const Compilation& compiled) {
  double cycles = 0;
  for (const ScheduledLayer& layer : compiled.layers_as<ScheduledLayer>()) {
    if (const LoopNest* nest = layer.cores[0].task->loops()) {
      cycles += real(layer.macs) * real(layer.runs) * nest->skipped.density() /
                compiled.chip.hardware.macs_per_cycle(nest->type);
    }
  }
  return cycles;
}

/// The forecast of the cycles for which HBM is busy. Infinite if a layer has no mapping.
double memory_cycles(const Compilation& compiled) {
  const auto* layers = std::get_if<std::vector<ScheduledLayer>>(&compiled.layers);
  if (layers == nullptr) {
    return std::numeric_limits<double>::infinity();
  }
  double cycles = 0;
  for (const ScheduledLayer& layer : *layers) {
    cycles += layer.cores[0].tiling.demand.memory * real(layer.runs);
  }
  return cycles;
}

/// Runs the passes up to the lowering, with the trials whose outcome the pass `autotune` applies.
void compile_with_trials(Compilation& compilation, const PassObserver& after_each = {}) {
  compile(compilation, kLastPassBeforeTrials, after_each);
  compilation.tuned = tune_layers(compilation.layers_as<MappedLayer>(), compilation.chip);
  compile(compilation, kLastPassBeforeLowering, after_each);
}

struct Candidate {
  Compilation compiled;
  std::optional<Simulation> tried;

  [[nodiscard]] const std::vector<ScheduledLayer>& layers() const {
    return compiled.layers_as<ScheduledLayer>();
  }
  [[nodiscard]] double forecast() const { return estimated_cycles(layers()); }
  [[nodiscard]] bool fits() const {
    return compiled.memory.footprint.peak_bytes <= compiled.chip.hardware.hbm.usable();
  }
  double trial() {
    if (!tried) {
      compile(compiled);
      const ChipSpec fast = compiled.chip.hardware.with_fast_models();
      tried.emplace(compiled.program, ir::count_program(compiled.program, fast), fast);
    }
    return tried->run.cycles().real();
  }
};

/// The ratio of the two candidates' times: below 1 if `candidate` is faster.
double time_ratio(Candidate& candidate, Candidate& other) {
  if (other.fits() && !candidate.fits()) {
    return std::numeric_limits<double>::infinity();
  }
  const double ratio = candidate.forecast() / other.forecast();
  const bool needs_trial = ratio < kCloseForecasts && 1 < ratio * kCloseForecasts &&
                           is_quick_to_try(candidate.layers()) && is_quick_to_try(other.layers());
  return needs_trial ? candidate.trial() / other.trial() : ratio;
}

/// The choices are varied in nested loops, with those that affect the earliest passes outermost,
/// so that each candidate shares as many passes as it can with the one before it.
class Search {
 public:
  Search(const Graph& workload, const ChipConfig& chip) : workload_(workload), chip_(chip) {}

  FastestProgram run(Compilation planned) {
    Choices choices = planned.choices;
    const Profile& profile = profile_of(choices.profile);
    const bool drops_rules = planned.chip.compiler != chip_.compiler;
    const std::set<std::string_view> had_effect = planned.resized_by;
    latest_ = std::make_shared<Candidate>(Candidate{std::move(planned)});
    vary_layouts(choices);
    for (const std::string_view pass : profile.optional_passes) {
      if (had_effect.contains(pass)) {
        Choices without = fastest_->compiled.choices;
        without.omitted_pass = pass;
        consider(without);
      }
    }
    // A compiler that XLA's rules do not bind may still find that following them is fastest.
    if (profile.fallback && drops_rules) {
      choices.profile = *profile.fallback;
      const double own_transfers = memory_cycles(fastest_->compiled);
      Choices tiled = fastest_->compiled.choices;
      vary_layouts(choices);
      // Tiled layouts cost padding, but make longer runs in DRAM. If they came out ahead under the
      // fallback, they are worth trying without its other rules.
      if (chip_.compiler.layout_lanes * chip_.compiler.layout_sublanes > 1 &&
          memory_cycles(latest_->compiled) < own_transfers) {
        tiled.keeps_layout_tiles = true;
        consider(tiled);
      }
    }
    return {std::move(fastest_->compiled), std::move(fastest_->tried)};
  }

 private:
  void vary_layouts(Choices choices) {
    vary_memories(choices);
    if (const Compilation& last = latest_->compiled;
        !last.placements.empty() &&
        last.placements.has_slow_lanes(last.graph, last.chip.compiler)) {
      Choices padded = choices;
      padded.least_padding = false;
      vary_memories(padded);
    }
    if (has_two_image_layouts(workload_, latest_->compiled.chip.compiler)) {
      choices.space_to_batch = false;
      vary_memories(choices);
    }
  }

  /// Cores share tensors through CMEM or through their VMEMs, but not both, and the VMEMs may be
  /// the larger or the faster.
  void vary_memories(Choices choices) {
    vary_cores(choices);
    const ChipSpec& hardware = chip_.hardware;
    if (hardware.has_cmem() && hardware.simulated_cores() > 1 && fastest_->layers().size() > 1 &&
        resident_room(latest_->compiled.chip) != Room()) {
      choices.uses_cmem = false;
      consider(choices);
    }
  }

  /// A layer's forecast does not see that its split may leave the next layer less to overlap with,
  /// or that on a lone core tensors are used where they lie.
  void vary_cores(Choices choices) {
    int64_t& cores = choices.cores;
    for (bool gains = consider(choices);
         cores > 1 && !chip_.hardware.lockstep && fastest_->layers().size() > 1;) {
      cores = gains ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(cores - 1))) : 1;
      gains =
          peak_cycles(fastest_->compiled) / real(cores) < fastest_->forecast() && consider(choices);
    }
  }

  /// Returns whether the candidate is the fastest so far, or only a little slower.
  bool consider(const Choices& choices) {
    if (!fastest_) {
      compile_with_trials(latest_->compiled);
      fastest_ = latest_;
      return true;
    }
    latest_ =
        std::make_shared<Candidate>(Candidate{with_choices(latest_->compiled, chip_, choices)});
    try {
      compile_with_trials(latest_->compiled);
    } catch (const InputError&) {
      return false;  // These choices leave some layer no tiling that fits.
    }
    const double ratio = time_ratio(*latest_, *fastest_);
    if (ratio < 1) {
      fastest_ = latest_;
    }
    return ratio < kSmallLoss;
  }

  const Graph& workload_;
  const ChipConfig& chip_;
  std::shared_ptr<Candidate> latest_;
  std::shared_ptr<Candidate> fastest_;
};

/// Compiles the program again with the user's pins, on as many cores as they ask for.
Compilation with_pins(Compilation compiled, Choices choices, const ChipConfig& chip,
                      const std::shared_ptr<const MappingFile>& pins) {
  for (const PinnedLayer& pin : pins->layers) {
    const int64_t wanted =
        pin.mapping.cores.value_or(pin.mapping.split.empty() ? 1 : chip.hardware.cores);
    choices.cores = std::clamp(wanted, choices.cores, chip.hardware.cores);
  }
  compiled.options.mapping = pins;
  for (bool is_settled = false; !is_settled;) {
    compiled = with_choices(compiled, chip, choices);
    compile_with_trials(compiled);
    const size_t before = choices.layers_needing_all_vmem.size();
    choices.layers_needing_all_vmem.insert(compiled.unmet_pins.begin(), compiled.unmet_pins.end());
    is_settled = choices.layers_needing_all_vmem.size() == before;
  }
  return compiled;
}

}  // namespace

FastestProgram compile_fastest(const Graph& workload, const ChipConfig& chip, Compilation planned,
                               const PassObserver& after_each) {
  // Pins change only their own layers, so the program's choices are made without them.
  const std::shared_ptr<const MappingFile> pins = std::exchange(planned.options.mapping, nullptr);
  auto [fastest, trial] = Search(workload, chip).run(std::move(planned));
  if (pins || after_each) {
    trial.reset();
  }
  if (pins) {
    Choices choices = fastest.choices;
    try {
      fastest = with_pins(fastest, choices, chip, pins);
    } catch (const InputError&) {
      // A pinned tile may fit only in the layouts that have the least padding.
      if (std::exchange(choices.least_padding, true)) {
        throw;
      }
      fastest = with_pins(std::move(fastest), choices, chip, pins);
    }
  }
  if (after_each) {
    fastest = start_compilation(workload, chip, fastest.options, fastest.choices, fastest.values);
    compile_with_trials(fastest, after_each);
  }
  compile(fastest, {}, after_each);
  return {std::move(fastest), std::move(trial)};
}

}  // namespace tpusim
