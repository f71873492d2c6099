// The short cut against the simulation of every step.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "sim/compiler/lowering/program.h"
#include "sim/driver/planning.h"
#include "sim/driver/search.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

struct SeededRun {
  Graph graph;
  std::string chip = "tpu-v3";
  std::vector<std::string> keys;
  CompileOptions options;
};

void draw_language_model(Random& random, SeededRun& run) {
  const int64_t heads = random.pick({4, 8});
  WorkloadOptions shapes{.batch = random.log_between(1, 8), .seq = random.log_between(100, 6000)};
  shapes.dims = {{"depth", random.between(2, 24)},
                 {"heads", heads},
                 {"kv_heads", random.pick({heads, int64_t{2}})},
                 {"width", heads * random.pick({32, 64, 128})},
                 {"hidden", 8 * random.between(32, 400)},
                 {"vocabulary", 8 * random.between(100, 1000)}};
  run.graph = load_workload(random.pick({"llama3-70b", "llama3-70b", "mixtral-8x7b"}), shapes);
  run.options.attention = random.pick({AttentionKernel::Eager, AttentionKernel::Flash});
  if (run.options.train) {
    run.options.checkpoint = random.pick({Checkpoint::None, Checkpoint::Full});
  }
  if (random.coin()) {
    run.options.mesh =
        parse_mesh(random.pick({"fsdp=4", "tp=2", "dp=4", "fsdp=2,tp=2"}), "mesh", 4);
    run.keys.push_back(fmt::format("link.bandwidth={} GB/s", random.pick({2, 10, 50})));
    run.keys.push_back(fmt::format("link.overlap={}", random.coin()));
    run.keys.push_back(fmt::format("compiler.collective_matmul={}", random.coin()));
  }
}

SeededRun draw_run(uint64_t seed) {
  Random random(seed);
  SeededRun run;
  if (random.coin()) {
    run.keys = random_chip(random, random.pick({16, 32, 128}));
  } else {
    run.chip = random.pick({"tpu-v3", "tpu-v4", "tpu-v5e", "tpu-v6e"});
    run.keys = {fmt::format("vmem.capacity={} KiB", random.log_between(1500, 8192)),
                "compiler.scoped_vmem=1 MiB"};
  }
  const int64_t kind = random.between(0, 3);
  run.options.train = kind > 0 && random.coin();
  if (run.options.train && random.coin()) {
    run.options.accumulate = random.between(2, 12);
  }
  if (kind == 0) {
    run.graph = random_layer(random, random.pick({2000, 6000, 20000}));
  } else if (kind == 1) {
    const WorkloadOptions shapes{.batch = random.log_between(1, 128)};
    run.graph = load_workload(random.pick({"resnet50", "mobilenet-v2", "bert-base"}), shapes);
  } else {
    draw_language_model(random, run);
  }
  return run;
}

Activity total_of(const std::vector<Activity>& layers) {
  Activity total;
  for (const Activity& layer : layers) {
    total.append(layer);
  }
  return total;
}

auto counts_of(const Accesses& a) {
  return std::array{a.hbm_read_bytes.count(),
                    a.hbm_write_bytes.count(),
                    a.link_bytes.count(),
                    a.on_chip_bytes.count(),
                    a.array_read_bytes.count(),
                    a.vector_load_bytes.count(),
                    a.vector_store_bytes.count(),
                    a.vector_operations,
                    a.accumulator_reads,
                    a.vmem_reads[Payload::Weights],
                    a.vmem_writes[Payload::Activations],
                    a.vmem_reads[Payload::WriteBack],
                    a.vmem_writes[Payload::WriteBack]};
}

/// The largest difference between two shares of the same cause.
template <typename Parts>
double share_error(const Parts& a, const Parts& b) {
  const auto share = [](const Parts& parts, size_t at) {
    return parts.values[at].real() /
           std::accumulate(parts.values.begin(), parts.values.end(), Cycles(0)).real();
  };
  double worst = 0;
  for (size_t at = 0; at < a.values.size(); ++at) {
    worst = std::max(worst, std::abs(share(a, at) - share(b, at)));
  }
  return worst;
}

void expect_sound_layers(const std::vector<Activity>& fast, std::vector<Activity> exact) {
  exact.resize(fast.size());
  for (size_t at = 0; at < fast.size(); ++at) {
    ASSERT_EQ(counts_of(fast[at].accesses), counts_of(exact[at].accesses)) << "layer " << at;
    const auto& path = fast[at].critical_path.values;
    ASSERT_EQ(std::accumulate(path.begin(), path.end(), Cycles(0)), fast[at].cycles());
    const MemoryStalls& stalls = fast[at].memory_stalls;
    ASSERT_EQ(stalls.latency + stalls.bandwidth, fast[at].breakdown[Cause::Memory]);
  }
}

// TPUSIM_SEEDS=N tries that many, and prints the worst.
TEST(FastForward, CountsExactlyAndKeepsToTheExactCycles) {
  constexpr int64_t kMostSteps = 400'000;
  const char* wanted = std::getenv("TPUSIM_SEEDS");
  const uint64_t seeds = wanted == nullptr ? 80 : std::stoull(wanted);
  int long_runs = 0;
  double worst_cycles = 0;
  double worst_share = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    const SeededRun run = draw_run(seed);
    SCOPED_TRACE(fmt::format("seed {}: {} on {} with {}", seed, run.graph.name, run.chip,
                             fmt::join(run.keys, ", ")));
    const ChipConfig chip = load_chip(run.chip, run.keys);
    std::optional<Compilation> compiled;
    try {
      compiled = compile_fastest(run.graph, chip,
                                 plan_run(run.graph, chip, {.compile = run.options}).compiled);
    } catch (const InputError&) {
      continue;  // The seed's VMEM is too small for its workload.
    }
    const std::vector<Layer>& layers = compiled->layers;
    if (count_steps(layers) > kMostSteps) {
      continue;
    }
    ChipSpec in_use = chip.hardware;
    in_use.cmem = compiled->chip.hardware.cmem;
    const auto run_at = [&](Pace pace) {
      return Program(layers, compiled->chip, pace).run(in_use);
    };
    const std::vector<Activity> each_fast = run_at(Pace::FastForward);
    const std::vector<Activity> each_exact = run_at(Pace::EveryStep);
    expect_sound_layers(each_fast, each_exact);
    if (pace_for(layers) == Pace::FastForward) {
      const Activity fast = total_of(each_fast);
      const Activity exact = total_of(each_exact);
      const double cycles = std::abs(fast.cycles().real() / exact.cycles().real() - 1);
      const double share = std::max(share_error(fast.breakdown, exact.breakdown),
                                    share_error(fast.critical_path, exact.critical_path));
      EXPECT_LE(cycles, 0.005);
      EXPECT_LE(share, 0.02);
      long_runs += fast.cycles() != exact.cycles() ? 1 : 0;
      worst_cycles = std::max(worst_cycles, cycles);
      worst_share = std::max(worst_share, share);
    }
  }
  EXPECT_GE(long_runs, 5);
  std::cout << fmt::format(
      "{} runs were inexact, by at most {:.3f}% in cycles and {:.4f} in a share\n", long_runs,
      100 * worst_cycles, worst_share);
}

}  // namespace
}  // namespace tpusim
