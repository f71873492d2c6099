#include <algorithm>
#include <iterator>
#include <memory>

#include "sim/report/json.h"
#include "sim/studies/run/run.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"
#include "tools/tpusim/vcd_flags.h"

namespace tpusim {
namespace {

Answer run(const Arguments& arguments) {
  const RunOutputs outputs{
      .timeline = arguments.value("timeline"),
      .dram_trace = arguments.value("dram-trace"),
      .dump_after = arguments.value("dump-after"),
      .folder = arguments.value("output"),
      .advise = arguments.has("advise"),
      .vcd = arguments.value("vcd"),
      .vcd_options = read_vcd_options(arguments, "0"),
      .vcd_core = parse_integer(arguments.value("vcd-core").value_or("0"), "--vcd-core", 0)};
  const auto result = std::make_shared<const Result>(
      run_workload(read_request(arguments, arguments.operands[0]), outputs));
  return {result->warnings, [result] { return format_run(*result); },
          [result] { return format_json(*result); }};
}

std::vector<Flag> flags_of_run() {
  std::vector<Flag> flags =
      run_flags({{"json", "", "print the result as JSON instead of the summary"},
                 {"advise", "", "also simulate a handful of changes, and rank them"},
                 {"timeline", "FILE", "write a trace of the units for Perfetto"},
                 {"dram-trace", "FILE", "write the requests to HBM, for 'tpusim dram' or DRAMsim3"},
                 {"dump-after", "PASS", "for debugging, print what a compiler pass has made"},
                 {"output", "DIR", "write report.html, result.json and layers.csv in DIR", 'o'}});
  std::ranges::copy(
      vcd_flags(
          "write one core's waveforms, with the first PE of each MXU; implies --detail cycle"),
      std::back_inserter(flags));
  flags.push_back({"vcd-core", "N", "the core of --vcd (default: 0)"});
  return flags;
}

}  // namespace

Subcommand run_command() {
  static const std::string kDetails =
      std::string(kWorkloadHelp) +
      "It may also be a FILE.program, such as 'tpusim compile' writes.\n";
  return {.name = "run",
          .summary = "Simulate a workload on a chip and show where the time goes",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details = kDetails,
          .flags = flags_of_run(),
          .outputs = {{"timeline"},
                      {"dram-trace"},
                      {"vcd"},
                      {"output", {"result.json", "layers.csv", "report.html"}}},
          .examples = {"resnet50", "resnet50 --batch 64 --set hbm.bandwidth=900GB/s -o out",
                       "matmul:1024x1024x1024 -c textbook --json"},
          .answer = run};
}

}  // namespace tpusim
