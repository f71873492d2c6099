// Takes the account of a run's time, by running its program again on chips with ideal parts.
#pragma once

#include <functional>
#include <vector>

#include "sim/engine/engine.h"
#include "sim/result/account.h"

namespace tpusim {

/// The account of each layer of `run`, in which Probes::watches_waits was set. The replays use the
/// fast models. Under `exact`, the replays that give the breakdown simulate every step.
std::vector<Account> take_account(const ir::Program& program, const ir::ProgramCounts& counts,
                                  const ChipSpec& chip, const EngineRun& run, bool exact,
                                  const std::function<void(double)>& progress = {});

/// Accounts that have only Cause::Matrix, which needs no replay.
std::vector<Account> matrix_accounts(const ir::Program& program, const ir::ProgramCounts& counts);

}  // namespace tpusim
