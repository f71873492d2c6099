#include <algorithm>
#include <iostream>

#include "sim/compiler/compile.h"
#include "sim/report/csv.h"
#include "sim/report/html/run_page.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/report/trace_events.h"
#include "sim/studies/advice/advice.h"
#include "sim/studies/dram/request_writer.h"
#include "sim/support/files.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

PassObserver dump_after(const std::string& name) {
  std::vector<std::string_view> names;
  std::ranges::transform(all_passes(), std::back_inserter(names), &Pass::name);
  const Pass* wanted = &all_passes()[parse_choice(name, names, "pass", "--dump-after")];
  return [wanted](const Pass& pass, const Compilation& compilation) {
    if (&pass == wanted) {
      std::cerr << printable_lines(dump(compilation));
    }
  };
}

Result simulate_and_watch(const Arguments& arguments, const ChipConfig& chip,
                          const RunOptions& options) {
  std::optional<ProgressBar> bar(std::in_place);
  RunObservers observers{.progress = [&bar](double done) { bar->update(done); }};
  std::optional<TraceEventWriter> timeline;
  if (const std::optional<std::string> path = arguments.value("timeline")) {
    observers.probes.spans = {&timeline.emplace(*path, chip.hardware.clock)};
    observers.starting = [&](const RunOutline& outline) { timeline->expect(outline); };
  }
  std::optional<RequestWriter> requests;
  if (const std::optional<std::string> path = arguments.value("dram-trace")) {
    observers.probes.spans.push_back(&requests.emplace(*path, chip.hardware));
  }
  if (const std::optional<std::string> name = arguments.value("dump-after")) {
    observers.after_pass = dump_after(*name);
  }
  Result result = simulate(chip, options, observers);
  if (timeline) {
    timeline->finish();
  }
  if (requests) {
    requests->finish();
  }
  if (arguments.has("advise")) {
    bar.emplace();
    add_advice(result, chip, options, observers.progress);
  }
  return result;
}

Answer run(const Arguments& arguments) {
  const ChipConfig chip = read_chip(arguments);
  const RunOptions options = read_run_options(arguments, arguments.operands[0]);
  const std::optional<std::string> folder = arguments.value("output");

  const auto result = std::make_shared<const Result>(simulate_and_watch(arguments, chip, options));
  Answer answer{
      result->warnings,
      [result] {
        return format_summary(*result) + format_meshes(result->meshes) + format_advice(*result);
      },
      [result] { return format_json(*result); }, [result] { return format_run_page(*result); }};
  if (folder) {
    write_files(*folder, {{"result.json", answer.json()},
                          {"layers.csv", format_layers_csv(*result)},
                          {"report.html", answer.page()}});
  }
  return answer;
}

}  // namespace

Subcommand run_command() {
  return {.name = "run",
          .summary = "Simulate a workload on a chip and show where the time goes",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details = kWorkloadHelp,
          .flags = run_flags(
              {{"json", "", "print the result as JSON instead of the summary"},
               {"advise", "", "also simulate a handful of changes, and rank them"},
               {"timeline", "FILE", "write a trace of the units for Perfetto"},
               {"dram-trace", "FILE", "write the requests to HBM, for 'tpusim dram' or DRAMsim3"},
               {"dump-after", "PASS", "for debugging, print the graph after a compiler pass"},
               {"output", "DIR", "write report.html, result.json and layers.csv in DIR", 'o'}}),
          .outputs = {{"timeline"},
                      {"dram-trace"},
                      {"output", {"result.json", "layers.csv", "report.html"}}},
          .examples = {"resnet50", "resnet50 --batch 64 --set hbm.bandwidth=900GB/s -o out",
                       "matmul:1024x1024x1024 -c textbook --json"},
          .answer = run};
}

}  // namespace tpusim
