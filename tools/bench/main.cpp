// Prints the benchmarks as the Markdown table of docs/trust/speed.md.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <iostream>

#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

class MarkdownReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    fmt::print("| Run | Time | Peak memory | Notes |\n|---|---|---|---|\n");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const auto memory = run.counters.find("peak_MB");
      fmt::print("| {} | {} | {} | {} |\n", run.run_name.function_name,
                 format_duration(run.real_accumulated_time / static_cast<double>(run.iterations)),
                 memory == run.counters.end() ? "" : fmt::format("{:.0f} MB", memory->second.value),
                 run.report_label);
    }
    static_cast<void>(std::fflush(stdout));
  }
};

}  // namespace
}  // namespace tpusim

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  tpusim::MarkdownReporter reporter;
  try {
    benchmark::RunSpecifiedBenchmarks(&reporter);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
