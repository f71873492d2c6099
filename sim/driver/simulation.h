// What the chip did for one program, before any of it is priced.
#pragma once

#include <vector>

#include "sim/engine/engine.h"
#include "sim/result/account.h"
#include "sim/result/timeline.h"

namespace tpusim {

struct Simulation {
  /// Runs the program. Throws as run_on_chip() does.
  Simulation(const ir::Program& program, ir::ProgramCounts program_counts, const ChipSpec& chip,
             EngineOptions options = {});

  ChipSpec hardware;
  Pace pace;
  ir::ProgramCounts counts;
  EngineRun run;
  Timeline timeline;
  /// For each layer; empty until the account has been taken.
  std::vector<Account> accounts;
};

}  // namespace tpusim
