// The cost of the whole tpusim process, from exec to exit, as a user meets it.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "sim/support/text.h"
#include "tools/bench/process.h"

namespace tpusim {
namespace {

constexpr std::array kCommandLines{
    "run resnet50",
    "run resnet50 --json",
    "run resnet50 --batch 128",
    "run resnet50 --batch 128 --train",
    "fit resnet50 --train",
    "fit efficientnet-b4 --image-size 512 --train --json",
    "run matmul:8192x8192x8192",
    "matmul --random 1024x1024x1024 -o /dev/null",  // With values, and their check in fp64.
    "--version",                                    // Start-up alone.
};

/// Linux starts a child's peak memory at its parent's peak, which an earlier benchmark may have
/// raised. This lowers that to what the parent holds now.
void forget_own_peak_memory() { std::ofstream("/proc/self/clear_refs") << "5"; }

/// Nothing unless the program succeeds.
std::optional<rusage> run_process(std::string_view command_line) {
  const std::vector<std::string_view> words = split(command_line, ' ');
  const std::optional<pid_t> child = start_tpusim({words.begin(), words.end()});

  int status = 0;
  rusage usage{};
  if (!child || wait4(*child, &status, 0, &usage) != *child || status != 0) {
    return std::nullopt;
  }
  return usage;
}

double milliseconds(timeval time) {
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
}

/// The Time column is the child's wall time. The CPU column is only the parent's: read `cpu_ms`.
void whole_process(benchmark::State& state, const char* command_line) {
  forget_own_peak_memory();
  double cpu_ms = 0;
  int64_t peak_kib = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const std::optional<rusage> usage = run_process(command_line);
    if (!usage) {
      state.SkipWithError("tpusim failed");
      return;
    }
    cpu_ms += milliseconds(usage->ru_utime) + milliseconds(usage->ru_stime);
    peak_kib = std::max(peak_kib, usage->ru_maxrss);
  }
  state.counters["cpu_ms"] = benchmark::Counter(cpu_ms, benchmark::Counter::kAvgIterations);
  state.counters["peak_MB"] = static_cast<double>(peak_kib) * 1024 / 1e6;
}

[[maybe_unused]] const bool registered = [] {
  for (const char* command_line : kCommandLines) {
    const std::string name = std::string("process/") + command_line;
    benchmark::RegisterBenchmark(name.c_str(), whole_process, command_line)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace
}  // namespace tpusim
