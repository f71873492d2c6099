// Whole sweeps: how they scale with cores, and whether a worker grows with the points that it runs.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "tools/bench/process.h"

namespace tpusim {
namespace {

/// A hundred designs at each of `points / 100` bandwidths.
std::string sweep_text(const char* workload, int64_t points) {
  return fmt::format(R"(chip: tpu-v3
workloads: ["{}"]
options: {{batch: 8}}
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
std::optional<int64_t> watch_sweep(const ScratchFolder& folder, int64_t jobs) {
  const std::optional<pid_t> child =
      start_process({TPUSIM_PROGRAM, "sweep", folder / "sweep.yaml", "-o", folder / "out", "-j",
                     std::to_string(jobs)});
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

void sweep(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const ScratchFolder folder;
    std::ofstream(folder / "sweep.yaml") << sweep_text("resnet50", 1000);
    const std::optional<int64_t> peak_kib = watch_sweep(folder, 2);
    if (!peak_kib) {
      throw std::runtime_error("tpusim failed");
    }
    state.counters["peak_MB"] = static_cast<double>(*peak_kib) * 1024 / 1e6;
  }
}

BENCHMARK(sweep)
    ->Name("A sweep of ResNet-50 over 1,000 designs, on 2 cores")
    ->Iterations(1)
    ->UseRealTime();

}  // namespace
}  // namespace tpusim
