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
  int runs = 10;
};

constexpr auto kRows = std::to_array<Row>({
    {"Start-up alone", "--version", 200},
    {"ResNet-50", "run resnet50", 100},
    {"ResNet-50 under `--detail cycle`", "run resnet50 --detail cycle"},
    {"A training step of EfficientNet-B4 at 512 px on `v3-8`",
     "run efficientnet-b4 -c v3-8 --train --image-size 512"},
    {"A training step of ResNet-50 at batch 256 on `v100`",
     "run resnet50 -c v100 --train --batch 256"},
    {"A 4096 x 4096 x 4096 matmul", "run matmul:4096x4096x4096"},
    {"Llama 3 8B on 16x16 MXUs with 256 KiB",
     "run llama3-8b --set mxu.rows=16 --set mxu.cols=16 --set vmem.capacity=256KiB"},
    {"Llama 3 8B at 128k tokens on v6e, eager attention", "run llama3-8b -c tpu-v6e --seq 131072"},
    {"Llama 3 8B at 128k tokens on v6e, flash attention",
     "run llama3-8b -c tpu-v6e --seq 131072 --attention flash"},
    {"Llama 3 8B on 64 cores", "run llama3-8b --set cores=64"},
    {"Mixtral 8x7B at batch 32", "run mixtral-8x7b --batch 32"},
    {"A training step of Llama 3 405B at 8k tokens on 256 v5p chips",
     "run llama3-70b --dim depth=126,width=16384,hidden=53248,heads=128 -c v5p-512 --train "
     "--seq 8192 --attention flash --checkpoint full --mesh fsdp=256"},
    {"A training step of Llama 3 8B on 8 v5p chips",
     "run llama3-8b -c v5p-16 --train --seq 2048 --mesh fsdp=8"},
    {"A training step of Llama 3 8B on 4,096 v5p chips",
     "run llama3-8b -c v5p-8192 --train --seq 2048 --mesh fsdp=4096"},
    {"Serving 10,000 requests on Llama 3 8B",
     "serving llama3-8b -c tpu-v6e --prompt 1024 --generate 256 --rate 5 --count 10000"},
});

/// Each of these commands studies the training of each of kLargeModels.
constexpr auto kStudies = std::to_array<Row>({
    {"`--mesh auto`", "run llama3-70b -c v5p-1024 --train --mesh auto"},
    {"`--advise`", "run llama3-70b -c v5p-1024 --train --mesh fsdp=512 --advise"},
    {"`fit`", "fit llama3-70b -c v5p-1024 --train --mesh fsdp=512"},
});
constexpr auto kLargeModels = std::to_array<Row>({
    {"70B", "--dim depth=80"},
    {"405B", "--dim depth=126,width=16384,hidden=53248,heads=128"},
});

/// What depth costs, beside what it costs to write each layer's result.
constexpr auto kDepths = std::to_array<Row>({
    {"Llama 3 8B, with its 32 blocks", "run llama3-8b"},
    {"Llama 3 8B with 1,024 blocks", "run llama3-8b --dim depth=1024"},
    {"Llama 3 8B with 1,024 blocks, under `--json`", "run llama3-8b --dim depth=1024 --json"},
});

/// An exact run is given up after so much CPU time.
constexpr rlim_t kMostSeconds = 20;

struct Usage {
  bool succeeded = false;
  double seconds = 0;
  double megabytes = 0;
};

Usage run_process(const std::vector<std::string>& words, const std::string& output = "/dev/null",
                  std::optional<rlim_t> most_seconds = {}) {
  const std::optional<pid_t> child = start_process(words, output);
  const rlimit limit{most_seconds.value_or(0), most_seconds.value_or(0)};
  int status = 0;
  rusage usage{};
  if (!child || (most_seconds && prlimit(*child, RLIMIT_CPU, &limit, nullptr) != 0) ||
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

std::vector<std::string> words_of(std::string_view command_line) {
  const std::vector<std::string_view> words = split(command_line, ' ');
  return {words.begin(), words.end()};
}

enum class Exact : uint8_t { Compared, LeftOut };

void whole_process(benchmark::State& state, std::vector<std::string> words,
                   Exact comparison = Exact::Compared) {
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
  if (comparison == Exact::LeftOut ||
      read_file(folder / "fast", size_t{1} << 20).find("--exact") == std::string::npos) {
    return;
  }
  words.emplace_back("--exact");
  const Usage exact = run_process(words, folder / "exact", kMostSeconds);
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

/// The sizes are those of the model's published configuration.
void deepseek_step(benchmark::State& state) {
  const ScratchFolder folder;
  std::ofstream(folder / "config.json") << R"({
    "model_type": "deepseek_v3", "num_hidden_layers": 61, "first_k_dense_replace": 3,
    "vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432,
    "num_attention_heads": 128, "num_key_value_heads": 128, "q_lora_rank": 1536, "kv_lora_rank": 512,
    "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
    "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
    "moe_intermediate_size": 2048, "tie_word_embeddings": false})";
  std::vector<std::string> words =
      words_of("run -c v5p-512 --train --mesh fsdp=32,ep=8 --seq 4096");
  words.push_back(folder / "config.json");
  whole_process(state, words, Exact::LeftOut);
}

/// Each of these sets of axes spans 200 designs.
constexpr const char* kAxesOfHardware = R"(
  mxu.rows: [32, 64, 128, 256, 512]
  mxu.cols: [32, 64, 128, 256, 512]
  vmem.capacity: [8 MiB, 16 MiB, 32 MiB, 64 MiB]
  hbm.bandwidth: [450 GB/s, 900 GB/s]
)";
constexpr const char* kAxesOfCosts = R"(
  process: [7 nm, 16 nm]
  price.per_hour: {from: 1, to: 100, step: 1}
)";

/// The CPU time of a sweep, divided among its points.
void sweep_point(benchmark::State& state, const char* axes) {
  constexpr double kPoints = 200;
  for ([[maybe_unused]] auto iteration : state) {
    const ScratchFolder folder;
    std::ofstream(folder / "sweep.yaml")
        << "chip: tpu-v3\nworkloads: [resnet50]\noptions: {batch: 8, compiler: best}\naxes:"
        << axes;
    const Usage usage = run_process(
        {TPUSIM_PROGRAM, "sweep", folder / "sweep.yaml", "-o", folder / "out", "-j", "1"});
    if (!usage.succeeded) {
      throw std::runtime_error("tpusim failed");
    }
    state.SetIterationTime(usage.seconds / kPoints);
  }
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
  const auto in_cpu_time = [](benchmark::internal::Benchmark* row, int runs = 10) {
    row->UseManualTime()->Iterations(runs);
  };
  for (const auto& [title, command_line, runs] : kRows) {
    in_cpu_time(
        benchmark::RegisterBenchmark(title, whole_process, words_of(command_line), Exact::Compared),
        runs);
  }
  for (const auto& [title, command_line, runs] : kDepths) {
    in_cpu_time(
        benchmark::RegisterBenchmark(title, whole_process, words_of(command_line), Exact::LeftOut),
        runs);
  }
  in_cpu_time(benchmark::RegisterBenchmark(
                  "A training step of DeepSeek-V3 at 4k tokens on `v5p-512`", deepseek_step),
              2);
  for (const Row& study : kStudies) {
    for (const Row& model : kLargeModels) {
      in_cpu_time(
          benchmark::RegisterBenchmark(
              fmt::format("{} on Llama 3 {}'s training on `v5p-1024`", study.title, model.title)
                  .c_str(),
              whole_process, words_of(fmt::format("{} {}", study.command_line, model.command_line)),
              Exact::LeftOut),
          2);
    }
  }
  in_cpu_time(
      benchmark::RegisterBenchmark("A point of a sweep of ResNet-50 at batch 8 under `best`",
                                   sweep_point, kAxesOfHardware),
      2);
  in_cpu_time(
      benchmark::RegisterBenchmark("Such a point, where only the process and the price vary",
                                   sweep_point, kAxesOfCosts),
      2);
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
