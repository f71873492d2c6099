#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "sim/driver/planning.h"
#include "sim/driver/search.h"
#include "sim/driver/trials.h"
#include "sim/report/summary.h"
#include "sim/result/metrics.h"
#include "sim/workload/workload.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

int64_t waterfall_step(const Cost& cost, std::string_view key) {
  return std::get<int64_t>(
      std::ranges::find(waterfall_metrics(), key, &Metric<Cost>::key)->get(cost));
}

TEST(CriticalPath, OfALoneBlockIsItsFillItsStreamAndItsDrain) {
  const Cost cost = simulate(matmul_graph(100, 128, 128), load_chip("textbook")).total;
  EXPECT_EQ(cost.critical_path[Wait::Matrix], Cycles(100));
  EXPECT_EQ(cost.critical_path[Wait::FillDrain], Cycles(2 * 128 + 128 - 2));
}

TEST(CriticalPath, BlamesMemoryWhereBusyArraysOnlyKeepUpWithIt) {
  const Result result =
      simulate(load_workload("llama3-8b", {.batch = 8, .seq = 2048, .phase = DecoderPhase::Decode}),
               load_chip("tpu-v4"));
  const Cost& cost = result.total;
  EXPECT_GT(cost.breakdown[Cause::FillDrain].real(), 0.5 * cost.cycles.real());
  EXPECT_GT(by_cause(cost.critical_path)[Cause::Memory].real(), 0.9 * cost.cycles.real());
  EXPECT_EQ(cost.bound, "hbm");
  EXPECT_THAT(format_summary(result), testing::StartsWith("Limited by HBM bandwidth, with 9"));
  EXPECT_GT(waterfall_step(cost, "memory"), 10 * waterfall_step(cost, "fill_drain"));
}

TEST(CriticalPath, NamesTheLinksAndTheLaunch) {
  const auto bound = [](const char* key) {
    return simulate(load_workload("mlp"), load_chip("tpu-v3", {key}),
                    {.compile = {.train = true, .replicas = 8}})
        .total.bound;
  };
  EXPECT_EQ(bound("link.bandwidth=1 GB/s"), "link");
  EXPECT_EQ(bound("launch=1 s"), "launch");
}

TEST(CriticalPath, TheWaterfallAddsUpAndHasNoNegativeStep) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = seed % 2 == 0 ? random_network(random) : random_layer(random, 1500);
    const Cost cost = simulate(graph, load_chip("tpu-v3", random_chip(random, 128))).total;
    int64_t sum = 0;
    for (const Metric<Cost>& step : waterfall_metrics()) {
      EXPECT_GE(waterfall_step(cost, step.key), 0) << step.key;
      sum += waterfall_step(cost, step.key);
    }
    EXPECT_EQ(sum, cost.cycles.count());
  }
}

constexpr double kSpeedUp = 8.0 / 7;

template <typename Value>
void scale(Value& value, double factor) {
  value = Value(std::llround(value.real() * factor));
}

/// Its loads and stores are part of its work, and they pass through a port of VMEM.
void faster_vector(ChipSpec& chip, double factor) {
  chip.vmem.bandwidth.bytes = std::llround(real(chip.vmem.bandwidth.bytes) * factor);
  chip.vector.lanes = std::llround(real(chip.vector.lanes) * factor);
  chip.vector.loop_cycles = std::llround(real(chip.vector.loop_cycles) / factor);
}

struct SpeedUp {
  std::vector<Cause> causes;
  void (*apply)(ChipSpec& chip);
};

std::vector<SpeedUp> speed_ups() {
  return {{{Cause::Matrix, Cause::FillDrain},
           [](ChipSpec& chip) {
             scale(chip.clock, kSpeedUp);
             faster_vector(chip, 1 / kSpeedUp);
           }},
          {{Cause::Vector}, [](ChipSpec& chip) { faster_vector(chip, kSpeedUp); }},
          {{Cause::Memory}, [](ChipSpec& chip) {
             scale(chip.hbm.bandwidth, kSpeedUp);
             scale(chip.dma.setup, 1 / kSpeedUp);
             for (PortBandwidth* port : {&chip.cmem.read_bandwidth, &chip.cmem.write_bandwidth}) {
               port->bytes = std::llround(real(port->bytes) * kSpeedUp);
             }
           }}};
}

/// For each unit, how far its share is from the share of the time that speeding it up shortens.
std::vector<double> disagreements(const ChipConfig& chip, const RunOptions& options,
                                  bool compiles_again) {
  const Graph graph = load_workload(options.workload, options.shapes);
  const Compilation program = compile_fastest(graph, chip, plan_run(graph, chip, options).compiled);
  const Cost cost = simulate(chip, options).total;
  std::vector<double> gaps;
  for (const SpeedUp& unit : speed_ups()) {
    ChipConfig faster = chip;
    unit.apply(faster.hardware);
    ChipConfig view = program.chip;
    unit.apply(view.hardware);
    const double seconds = compiles_again
                               ? simulate(faster, options).total.seconds
                               : trial_cycles(program.layers_as<ScheduledLayer>(), view).real() /
                                     view.hardware.clock.real();
    double gap = (1 - seconds / cost.seconds) / (1 - 1 / kSpeedUp);
    for (const Cause cause : unit.causes) {
      gap -= by_cause(cost.critical_path)[cause].real() / cost.cycles.real();
    }
    gaps.push_back(std::abs(gap));
  }
  return gaps;
}

/// The share of the units' shares that are within 0.15 of their gains.
double agreement(bool compiles_again) {
  const std::vector<RunOptions> workloads{
      {"resnet50"},
      {"resnet50", {.batch = 32}},
      {"resnet50", {.batch = 16}, {.train = true}},
      {"mobilenet-v2", {.batch = 8}},
      {"efficientnet-b0", {.batch = 2}, {.compiler = CompilerMode::Best}},
      {"bert-base", {.batch = 8}},
      {"vit-b16"},
      {"gpt2", {.seq = 1024}},
      {"gpt2", {.batch = 4, .phase = DecoderPhase::Decode}},
      {"llama3-8b", {.batch = 8, .seq = 2048, .phase = DecoderPhase::Decode}},
      {"mlp", {.batch = 256}},
      {"attention", {.batch = 4}},
      {"softmax"},
      {"matmul:2048x2048x2048"},
      {"matmul:64x4096x4096"}};
  std::vector<double> gaps;
  int runs = 0;
  int agreeing_runs = 0;
  for (const char* chip : {"tpu-v3", "tpu-v4", "tpu-v5e", "tpu-v6e"}) {
    for (const RunOptions& options : workloads) {
      const std::vector<double> own = disagreements(load_chip(chip), options, compiles_again);
      gaps.insert(gaps.end(), own.begin(), own.end());
      ++runs;
      agreeing_runs += std::ranges::max(own) <= 0.15 ? 1 : 0;
    }
  }
  std::ranges::sort(gaps);
  const auto agreeing = std::ranges::upper_bound(gaps, 0.15) - gaps.begin();
  fmt::print(
      "Within 0.15: {} of {} shares, and all three in {} of {} runs. Median {:.3f}, worst {:.2f}\n",
      agreeing, gaps.size(), agreeing_runs, runs, gaps[gaps.size() / 2], gaps.back());
  return real(agreeing) / real(std::ssize(gaps));
}

TEST(CriticalPath, AUnitsShareIsAboutWhatSpeedingItUpGains) { EXPECT_GE(agreement(false), 0.9); }

// The compiler then chooses other tiles and prefetches, which the path cannot foresee.
TEST(CriticalPath, AUnitsShareIsAGuideWhenTheProgramIsCompiledAgain) {
  EXPECT_GE(agreement(true), 0.85);
}

}  // namespace
}  // namespace tpusim
