#include <fmt/format.h>

#include <filesystem>

#include "sim/studies/scalesim/layer_runs.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "sim/workload/scalesim/reader.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

constexpr auto kForms = std::to_array<std::string_view>({"gemm", "conv"});
constexpr auto kAnswers = std::to_array<std::string_view>({"N", "Y"});
constexpr const char* kCompute = "COMPUTE_REPORT.csv";
constexpr const char* kBandwidth = "BANDWIDTH_REPORT.csv";
constexpr const char* kAccesses = "DETAILED_ACCESS_REPORT.csv";

std::string needed(const Arguments& arguments, std::string_view flag) {
  require(arguments.has(flag), "missing -{} {}; see 'tpusim scalesim --help'", flag.front(),
          flag == "config" ? "CONFIG" : "TOPOLOGY");
  return arguments.values(flag).front();
}

Graph read_topology(const Arguments& arguments) {
  const std::string path = needed(arguments, "topology");
  Graph topology = scalesim::read(path, {});
  const std::string_view form = kForms[topology.operators.front().kind() == OpKind::Matmul ? 0 : 1];
  if (const std::optional<std::string> given = arguments.value("input")) {
    require(kForms[parse_choice(*given, kForms, "form", "-i")] == form,
            "{}: its columns are those of -i {}; give that, or leave -i out", path, form);
  }
  if (arguments.has("layout")) {
    topology.warnings.emplace_back("-l is left out, since SRAM layout is not modelled");
  }
  if (parse_choice(arguments.value("save-trace").value_or("N"), kAnswers, "answer", "-s") == 1) {
    topology.warnings.emplace_back(
        "-s Y writes no traces; 'tpusim run --dram-trace FILE' writes the requests to DRAM");
  }
  return topology;
}

void run_scalesim(const Arguments& arguments) {
  const std::string config = needed(arguments, "config");
  const ChipConfig chip = read_scalesim_config(config);
  check_chip(chip, config);
  require(chip.name.find('/') == std::string::npos && chip.name != "..",
          "{}: run_name is {}, and it names one folder; put any path in -p", config,
          quote(chip.name));
  const std::string folder =
      std::filesystem::path(arguments.value("path").value_or("results")) / chip.name;
  guard_output(folder, "-p", {kCompute, kBandwidth, kAccesses});
  const Graph topology = read_topology(arguments);

  std::optional<ProgressBar> bar(std::in_place);
  const ScaleSimRun run = run_as_scalesim(topology, chip, [&](double done) { bar->update(done); });
  bar.reset();
  print_warnings(run.warnings);
  write_files(folder, {{kCompute, format_compute_report(run)},
                       {kBandwidth, format_bandwidth_report(run)},
                       {kAccesses, format_access_report(run)}});

  int64_t total = 0;
  int64_t stalls = 0;
  for (const ScaleSimLayer& layer : run.layers) {
    total += layer.total;
    stalls += layer.stalls;
  }
  print_output(
      fmt::format("{} layer(s) take {} cycles, of which {} are stalls.\nThe reports are in {}\n",
                  run.layers.size(), format_count(total), format_count(stalls), printable(folder)));
}

}  // namespace

Subcommand scalesim_command() {
  return {
      .name = "scalesim",
      .summary = "Take SCALE-Sim's flags and files, and write its three reports",
      .flags = {{"config", "CONFIG", "a SCALE-Sim configuration", 'c'},
                {"topology", "TOPOLOGY", "a SCALE-Sim topology", 't'},
                {"path", "FOLDER", "the reports go in FOLDER/RUN_NAME (default: results)", 'p'},
                {"input", "FORM", "gemm or conv (default: as the columns are)", 'i'},
                {"layout", "FILE", "accepted, and left out with a warning", 'l'},
                {"save-trace", "Y|N", "accepted; no traces are written", 's'}},
      .examples = {"-c scale.cfg -t Resnet50.csv -p results", "-c scale.cfg -t gpt2.csv -i gemm"},
      .execute = run_scalesim};
}

}  // namespace tpusim
