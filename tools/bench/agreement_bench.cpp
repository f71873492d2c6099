// How far whole runs under `hbm.model: transfer` are from the same runs under `command`.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "sim/driver/simulate.h"
#include "sim/graph/builder.h"

namespace tpusim {
namespace {

/// Sizes are spread evenly over their logarithms, so thin and memory-bound layers abound.
Graph seeded_layer(uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto size = [&](double most) {
    return std::llround(std::pow(most, static_cast<double>(random() >> 11) * 0x1p-53));
  };
  if (seed % 2 == 0) {
    const Shape mnk{size(4096), 8 * size(512), size(4096)};
    return load_workload(fmt::format("matmul:{}", fmt::join(mnk, "x")));
  }
  const int64_t taps = 2 * size(2) - 1;
  const Window window{
      .size = taps, .stride = size(2), .pad_before = taps / 2, .pad_after = taps / 2};
  const Shape sizes{size(16), size(512), 7 * size(8), 8 * size(64)};
  GraphBuilder builder("conv");
  const TensorId image = builder.input("image", {sizes[0], sizes[1], sizes[2], sizes[2]});
  const TensorId filter = builder.parameter("filter", {sizes[3], sizes[1], taps, taps});
  builder.convolution("conv", image, filter, {window, window});
  return builder.finish();
}

double error_percent(const Graph& graph) {
  const auto cycles = [&](const char* model) {
    return simulate(graph, load_chip("tpu-v3", {model})).total.cycles.real();
  };
  return 100 * std::abs(cycles("hbm.model=transfer") / cycles("hbm.model=command") - 1);
}

void agreement(benchmark::State& state) {
  constexpr uint64_t kLayers = 400;
  for ([[maybe_unused]] auto iteration : state) {
    std::vector<double> errors;
    while (errors.size() < kLayers) {
      errors.push_back(error_percent(seeded_layer(errors.size())));
    }
    std::ranges::sort(errors);
    state.SetLabel(
        fmt::format("ResNet-50 differs by {:.2f}%, the median layer by {:.2f}%, and {} by over 3%, "
                    "at most {:.1f}%",
                    error_percent(load_workload("resnet50")), errors[kLayers / 2],
                    errors.end() - std::ranges::upper_bound(errors, 3.0), errors.back()));
  }
}

BENCHMARK(agreement)
    ->Name("`transfer` against `command` memory, on 400 layers")
    ->UseRealTime()
    ->Iterations(1);

}  // namespace
}  // namespace tpusim
