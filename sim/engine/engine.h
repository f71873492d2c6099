// Runs a Program on the SystemC chip.
#pragma once

#include <functional>
#include <vector>

#include "models/chip/chip.h"
#include "sim/program/counts.h"

namespace tpusim {

/// This many commands take the host about 0.1 s.
inline constexpr int64_t kMostCommandsSimulated = 200'000;

enum class Pace : uint8_t {
  /// Fast-forward if the program has more than kMostCommandsSimulated, and the chip has the fast
  /// models.
  Automatic,
  EveryStep,
  FastForward,
  /// Fast-forward on less evidence, for a time that is only compared with others.
  Coarse
};

struct EngineOptions {
  Pace pace = Pace::Automatic;
  Probes probes;
  /// Cycles that the probes note during the run. Afterwards the cycles that fast-forward skipped
  /// before each are added to it.
  std::vector<Cycles*> timestamps;
  /// Hears now and then what fraction of the run is done.
  std::function<void(double)> progress;
  /// If not empty, only the layers that are marked here run, once each and without collectives.
  std::vector<bool> only_layers;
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

/// As run_on_chip(), but without the layers' accesses and VMEM.
EngineRun time_layers(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options);

/// Whether transfers take time, and so compete for HBM or for shared memory. If not, fast-forward
/// skips only stretches that are equal.
bool has_contention(const ir::ProgramCounts& counts, const ChipSpec& chip);

/// For each layer, the cycles in which operands enter its busiest core's arrays, over all rounds.
std::vector<Cycles> streaming_cycles(const ir::Program& program, const ir::ProgramCounts& counts);

/// For each layer, the cycles that it takes to start the program, or the layer's own kernels.
std::vector<Cycles> launch_cycles(const ir::Program& program, const ChipSpec& chip);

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
