// The one search over the compiler's Choices. Each candidate is compiled, and the fastest is kept:
// by its forecast where that is clearly better, and otherwise by a trial run.
#pragma once

#include <optional>

#include "sim/compiler/compile.h"
#include "sim/driver/simulation.h"

namespace tpusim {

struct FastestProgram {
  Compilation compiled;
  /// The program's trial run, if it had one.
  std::optional<Simulation> trial;
};

/// `planned` is `workload` under first_choices(), compiled as far as its memory plan. `after_each`
/// sees the passes of the fastest candidate alone. Throws InputError.
FastestProgram compile_fastest(const Graph& workload, const ChipConfig& chip, Compilation planned,
                               const PassObserver& after_each = {});

}  // namespace tpusim
