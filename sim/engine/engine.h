// Runs a Program on the SystemC chip.
#pragma once

#include <functional>
#include <vector>

#include "models/chip/chip.h"
#include "sim/program/counts.h"

namespace tpusim {

/// So many take the host about 0.1 s.
inline constexpr int64_t kMostCommandsSimulated = 200'000;

enum class Pace : uint8_t {
  /// Fast-forward if the program has more commands than that, and the chip has the fast models.
  Automatic,
  EveryStep,
  FastForward
};

struct EngineOptions {
  Pace pace = Pace::Automatic;
  Probes probes;
  /// Cycles that the probes note during the run. Afterwards the cycles that fast-forward skipped
  /// before each are added to it.
  std::vector<Cycles*> timestamps;
  /// Hears now and then what fraction of the run is done.
  std::function<void(double)> progress;
};

struct EngineRun {
  /// For each layer of the program.
  std::vector<Activity> layers;
  bool fast_forwarded = false;

  [[nodiscard]] Cycles cycles() const;
};

/// `counts` are those of the program on this chip. Throws ir::Fault if a wait can never end, and
/// std::overflow_error if the run outlasts SystemC's clock.
EngineRun run_on_chip(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options = {});

/// The cycles alone, on the fast models: so no choice that rests on a trial depends on `mxu.model`
/// or on the detail of `hbm.model`.
Cycles trial_cycles(const ir::Program& program, const ChipSpec& chip);

/// Lower bounds on the cycles for which one run of a launch keeps its units busy.
struct Roofline {
  double memory = 0;
  /// Of the first core.
  double arrays = 0;
  double vector = 0;

  [[nodiscard]] double core() const { return std::max(arrays, vector); }
  [[nodiscard]] double cycles() const { return std::max(memory, core()); }
};

Roofline roofline_of(const ir::Launch& launch, const ir::ProgramCounts& counts,
                     const ChipSpec& chip);

}  // namespace tpusim
