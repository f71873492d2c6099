#include "sim/compiler/fastest.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "sim/compiler/lowering/program.h"
#include "sim/compiler/tuning/tuner.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The forecast leaves out what layers overlap, so programs this close are tried, if they are
/// short.
constexpr double kTrialMargin = 1.5;
constexpr int64_t kTrialSteps = 100'000;
/// If half the cores lose less than this, a quarter may yet win.
constexpr double kSmallLoss = 1.05;

/// One image would have to be padded to twice its size, which never pays.
bool has_two_image_layouts(const Graph& graph, const CompilerPolicy& policy) {
  return policy.space_to_batch && std::ranges::any_of(graph.operators, [&](const Operator& op) {
           const int64_t batch = op.windows().empty() ? 0 : graph.tensor(op.inputs[0]).shape[0];
           return batch > 1 && batch < policy.layout_sublanes;
         });
}

/// What one core's arrays would take at their peak.
double peak_cycles(const Candidate& candidate) {
  double cycles = 0;
  for (const Layer& layer : candidate.compiled.layers) {
    if (const LoopNest* nest = layer.nest()) {
      cycles += real(layer.macs) * real(layer.runs) * nest->skipped.density() /
                candidate.chip.hardware.macs_per_cycle(nest->type);
    }
  }
  return cycles;
}

class Contest {
 public:
  Contest(const Graph& graph, std::unique_ptr<Candidate> first)
      : graph_(graph),
        options_(first->options),
        values_(first->compiled.values),
        first_(std::move(first)) {}

  void enter_layouts(ChipConfig chip) {
    enter_cores(chip);
    if (has_two_image_layouts(graph_, chip.compiler)) {
      chip.compiler.space_to_batch = false;
      enter_cores(chip);
    }
  }

  std::unique_ptr<Candidate> take_winner() { return std::move(winner_.candidate); }

 private:
  struct Entry {
    std::unique_ptr<Candidate> candidate;
    std::optional<Cycles> tried;

    [[nodiscard]] const std::vector<Layer>& layers() const { return candidate->compiled.layers; }
    [[nodiscard]] bool fits() const {
      return candidate->compiled.memory.footprint.peak_bytes <=
             candidate->chip.hardware.hbm.usable();
    }
    [[nodiscard]] bool is_short() const { return count_steps(layers()) <= kTrialSteps; }
    Cycles trial() {
      tried = tried ? *tried : trial_cycles(layers(), candidate->chip);
      return *tried;
    }
  };

  /// A layer's forecast does not see that its split may leave the next layer less to overlap with,
  /// or that on a lone core tensors are used where they lie.
  void enter_cores(ChipConfig chip) {
    int64_t& cores = chip.hardware.cores;
    for (bool gains = enter(chip); cores > 1 && winner_.layers().size() > 1;) {
      cores = gains ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(cores - 1))) : 1;
      gains = peak_cycles(*winner_.candidate) / real(cores) < estimated_cycles(winner_.layers()) &&
              enter(chip);
    }
  }

  /// Returns whether it wins, or loses by little.
  bool enter(const ChipConfig& chip) {
    Entry entry{first_ ? std::move(first_)
                       : std::make_unique<Candidate>(graph_, chip, options_, values_)};
    try {
      compile(entry.candidate->compiled);
    } catch (const InputError&) {
      if (!winner_.candidate) {
        throw;
      }
      return false;
    }
    const double ratio = winner_.candidate ? ratio_to_winner(entry) : 0;
    if (ratio < 1) {
      winner_ = std::move(entry);
    }
    return ratio < kSmallLoss;
  }

  double ratio_to_winner(Entry& entry) {
    if (winner_.fits() && !entry.fits()) {
      return std::numeric_limits<double>::infinity();
    }
    const double own = estimated_cycles(entry.layers());
    const double other = estimated_cycles(winner_.layers());
    const bool is_close = std::max(own, other) < kTrialMargin * std::min(own, other);
    return is_close && entry.is_short() && winner_.is_short()
               ? entry.trial().real() / winner_.trial().real()
               : own / other;
  }

  const Graph& graph_;
  CompileOptions options_;
  BlockValues values_;
  std::unique_ptr<Candidate> first_;
  Entry winner_;
};

}  // namespace

ChipConfig under_own_rules(ChipConfig chip, const CompileOptions& options) {
  if (options.compiler.value_or(chip.compiler.mode) == CompilerMode::Best) {
    chip.compiler = chip.compiler.without_xla();
  }
  return chip;
}

std::unique_ptr<Candidate> compile_fastest(const Graph& graph, const ChipConfig& chip,
                                           std::unique_ptr<Candidate> planned,
                                           const PassObserver& after_each) {
  const CompileOptions options = planned->options;
  const BlockValues values = planned->compiled.values;
  const ChipConfig own = planned->chip;
  // Pins change only their own layers, so the program's choices are made without them.
  planned->options.mapping.reset();
  Contest contest(graph, std::move(planned));
  contest.enter_layouts(own);
  // A compiler that XLA's rules do not bind may still find that following them is fastest.
  if (own.compiler != chip.compiler) {
    contest.enter_layouts(chip);
  }
  std::unique_ptr<Candidate> winner = contest.take_winner();
  ChipConfig view = winner->chip;
  std::set<size_t> crowded;
  const auto compile_again = [&](const PassObserver& observer) {
    winner = std::make_unique<Candidate>(graph, view, options, values);
    winner->compiled.crowded = crowded;
    compile(winner->compiled, {}, observer);
  };
  if (options.mapping) {
    for (const PinnedLayer& pin : options.mapping->layers) {
      const int64_t wanted =
          pin.mapping.cores.value_or(pin.mapping.split.empty() ? 1 : chip.hardware.cores);
      view.hardware.cores = std::clamp(wanted, view.hardware.cores, chip.hardware.cores);
    }
    for (compile_again({}); winner->compiled.crowded != crowded; compile_again({})) {
      crowded = winner->compiled.crowded;
    }
  }
  if (after_each) {
    compile_again(after_each);
  }
  return winner;
}

}  // namespace tpusim
