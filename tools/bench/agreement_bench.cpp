// How far whole runs on the fast models are from the same runs on the detailed ones.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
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

/// `error_of` gives the error of the layer with a seed, and `lead` begins the label.
void report(benchmark::State& state, uint64_t layers, double (*error_of)(uint64_t),
            const std::string& lead) {
  std::vector<double> errors;
  while (errors.size() < layers) {
    errors.push_back(error_of(errors.size()));
  }
  std::ranges::sort(errors);
  state.SetLabel(fmt::format("{}, the median layer by {:.2f}%, and {} by over 3%, at most {:.1f}%",
                             lead, errors[layers / 2],
                             errors.end() - std::ranges::upper_bound(errors, 3.0), errors.back()));
}

void agreement(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    report(
        state, 400, [](uint64_t seed) { return error_percent(seeded_layer(seed)); },
        fmt::format("ResNet-50 differs by {:.2f}%", error_percent(load_workload("resnet50"))));
  }
}

BENCHMARK(agreement)
    ->Name("`transfer` against `command` memory, on 400 layers")
    ->UseRealTime()
    ->Iterations(1);

double error_against_clocked(const Graph& graph, const std::vector<std::string>& keys,
                             RunOptions options = {}) {
  const ChipConfig chip = load_chip("tpu-v3", keys);
  options.takes_account = false;
  const double fast = simulate(graph, chip, options).total.cycles.real();
  options.simulation.detail = Detail::Cycle;
  return 100 * std::abs(fast / simulate(graph, chip, options).total.cycles.real() - 1);
}

/// Half of the chips have 1 to 3 banks, and half have 2 to 9 cores on a narrow network.
double error_of_contended_layer(uint64_t seed) {
  const uint64_t variant = seed / 4;
  constexpr std::array kTopologies{"crossbar", "ring", "mesh"};
  return error_against_clocked(
      seeded_layer(seed),
      seed % 4 < 2 ? std::vector{fmt::format("vmem.banks={}", 1 + variant % 3),
                                 fmt::format("vmem.bandwidth={}B/cycle", 256 << variant % 5)}
                   : std::vector{fmt::format("cores={}", 2 + variant % 8),
                                 fmt::format("noc.topology={}", kTopologies[variant % 3]),
                                 fmt::format("noc.bandwidth={}B/cycle", 16 << variant % 5)});
}

void clocked_agreement(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const Graph resnet = load_workload("resnet50");
    report(
        state, 200, error_of_contended_layer,
        fmt::format("ResNet-50 differs by {:.2f}%, its training step by {:.2f}%, BERT by {:.2f}%",
                    error_against_clocked(resnet, {}),
                    error_against_clocked(resnet, {}, {.compile = {.train = true}}),
                    error_against_clocked(load_workload("bert-base"), {})));
  }
}

BENCHMARK(clocked_agreement)
    ->Name("The default against `--detail cycle`, on 200 layers with few banks or a narrow network")
    ->UseRealTime()
    ->Iterations(1);

}  // namespace
}  // namespace tpusim
