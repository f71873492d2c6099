// Whole sweeps: how they scale with cores, and whether a worker grows with the points that it runs.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tools/bench/process.h"

namespace tpusim {
namespace {

/// A hundred designs at each of `points / 100` bandwidths.
std::string sweep_text(const char* workload, int64_t points) {
  return fmt::format(R"(chip: tpu-v3
workloads: ["{}"]
axes:
  mxu.rows: [32, 64, 128, 256, 512]
  mxu.cols: [32, 64, 128, 256, 512]
  vmem.capacity: [8 MiB, 16 MiB, 32 MiB, 64 MiB]
  hbm.bandwidth: {{from: 400 GB/s, to: {} GB/s, step: 10 GB/s}}
)",
                     workload, 400 + 10 * (points / 100 - 1));
}

/// The highest peak among the children of `parent` that are alive. The usage that wait4() gives
/// would mix in the parent's own.
int64_t worker_peak_kib(pid_t parent) {
  int64_t peak = 0;
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", parent));
  for (pid_t child = 0; children >> child;) {
    std::ifstream status(fmt::format("/proc/{}/status", child));
    for (std::string word; status >> word;) {
      if (int64_t kib = 0; word == "VmHWM:" && status >> kib) {
        peak = std::max(peak, kib);
      }
    }
  }
  return peak;
}

/// The workers' peak memory in KiB. Nothing unless the sweep succeeds.
std::optional<int64_t> watch_sweep(const std::filesystem::path& folder, int64_t jobs) {
  const std::optional<pid_t> child = start_tpusim(
      {"sweep", folder / "sweep.yaml", "-o", folder / "out", "-j", std::to_string(jobs)});
  if (!child) {
    return std::nullopt;
  }
  int64_t peak = 0;
  int status = -1;
  while (waitpid(*child, &status, WNOHANG) == 0) {
    peak = std::max(peak, worker_peak_kib(*child));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return status == 0 ? std::optional(peak) : std::nullopt;
}

void sweep(benchmark::State& state, const char* workload) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("tpusim-bench-{}", getpid());
  for ([[maybe_unused]] auto iteration : state) {
    // A folder that is already there would hold points to resume from.
    if (!std::filesystem::create_directory(folder)) {
      state.SkipWithError("the temporary folder exists");
      return;
    }
    std::ofstream(folder / "sweep.yaml") << sweep_text(workload, state.range(0));
    const std::optional<int64_t> peak_kib = watch_sweep(folder, state.range(1));
    std::filesystem::remove_all(folder);
    if (!peak_kib) {
      state.SkipWithError("tpusim failed");
      return;
    }
    state.counters["worker_peak_MB"] = static_cast<double>(*peak_kib) * 1024 / 1e6;
  }
}

void once(benchmark::internal::Benchmark* row) {
  row->ArgNames({"points", "j"})->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

BENCHMARK_CAPTURE(sweep, resnet50, "resnet50")->Apply(once)->Args({1000, 1})->Args({1000, 2});
BENCHMARK_CAPTURE(sweep, matmul, "matmul:256x256x256")
    ->Apply(once)
    ->Args({1000, 2})
    ->Args({10'000, 2});

}  // namespace
}  // namespace tpusim
