// A program has few kinds of layer. Where a replay does not depend on how layers overlap, one
// layer of each kind can stand for the rest.
#pragma once

#include <functional>
#include <vector>

#include "sim/engine/engine.h"

namespace tpusim {

/// Runs one layer of each kind that has a layer for which `is_wanted` holds, without collectives.
/// Sets the cycles and the weight loads of all those kinds' layers in `run`.
void replay_kinds(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
                  EngineOptions options, const std::function<bool(size_t layer)>& is_wanted,
                  EngineRun& run);

}  // namespace tpusim
