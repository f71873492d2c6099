#include "sim/result/accuracy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

/// What tells a measured chip from other designs, under whatever name a file gives it.
struct Outline {
  int64_t megahertz, cores, arrays, rows, cols, vmem_kibibytes, memory_megabytes_a_second;

  bool operator==(const Outline&) const = default;
};

constexpr auto kMeasuredChips = std::to_array<std::pair<std::string_view, Outline>>({
    {"tpu-v2", {700, 1, 1, 128, 128, 16 << 10, 350'000}},
    {"tpu-v3", {940, 1, 2, 128, 128, 16 << 10, 450'000}},
    {"tpu-v4", {1050, 2, 4, 128, 128, 16 << 10, 1'200'000}},
    {"tpu-v5e", {1500, 1, 4, 128, 128, 128 << 10, 819'000}},
    {"tpu-v5p", {1750, 2, 4, 128, 128, 64 << 10, 2'765'000}},
    {"tpu-v6e", {1750, 1, 2, 256, 256, 128 << 10, 1'638'000}},
    {"tpu-v7x", {2200, 1, 2, 256, 256, 64 << 10, 3'690'000}},
    {"gemmini", {1000, 1, 1, 16, 16, 320, 17'064}},
});

std::string_view measured_chip(const ChipSpec& chip) {
  const Outline outline{chip.clock.count() / 1'000'000,
                        chip.cores,
                        chip.mxu.count,
                        chip.mxu.rows,
                        chip.mxu.cols,
                        chip.vmem.capacity.count() >> 10,
                        chip.hbm.bandwidth.count() / 1'000'000};
  const auto* found =
      std::ranges::find(kMeasuredChips, outline, &std::pair<std::string_view, Outline>::second);
  const bool is_as_built = !chip.ideal_memory() && chip.mxu.dataflow == Dataflow::WeightStationary;
  return found != kMeasuredChips.end() && is_as_built ? found->first : "";
}

}  // namespace

// The test PublishedErrors holds each row against its measurements.
std::span<const MeasuredError> measured_errors() {
  using enum WorkKind;
  // clang-format off
  static const std::vector<MeasuredError> table{
      {"tpu-v2-fc-training", "tpu-v2", {Training}, "training steps", 15, 0.059},
      {"tpu-v3-kernels", "tpu-v3", {Matmul, Vector, Attention, Convolution, Prefill}, "kernels and models", 9, 0.113},
      {"tpu-v3-vision-inference", "tpu-v3", {Inference}, "image classifiers", 11, 0.105},
      {"tpu-v3-resnet-rs", "tpu-v3", {Training}, "training steps", 6, 0.145},
      {"tpu-v3-training", "tpu-v3", {Training}, "training steps", 3, 0.151},
      {"tpu-v3-gptj-training", "tpu-v3", {ShardedTraining}, "sharded steps", 3, 0.305},
      {"tpu-v4-matmul", "tpu-v4", {Matmul}, "fp16 matmuls", 744, 0.092},
      {"tpu-v4-vector", "tpu-v4", {Vector}, "vector loops", 61, 0.164, "launch=200ns"},
      {"tpu-v4-models", "tpu-v4", {Prefill}, "language models", 17, 0.099},
      {"tpu-v5e-matmul", "tpu-v5e", {Matmul}, "matmuls", 27, 0.048},
      {"tpu-v5e-matmul-lone", "tpu-v5e", {Matmul}, "matmuls", 16, 0.092, "vector.loop_cycles=50"},
      {"tpu-v5e-matmul-ridge", "tpu-v5e", {Matmul}, "matmuls", 11, 0.028},
      {"tpu-v5e-int8-weights", "tpu-v5e", {Matmul}, "matmuls", 8, 0.021},
      {"tpu-v5e-llama70b-decode", "tpu-v5e", {Decode}, "decoding steps", 5, 0.098},
      {"tpu-v6e-matmul", "tpu-v6e", {Matmul}, "matmuls", 164, 0.065},
      {"tpu-v6e-vector", "tpu-v6e", {Vector}, "vector loops", 38, 0.118},
      {"tpu-v6e-attention", "tpu-v6e", {Attention}, "attention layers", 29, 0.371, "vector.cross_lane_cycles=4"},
      {"tpu-v6e-layers", "tpu-v6e", {Prefill, Decode}, "layers and models", 35, 0.145},
      {"tpu-v6e-models", "tpu-v6e", {Prefill}, "layers and models", 6, 0.111},
      {"tpu-v6e-experts", "tpu-v6e", {Experts}, "layers of experts", 22, 0.147, "compiler.expert_tile_rows=0"},
      {"tpu-pod-training", "tpu-v5e", {ShardedTraining}, "sharded steps", 6, 0.153, "compiler.collective_matmul=true"},
      {"tpu-pod-training", "tpu-v5p", {ShardedTraining}, "sharded steps", 7, 0.164, "compiler.collective_matmul=true"},
      {"tpu-pod-training", "tpu-v6e", {ShardedTraining}, "sharded steps", 6, 0.013, "compiler.collective_matmul=true"},
      {"tpu-v7x-matmul-large", "tpu-v7x", {Matmul}, "large matmuls", 6, 0.018},
      {"gemmini-rtl-matmul", "gemmini", {Matmul}, "matmuls", 3, 0.079, "launch=1us"},
      {"gemmini-firesim-layers", "gemmini", {Convolution, Inference}, "layers", 25, 0.206, "bus.miss=240ns compiler.command_cycles=12"},
  };
  // clang-format on
  return table;
}

std::optional<Accuracy> nearest_accuracy(const ChipSpec& chip, WorkKind kind) {
  const std::string_view name = measured_chip(chip);
  Accuracy accuracy;
  for (const MeasuredError& measured : measured_errors()) {
    if (measured.chip == name && std::ranges::count(measured.kinds, kind) > 0) {
      accuracy.mean_error += measured.mean * real(measured.rows);
      accuracy.rows += measured.rows;
      accuracy.tables.append(accuracy.tables.empty() ? "" : ",").append(measured.table);
      accuracy.subject = fmt::format("{} on {}", measured.subject, name);
    }
  }
  if (accuracy.rows == 0) {
    return std::nullopt;
  }
  accuracy.mean_error /= real(accuracy.rows);
  return accuracy;
}

std::string describe_accuracy(const std::optional<Accuracy>& accuracy) {
  return accuracy ? fmt::format("on {} measured {}", accuracy->rows, accuracy->subject)
                  : "no measurements for this chip, work and compiler";
}

}  // namespace tpusim
