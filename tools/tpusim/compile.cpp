#include <algorithm>
#include <array>

#include "sim/driver/simulate.h"
#include "sim/program/text/program_file.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// They concern the run, and change no command.
constexpr auto kFlagsOfRun = std::to_array<std::string_view>(
    {"exact", "examples", "tokens", "epochs", "input-rate", "host-time", "processes", "price"});

void compile_workload(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.value("output");
  require(!path || ir::is_program_file(*path),
          "-o: {} must end in .program, by which 'tpusim run' knows a program",
          quote(path.value_or("")));
  const ChipConfig chip = read_chip(arguments);
  const RunOptions options = read_run_options(arguments, arguments.operands[0]);
  const auto [text, warnings] =
      compile_to_text(load_workload(options.workload, options.shapes), chip, options);
  require(text.size() <= ir::kMostProgramBytes,
          "{}: its program would exceed the limit of {} bytes; run the workload itself",
          options.workload, ir::kMostProgramBytes);
  print_warnings(warnings);
  if (path) {
    write_file(*path, text);
  } else {
    print_output(text);
  }
}

}  // namespace

Subcommand compile_command() {
  std::vector<Flag> flags =
      run_flags({{"output", "FILE", "write the program here (default: standard output)", 'o'}});
  std::erase_if(flags,
                [](const Flag& flag) { return find_name(flag.name, kFlagsOfRun).has_value(); });
  return {.name = "compile",
          .summary = "Write a workload's commands as a program that 'run' replays",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details = kWorkloadHelp,
          .flags = flags,
          .outputs = {{"output"}},
          .examples = {"resnet50 --batch 8 -o resnet50.program", "matmul:4096x4096x4096"},
          .execute = compile_workload};
}

}  // namespace tpusim
