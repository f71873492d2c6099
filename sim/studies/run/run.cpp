#include "sim/studies/run/run.h"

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

Result simulate_and_watch(const RunOutputs& outputs, const ChipConfig& chip,
                          const RunOptions& options) {
  std::optional<ProgressBar> bar(std::in_place);
  RunObservers observers{.progress = [&bar](double done) { bar->update(done); }};
  std::optional<TraceEventWriter> timeline;
  if (outputs.timeline) {
    observers.probes.spans = {&timeline.emplace(*outputs.timeline, chip.hardware.clock)};
    observers.starting = [&](const RunOutline& outline) { timeline->expect(outline); };
  }
  std::optional<RequestWriter> requests;
  if (outputs.dram_trace) {
    observers.probes.spans.push_back(&requests.emplace(*outputs.dram_trace, chip.hardware));
  }
  if (outputs.dump_after) {
    observers.after_pass = dump_after(*outputs.dump_after);
  }
  Result result = simulate(chip, options, observers);
  if (timeline) {
    timeline->finish();
  }
  if (requests) {
    requests->finish();
  }
  if (outputs.advise) {
    bar.emplace();
    add_advice(result, chip, options, observers.progress);
  }
  return result;
}

}  // namespace

Result run_workload(const ChipConfig& chip, const RunOptions& options, const RunOutputs& outputs) {
  Result result = simulate_and_watch(outputs, chip, options);
  if (outputs.folder) {
    write_files(*outputs.folder, {{"result.json", format_json(result)},
                                  {"layers.csv", format_layers_csv(result)},
                                  {"report.html", format_run_page(result)}});
  }
  return result;
}

std::string format_run(const Result& result) {
  return format_summary(result) + format_meshes(result.meshes) + format_advice(result);
}

}  // namespace tpusim
