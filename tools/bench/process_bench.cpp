// The cost of the whole tpusim process, from exec to exit, as a user meets it.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "sim/support/text.h"
#include "tools/bench/process.h"

namespace tpusim {
namespace {

constexpr std::array kCommandLines{
    "--version",  // Start-up alone.
    "run resnet50",
    "run resnet50 --batch 128 --train",
    "run efficientnet-b4",
    "run llama3-8b",
    "run llama3-8b --phase decode",
    "fit resnet50 --train",
    "fit efficientnet-b4 --image-size 512 --train --remat",
    "matmul --random 1024x1024x1024 -o /dev/null",  // With values, and their check in fp64.
    "run llama3-8b -c tpu-v5p --train --attention flash --checkpoint full --mesh fsdp=8",
    "run llama3-8b -c tpu-v5p --train --attention flash --checkpoint full --mesh fsdp=4096",
    // At the usual size, and at ten times that.
    "run resnet50 --batch 1280 --train",
    "run bert-base --batch 8 --train",
    "run bert-base --batch 8 --train --dim depth=120",
    "run llama3-8b --seq 10240",
    "run llama3-8b --seq 128 --set mxu.rows=16 --set mxu.cols=16 --set vmem.capacity=256KiB",
    "run llama3-8b --set mxu.rows=16 --set mxu.cols=16 --set vmem.capacity=256KiB",
};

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

/// The time is the child's wall time.
void whole_process(benchmark::State& state, const std::string& command_line) {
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

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) {
    bytes += static_cast<char>(value | 0x80);
  }
  return bytes + static_cast<char>(value);
}

/// Protobuf fields. The last `more` bytes of a message are left to follow it.
std::string number(uint64_t field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string message(uint64_t field, const std::string& body, uint64_t more = 0) {
  return varint(field << 3 | 2) + varint(body.size() + more) + body;
}

/// One MatMul whose fp32 weights, 1 GiB of zeros, are inside the file.
void large_onnx_file(benchmark::State& state) {
  constexpr uint64_t kSide = 1 << 14;
  constexpr uint64_t kBytes = kSide * kSide * 4;
  const std::string node =
      message(1, "x") + message(1, "w") + message(2, "y") + message(4, "MatMul");
  const std::string shape = message(1, number(1, 8)) + message(1, number(1, kSide));
  const std::string input =
      message(1, "x") + message(2, message(1, number(1, 1) + message(2, shape)));
  const std::string weights =
      number(1, kSide) + number(1, kSide) + number(2, 1) + message(8, "w") + message(9, "", kBytes);
  const std::string graph = message(1, node) + message(11, input) + message(12, message(1, "y")) +
                            message(5, weights, kBytes);
  const std::string head = number(1, 8) + message(8, number(2, 17)) + message(7, graph, kBytes);

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("tpusim-bench-" + std::to_string(getpid()) + ".onnx");
  std::ofstream(path, std::ios::binary) << head;
  std::filesystem::resize_file(path, head.size() + kBytes);
  whole_process(state, "run " + path.string());
  std::filesystem::remove(path);
}
BENCHMARK(large_onnx_file)->Name("process/run 1-GiB.onnx")->UseRealTime();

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
