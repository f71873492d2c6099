// Runs a program that was read from a file.
#pragma once

#include "sim/driver/simulate.h"
#include "sim/program/text/program_file.h"

namespace tpusim {

/// Reads the file, and applies `KEY=VALUE` overrides to its chip. Throws InputError, also for a key
/// that the program's commands rely on.
ir::ProgramFile load_program(const std::string& path, const std::vector<std::string>& overrides);

/// `options.workload` is the file's path. Of the other options, only `exact` and those of the job
/// may be set. Throws InputError.
Result replay(const ir::ProgramFile& file, const RunOptions& options,
              const RunObservers& observers = {});

}  // namespace tpusim
