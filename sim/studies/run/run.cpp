#include "sim/studies/run/run.h"

#include <algorithm>
#include <iostream>

#include "sim/compiler/compile.h"
#include "sim/driver/replay.h"
#include "sim/report/csv.h"
#include "sim/report/html/run_page.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/report/trace_events.h"
#include "sim/studies/advice/advice.h"
#include "sim/studies/dram/request_writer.h"
#include "sim/support/error.h"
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

/// `run` takes the observers, and returns the Result.
template <typename Run>
Result watch(const RunOutputs& outputs, const ChipConfig& chip, const Run& run) {
  ProgressBar bar;
  RunObservers observers{.progress = [&bar](double done) { bar.update(done); }};
  std::optional<TraceEventWriter> timeline;
  if (outputs.timeline) {
    observers.probes.spans = {&timeline.emplace(*outputs.timeline, chip.hardware.clock)};
    observers.starting = [&](const RunOutline& outline) { timeline->expect(outline); };
  }
  std::optional<RequestWriter> requests;
  if (outputs.dram_trace) {
    observers.probes.spans.push_back(&requests.emplace(*outputs.dram_trace, chip.hardware));
  }
  std::optional<VcdWriter> waveforms;
  if (outputs.vcd) {
    require(outputs.vcd_core < chip.hardware.cores, "--vcd-core: {} is out of range; give 0 to {}",
            outputs.vcd_core, chip.hardware.cores - 1);
    VcdOptions window = outputs.vcd_options;
    window.type = chip.hardware.mxu.multiplied_type(DataType::BFloat16);
    waveforms.emplace(*outputs.vcd, chip.hardware.mxu, Clock(chip.hardware.clock), window);
    observers.probes.grid = &*waveforms;
    observers.probes.signals = &*waveforms;
    observers.probes.core = static_cast<size_t>(outputs.vcd_core);
  }
  if (outputs.dump_after) {
    observers.after_pass = dump_after(*outputs.dump_after);
  }
  Result result = run(observers);
  if (timeline) {
    timeline->finish();
  }
  if (requests) {
    requests->finish();
  }
  if (waveforms) {
    waveforms->finish();
  }
  return result;
}

RunOptions options_for(const RunRequest& request, const RunOutputs& outputs) {
  RunOptions options = requested_options(request);
  if (outputs.vcd) {
    require(options.simulation.detail != Detail::Fast,
            "--vcd needs the clocked models; leave out --detail fast");
    options.simulation.detail = Detail::Cycle;
  }
  return options;
}

Result compile_and_run(const RunRequest& request, const RunOutputs& outputs) {
  const ChipConfig chip = requested_chip(request);
  const RunOptions options = options_for(request, outputs);
  Result result = watch(outputs, chip, [&](const RunObservers& observers) {
    return simulate(chip, options, observers);
  });
  if (outputs.advise) {
    ProgressBar bar;
    add_advice(result, chip, options, [&bar](double done) { bar.update(done); });
  }
  return result;
}

Result replay_file(const RunRequest& request, const RunOutputs& outputs) {
  for (const auto& [name, is_given] : {std::pair{"chip", request.chip.has_value()},
                                       {"advise", outputs.advise},
                                       {"dump-after", outputs.dump_after.has_value()}}) {
    require(!is_given,
            "{}{} needs the compiler, and {} is already compiled; run the workload itself, or edit "
            "the program",
            request.option_prefix, name, request.workload);
  }
  const RunOptions options = options_for(request, outputs);
  const ir::ProgramFile file = load_program(request.workload, request.overrides);
  return watch(outputs, file.chip,
               [&](const RunObservers& observers) { return replay(file, options, observers); });
}

}  // namespace

Result run_workload(const RunRequest& request, const RunOutputs& outputs) {
  Result result = ir::is_program_file(request.workload) ? replay_file(request, outputs)
                                                        : compile_and_run(request, outputs);
  if (outputs.folder) {
    write_files(*outputs.folder, {{"result.json", format_json(result)},
                                  {"layers.csv", format_layers_csv(result)},
                                  {"report.html", format_run_page(result)}});
  }
  return result;
}

std::string format_run(const Result& result) {
  return format_summary(result) + format_collectives(result) + format_meshes(result.meshes) +
         format_advice(result);
}

}  // namespace tpusim
