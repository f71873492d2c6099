// Prints the benchmarks as the Markdown table of docs/speed.md.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <cstdio>

#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

class MarkdownReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    fmt::print("| Benchmark | Time | Figures |\n|---|---|---|\n");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      std::string figures = run.error_message;
      for (const auto& [name, counter] : run.counters) {
        const bool is_rate = (counter.flags & benchmark::Counter::kIsRate) != 0;
        figures += fmt::format(
            "{}{} {}", figures.empty() ? "" : ", ", name,
            is_rate ? fmt::format("{:.2e}/s", counter.value) : format_real(counter.value));
      }
      const benchmark::BenchmarkName& name = run.run_name;
      fmt::print("| `{}{}{}` | {} | {} |\n", name.function_name, name.args.empty() ? "" : "/",
                 name.args,
                 format_duration(run.real_accumulated_time / static_cast<double>(run.iterations)),
                 figures);
      failed_ = failed_ || run.error_occurred;
    }
    static_cast<void>(std::fflush(stdout));
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  bool failed_ = false;
};

}  // namespace
}  // namespace tpusim

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  tpusim::MarkdownReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return reporter.failed() ? 1 : 0;
}
