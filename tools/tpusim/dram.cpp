#include "sim/studies/dram/replay.h"
#include "sim/support/error.h"
#include "sim/support/output_file.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

std::string chip_name(const Arguments& arguments) {
  return arguments.value("chip").value_or("hbm2-stack");
}

/// The chip's own model gives way to `command`, but the user's --set does not.
ChipConfig read_memory(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.values("set");
  overrides.insert(overrides.begin(), "hbm.model=command");
  ChipConfig chip = load_chip(chip_name(arguments), overrides);
  if (chip.hardware.hbm.model == HbmModel::Ideal) {
    throw InputError("--set hbm.model",
                     "ideal memory has no time to measure; use command or transfer");
  }
  return chip;
}

void check_log(const std::string& path, const HbmSpec& hbm) {
  if (hbm.model != HbmModel::Command) {
    throw InputError("--commands", "the transfer model issues none; use hbm.model=command");
  }
  if (path == "-") {
    throw InputError("--commands", "expected the name of a file, such as commands.csv");
  }
}

Replay replay(const Arguments& arguments, const HbmSpec& hbm) {
  RequestTrace trace(arguments.operands[0], hbm);
  const std::optional<std::string> path = arguments.value("commands");
  if (!path) {
    return hbm.model == HbmModel::Command ? replay_commands(trace, hbm)
                                          : replay_transfers(trace, hbm);
  }
  check_log(*path, hbm);
  OutputFile log(*path);
  log.write(kCommandLogHeader);
  const Replay done = replay_commands(
      trace, hbm, [&log](const DramCommand& command) { log.write(format_command(command)); });
  log.commit();
  return done;
}

void dram(const Arguments& arguments) {
  const ChipConfig chip = read_memory(arguments);
  const Replay done = replay(arguments, chip.hardware.hbm);
  print_output(arguments.has("json") ? format_json(done, chip) : format_summary(done, chip));
}

}  // namespace

Subcommand dram_command() {
  return {.name = "dram",
          .summary = "Run a trace of memory requests through the DRAM model alone",
          .operands = "TRACE",
          .min_operands = 1,
          .max_operands = 1,
          .details =
              "TRACE is a file, or - for standard input, of lines '0xADDRESS READ|WRITE CYCLE',\n"
              "or of DRAMsim3's or Ramulator's other lines.\n"
              "Each asks for 64 bytes, in order and no earlier than that memory clock.\n"
              "The model is command, or transfer with --set hbm.model=transfer.\n",
          .flags = {{"chip", "NAME|FILE", "a preset or a chip file (default: hbm2-stack)", 'c'},
                    kSetFlag,
                    {"json", "", "print the result as JSON instead of the summary"},
                    {"commands", "FILE", "write every ACT, RD, WR, PRE and REF as CSV"}},
          .outputs = {{"commands"}},
          .examples = {"requests.trace", "requests.trace -c ddr3-tpu-v1 --commands commands.csv",
                       "- --set hbm.mapping=row-bank-column-group-channel --json"},
          .execute = dram};
}

}  // namespace tpusim
