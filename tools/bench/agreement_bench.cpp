// How far whole runs under `hbm.model: transfer` are from the same runs under `command`.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "sim/engine/simulate.h"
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

void layers(benchmark::State& state) {
  std::vector<double> errors;
  for ([[maybe_unused]] auto iteration : state) {
    errors.push_back(error_percent(seeded_layer(errors.size())));
  }
  std::ranges::sort(errors);
  state.counters["median_percent"] = errors[errors.size() / 2];
  state.counters["worst_percent"] = errors.back();
  state.counters["above_3_percent"] =
      static_cast<double>(errors.end() - std::ranges::upper_bound(errors, 3.0));
}
BENCHMARK(layers)->Name("hbm_agreement/layers")->Iterations(400)->Unit(benchmark::kMillisecond);

void resnet50(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["percent"] = error_percent(load_workload("resnet50"));
  }
}
BENCHMARK(resnet50)->Name("hbm_agreement/resnet50")->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tpusim
