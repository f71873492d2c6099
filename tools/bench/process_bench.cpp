// The cost of the whole tpusim process, from exec to exit, as a user meets it.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "sim/support/files.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/text.h"
#include "tools/bench/process.h"

namespace tpusim {
namespace {

struct Row {
  const char* title;
  const char* command_line;
};

constexpr auto kRows = std::to_array<Row>({
    {"Start-up alone", "--version"},
    {"ResNet-50", "run resnet50"},
    {"ResNet-50 under `--detail cycle`", "run resnet50 --detail cycle"},
    {"A training step of ResNet-50 at batch 256 on `v100`",
     "run resnet50 -c v100 --train --batch 256"},
    {"A 4096 x 4096 x 4096 matmul", "run matmul:4096x4096x4096"},
    {"Llama 3 8B on 16x16 arrays with 256 KiB",
     "run llama3-8b --set mxu.rows=16 --set mxu.cols=16 --set vmem.capacity=256KiB"},
    {"Llama 3 8B at 128k tokens on v6e, eager attention", "run llama3-8b -c tpu-v6e --seq 131072"},
    {"Llama 3 8B at 128k tokens on v6e, flash attention",
     "run llama3-8b -c tpu-v6e --seq 131072 --attention flash"},
    {"Llama 3 8B on 64 cores", "run llama3-8b --set cores=64"},
    {"A training step of Llama 3 405B at 8k tokens on 256 v5p chips",
     "run llama3-70b --dim depth=126,width=16384,hidden=53248,heads=128 -c v5p-512 --train "
     "--seq 8192 --attention flash --checkpoint full --mesh fsdp=256"},
    {"A training step of Llama 3 8B on 8 v5p chips",
     "run llama3-8b -c v5p-16 --train --seq 2048 --mesh fsdp=8"},
    {"A training step of Llama 3 8B on 4,096 v5p chips",
     "run llama3-8b -c v5p-8192 --train --seq 2048 --mesh fsdp=4096"},
    {"Planning Llama 3 70B's training on `v5p-1024`",
     "run llama3-70b -c v5p-1024 --train --mesh auto"},
    {"Planning it at 8k tokens and a global batch of 1,024",
     "run llama3-70b -c v5p-1024 --train --mesh auto --seq 8192 --global-batch 1024"},
    {"Serving 10,000 requests on Llama 3 8B",
     "serving llama3-8b -c tpu-v6e --prompt 1024 --generate 256 --rate 5 --count 10000"},
});

/// An exact run is given up after so much CPU time.
constexpr rlim_t kMostSeconds = 60;

struct Usage {
  bool succeeded = false;
  double seconds = 0;
  double megabytes = 0;
};

Usage run_process(const std::vector<std::string>& words, const std::string& output = "/dev/null") {
  const std::optional<pid_t> child = start_process(words, output);
  const rlimit limit{kMostSeconds, kMostSeconds};
  int status = 0;
  rusage usage{};
  if (!child || prlimit(*child, RLIMIT_CPU, &limit, nullptr) != 0 ||
      wait4(*child, &status, 0, &usage) != *child) {
    return {};
  }
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {status == 0, seconds(usage.ru_utime) + seconds(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) * 1024 / 1e6};
}

/// From a summary, whose row of the time has them before the word.
double cycles_in(const std::string& path) {
  std::ifstream summary(path);
  std::string count;
  for (std::string word; summary >> word && word != "cycles;";) {
    count = word;
  }
  std::erase(count, ',');
  return std::stod(count);
}

void whole_process(benchmark::State& state, std::vector<std::string> words) {
  words.insert(words.begin(), TPUSIM_PROGRAM);
  const ScratchFolder folder;
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const Usage usage = run_process(words, folder / "fast");
    if (!usage.succeeded) {
      throw std::runtime_error("tpusim failed");
    }
    state.SetIterationTime(usage.seconds);
    seconds += usage.seconds / static_cast<double>(state.max_iterations);
    state.counters["peak_MB"] = usage.megabytes;
  }
  if (read_file(folder / "fast", size_t{1} << 20).find("--exact") == std::string::npos) {
    return;
  }
  words.emplace_back("--exact");
  const Usage exact = run_process(words, folder / "exact");
  const double gain = exact.seconds / seconds;
  const std::string ratio =
      gain < 10 ? fmt::format("{:.1f}", gain) : format_count(std::llround(gain));
  state.SetLabel(
      exact.succeeded
          ? fmt::format("{} times as fast as `--exact`; {:+.3f}% in cycles", ratio,
                        100 * (cycles_in(folder / "fast") / cycles_in(folder / "exact") - 1))
          : fmt::format("over {} times as fast as `--exact`, which was given up", ratio));
}

/// The shapes of SCALE-Sim's llama3b.csv, on the array and buffers of its eyeriss.cfg.
void small_buffers(benchmark::State& state) {
  const ScratchFolder folder;
  std::ofstream(folder / "chip.cfg")
      << "[architecture_presets]\nArrayHeight: 12\nArrayWidth: 14\nIfmapSramSzkB: 36\n"
         "FilterSramSzkB: 36\nOfmapSramSzkB: 36\nDataflow: ws\n[run_presets]\nInterfaceBandwidth: "
         "CALC\n";
  std::string rows =
      "Layer, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, "
      "Strides\n";
  for (const auto& [count, channels, filters] : std::to_array<std::array<int, 3>>(
           {{1, 3, 4096}, {24, 4096, 16}, {24, 4096, 16384}, {2, 4096, 4096}})) {
    for (int row = 0; row < count; ++row) {
      rows += fmt::format("layer{}, 512, 512, 1, 1, {}, {}, 1\n", rows.size(), channels, filters);
    }
  }
  std::ofstream(folder / "layers.csv") << rows;
  whole_process(state, {"run", folder / "layers.csv", "-c", folder / "chip.cfg"});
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

  const ScratchFolder folder;
  std::ofstream(folder / "large.onnx", std::ios::binary) << head;
  std::filesystem::resize_file(folder / "large.onnx", head.size() + kBytes);
  whole_process(state, {"run", folder / "large.onnx"});
}

void large_xla_file(benchmark::State& state) {
  constexpr size_t kDigits = size_t{2560} * 2560 * 8;
  const ScratchFolder folder;
  std::ofstream(folder / "large.mlir")
      << "func.func @main(%x: tensor<8x2560xf32>) -> tensor<8x2560xf32> {\n%w = stablehlo.constant "
         "dense<\"0x"
      << std::string(kDigits, 'A')
      << "\"> : tensor<2560x2560xf32>\n%y = stablehlo.dot %x, %w : tensor<8x2560xf32>\nreturn %y : "
         "tensor<8x2560xf32>\n}\n";
  whole_process(state, {"run", folder / "large.mlir"});
}

void first_build(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const ScratchFolder folder;
    if (!run_process({"cmake", "-S", TPUSIM_SOURCE_DIR, "-B", folder / "build", "-G", "Ninja"})
             .succeeded ||
        !run_process({"ninja", "-C", folder / "build", "-j", "2", "tpusim"}).succeeded) {
      throw std::runtime_error("the build failed");
    }
  }
}

[[maybe_unused]] const bool registered = [] {
  const auto in_cpu_time = [](benchmark::internal::Benchmark* row) {
    row->UseManualTime()->Iterations(10);
  };
  for (const auto& [title, command_line] : kRows) {
    const std::vector<std::string_view> words = split(command_line, ' ');
    in_cpu_time(benchmark::RegisterBenchmark(title, whole_process,
                                             std::vector<std::string>(words.begin(), words.end())));
  }
  in_cpu_time(benchmark::RegisterBenchmark("SCALE-Sim's llama3b on its Eyeriss", small_buffers));
  in_cpu_time(benchmark::RegisterBenchmark("An ONNX file of 1 GiB", large_onnx_file));
  in_cpu_time(benchmark::RegisterBenchmark("StableHLO with 52 MB of constants", large_xla_file));
  benchmark::RegisterBenchmark("The first build, on 2 cores", first_build)
      ->UseRealTime()
      ->Iterations(1);
  return true;
}();

}  // namespace
}  // namespace tpusim
