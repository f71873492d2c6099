// From a Program to the figures of its Result, whether it was compiled or read from a file.
#pragma once

#include "sim/driver/simulate.h"
#include "sim/driver/simulation.h"

namespace tpusim {

/// The chip with the models that the options ask for. Throws InputError if it is too large for
/// them.
ChipConfig at_detail(ChipConfig chip, const RunOptions& options);

/// The chip with as much of its launch and its host's time as the options ask to time.
ChipSpec as_timed(ChipSpec chip, const CompileOptions& options);

/// Runs the program, and fills in all that follows from it and the chip alone: the costs of the
/// layers, their groups, the phases and the whole, the die and the timeline. `simulation` is that
/// of the program's last run, if it has had one. It is used again if nothing would change it.
void execute(const ir::Program& program, const ChipConfig& chip, const RunOptions& options,
             const RunObservers& observers, std::optional<Simulation>& simulation, Result& result);

/// Fills in the rates and the job from the Result's time, batch, mesh and memory. `tokens` are
/// those of one batch.
void add_rates(Result& result, int64_t rounds, int64_t tokens, const JobOptions& job,
               const ChipConfig& chip);

/// Warnings if the run does not fit in memory, or the device on one die.
std::vector<std::string> size_warnings(const MemoryResult& memory, const Die& die,
                                       const ChipConfig& chip);

/// The parts of a Setup that the chip decides, for a run that computes mostly in `type`.
Setup hardware_setup(const ChipConfig& chip, DataType type);

}  // namespace tpusim
