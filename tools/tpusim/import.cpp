#include <algorithm>
#include <array>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/trace/reader.h"
#include "sim/workload/workload.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// The chip and the compiler's options are no part of a trace.
constexpr auto kFlags =
    std::to_array<std::string_view>({"batch", "seq", "image-size", "phase", "dim", "output"});

/// A trace that could not be run is never written.
void check_readable(const std::string& trace, const std::string& workload) {
  require(trace.size() <= kMaxTextFileBytes,
          "{}: its trace would exceed the limit of {} bytes; run the workload itself", workload,
          kMaxTextFileBytes);
  const std::string place = "the trace of " + workload;
  trace::parse(parse_yaml(trace, place), place, {});
}

void import_workload(const Arguments& arguments) {
  const RunOptions options = read_run_options(arguments, arguments.operands[0]);
  const Graph graph = translate_workload(options.workload, options.shapes);
  const std::string trace = explicit_trace::format(graph, options.shapes);
  check_readable(trace, options.workload);
  print_warnings(graph.warnings);
  if (const std::optional<std::string> path = arguments.value("output")) {
    write_file(*path, trace);
  } else {
    print_output(trace);
  }
}

}  // namespace

Subcommand import_command() {
  std::vector<Flag> flags =
      run_flags({{"output", "FILE", "write the trace here (default: standard output)", 'o'}});
  std::erase_if(flags, [](const Flag& flag) { return !find_name(flag.name, kFlags); });
  return {.name = "import",
          .summary = "Write a workload as a YAML trace that gives the same result",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details = kWorkloadHelp,
          .flags = flags,
          .outputs = {{"output"}},
          .examples = {"resnet50 --batch 8 -o resnet50-b8.yaml", "matmul:128x512x256"},
          .execute = import_workload};
}

}  // namespace tpusim
