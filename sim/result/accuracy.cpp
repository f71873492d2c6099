#include "sim/result/accuracy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

/// The presets, with their clocks in MHz, so that only one or two are loaded for a run.
constexpr auto kMeasuredChips = std::to_array<std::pair<std::string_view, int64_t>>({
    {"tpu-v2", 700},
    {"tpu-v3", 940},
    {"tpu-v4", 1050},
    {"tpu-v5e", 1500},
    {"tpu-v5p", 1750},
    {"tpu-v6e", 1750},
    {"tpu-v7x", 2200},
    {"gemmini", 1000},
    {"p100", 1329},
    {"t4", 1000},
    {"v100", 1530},
    {"a100", 1410},
});

/// The starts of the keys that leave a device's kernels as they were measured.
constexpr auto kKeysBesideTime = std::to_array<std::string_view>({
    "name",
    "description",
    "process",
    "voltage",
    "dvfs.",
    "area.",
    "static_power.",
    "energy.",
    "link.slice",
    "host.cores",
    "host.ram",
    "host.devices",
    "host.bandwidth",
    "price.",
    "hbm.capacity",
    "hbm.reserved",
    "hbm.model",
    "mxu.model",
});

std::vector<Setting> timed_settings(const ChipConfig& chip) {
  std::vector<Setting> settings = chip_settings(chip);
  std::erase_if(settings, [](const Setting& setting) {
    return std::ranges::any_of(
        kKeysBesideTime, [&](std::string_view start) { return setting.key.starts_with(start); });
  });
  return settings;
}

/// The preset that the chip is, under whatever name a file gives it, or nothing.
std::string_view measured_chip(const ChipConfig& chip) {
  for (const auto& [name, megahertz] : kMeasuredChips) {
    if (chip.hardware.clock.count() == megahertz * 1'000'000 && !chip.hardware.ideal_memory() &&
        timed_settings(chip) == timed_settings(load_chip(std::string(name)))) {
      return name;
    }
  }
  return "";
}

}  // namespace

// The test PublishedErrors holds each row against its measurements.
std::span<const MeasuredError> measured_errors() {
  using enum WorkKind;
  // clang-format off
  static const std::vector<MeasuredError> table{
      {"tpu-v2-fc-training", "tpu-v2", {Training}, "MLP training steps", 15, 0.059},
      {"tpu-v3-kernels", "tpu-v3", {Matmul, Vector, Attention, Convolution, Prefill}, "kernels and models", 9, 0.113},
      {"tpu-v3-vision-inference", "tpu-v3", {Inference}, "image classifiers", 11, 0.105},
      {"tpu-v3-resnet-rs", "tpu-v3", {Training}, "CNN training steps", 6, 0.145},
      {"tpu-v3-training", "tpu-v3", {Training}, "CNN training steps", 3, 0.151},
      {"tpu-v3-gptj-training", "tpu-v3", {ShardedTraining}, "sharded LLM steps", 3, 0.305},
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
      {"tpu-pod-training", "tpu-v5e", {ShardedTraining}, "sharded LLM steps", 6, 0.153, "compiler.collective_matmul=true"},
      {"tpu-pod-training", "tpu-v5p", {ShardedTraining}, "sharded LLM steps", 7, 0.164, "compiler.collective_matmul=true"},
      {"tpu-pod-training", "tpu-v6e", {ShardedTraining}, "sharded LLM steps", 6, 0.013, "compiler.collective_matmul=true"},
      {"tpu-v7x-matmul-large", "tpu-v7x", {Matmul}, "large matmuls", 6, 0.018},
      {"p100-matmul", "p100", {Matmul}, "matmuls", 40, 0.087},
      {"t4-matmul", "t4", {Matmul}, "matmuls", 40, 0.133},
      {"v100-matmul", "v100", {Matmul}, "matmuls", 40, 0.159},
      {"p100-conv", "p100", {Convolution}, "convolutions", 21, 0.247},
      {"t4-conv", "t4", {Convolution}, "convolutions", 25, 0.246, "clock=950MHz"},
      {"v100-conv", "v100", {Convolution}, "convolutions", 25, 0.159},
      {"a100-kernels", "a100", {Matmul, Vector}, "kernels", 21, 0.108},
      {"gpu-vision-inference", "a100", {Inference}, "image classifiers", 10, 0.143, "compiler.depthwise_ops=20"},
      {"gpu-vision-inference", "t4", {Inference}, "image classifiers", 5, 0.137, "compiler.depthwise_ops=20"},
      {"gpu-vision-inference", "v100", {Inference}, "image classifiers", 14, 0.126, "compiler.depthwise_ops=20"},
      {"gpu-vision-training", "a100", {Training}, "CNN training steps", 3, 0.153, "compiler.depthwise_ops=12"},
      {"gpu-vision-training", "v100", {Training}, "CNN training steps", 4, 0.093, "compiler.depthwise_ops=12"},
      {"gemmini-rtl-matmul", "gemmini", {Matmul}, "matmuls", 3, 0.079, "launch=1us"},
      {"gemmini-firesim-layers", "gemmini", {Convolution, Inference}, "layers", 25, 0.206, "bus.miss=240ns compiler.command_cycles=12"},
  };
  // clang-format on
  return table;
}

std::optional<Accuracy> nearest_accuracy(const ChipConfig& chip, WorkKind kind) {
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
