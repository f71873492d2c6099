// Runs the tpusim program as a user would, but with no shell between.
#pragma once

#include <string>
#include <vector>

namespace tpusim {

struct ProgramRun {
  /// The exit status, or 128 plus the signal that ended it.
  int status = 0;
  std::string out;
  std::string err;
};

struct ProgramSetting {
  /// The working folder; by default a fresh, empty one.
  std::string folder;
  /// A file or device that takes standard output instead of `out`.
  std::string output;
};

/// `command[0]` is a path, or a name on PATH. Standard input is empty.
ProgramRun run_program(std::vector<std::string> command, const ProgramSetting& setting = {});

ProgramRun run_tpusim(std::vector<std::string> arguments, const ProgramSetting& setting = {});

/// Bash commands, among which `tpusim` is the program. The first that fails ends the script.
ProgramRun run_script(const std::string& script, const ProgramSetting& setting = {});

}  // namespace tpusim
