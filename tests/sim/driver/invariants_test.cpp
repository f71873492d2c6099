// What must hold for any layer on any chip.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "tests/support/cases.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

/// Calls `check(graph, keys, random)` for seeded layers and chips.
template <typename Check>
void for_random_cases(int cases, int64_t scale, int64_t side, Check check) {
  for (int seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    Random random(static_cast<uint64_t>(seed));
    const Graph graph = random_layer(random, scale);
    check(graph, random_chip(random, side), random);
  }
}

Bytes tensor_bytes(const Graph& graph, TensorId id) {
  return Bytes(element_count(graph.tensor(id).shape) * 2);
}

TEST(Invariants, NoUnitExceedsItsLimits) {
  for_random_cases(600, 1500, 128, [](const Graph& graph, const Keys& keys, Random&) {
    const ChipConfig chip = load_chip("tpu-v3", keys);
    const Result result = simulate(graph, chip);
    SCOPED_TRACE(describe_case(result, keys));
    const Cost& cost = result.total;
    const MxuSpec& mxu = chip.hardware.mxu;
    if (cost.mxu_utilization > 0) {
      EXPECT_LE(cost.macs, cost.breakdown[Cause::Matrix].count() * chip.hardware.cores * mxu.count *
                               mxu.rows * mxu.cols);
    }
    EXPECT_LE((cost.hbm_read_bytes + cost.hbm_write_bytes).real(),
              chip.hardware.hbm.bandwidth.real() * cost.seconds);
    EXPECT_LE(cost.vmem_peak_bytes, chip.hardware.vmem.capacity);
    EXPECT_GE(std::ranges::min(cost.breakdown.values), Cycles(0));
    EXPECT_LE(std::ranges::max(cost.busy.values), cost.cycles);
    const Operator& op = graph.operators[0];
    EXPECT_GE(cost.hbm_read_bytes, tensor_bytes(graph, op.inputs[1]));
    EXPECT_GE(cost.hbm_write_bytes, tensor_bytes(graph, op.result()));
  });
}

TEST(Invariants, WhatFitsOnChipCrossesHbmOnce) {
  for_random_cases(400, 1000, 128, [](const Graph& graph, Keys keys, Random&) {
    const Operator& op = graph.operators[0];
    const Bytes inputs = tensor_bytes(graph, op.inputs[0]) + tensor_bytes(graph, op.inputs[1]);
    const Bytes output = tensor_bytes(graph, op.result());
    keys.emplace_back("cores=1");
    // The result is on chip as 32-bit sums.
    keys.push_back(fmt::format("vmem.capacity={} B", (inputs + output * 2).count() + 4096));
    const Result result = simulate(graph, unpadded_v3(keys));
    EXPECT_EQ(result.total.hbm_read_bytes, inputs) << describe_case(result, keys);
    EXPECT_EQ(result.total.hbm_write_bytes, output) << describe_case(result, keys);
  });
}

TEST(Invariants, IdealMemoryNeverStalls) {
  for_random_cases(200, 1500, 128, [](const Graph& graph, const Keys& keys, Random&) {
    const Cost cost = simulate(graph, load_chip("tpu-v3", with(keys, "hbm.model=ideal"))).total;
    EXPECT_EQ(cost.breakdown[Cause::Memory], Cycles(0));
  });
}

TEST(Invariants, FusionLosesNoOperatorAndNoMac) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = random_network(random);
    const std::string fusion = fmt::format("compiler.reduction_ends_fusion={}", random.coin());
    const Keys keys = with(with(random_chip(random, 128), "vmem.capacity=4 MiB"), fusion);
    const RunOptions options{.compile = {random.pick({Precision::BFloat16, Precision::MixedFloat16,
                                                      Precision::Float32})}};
    const Result fused = simulate(graph, load_chip("tpu-v3", keys), options);
    const Result apart =
        simulate(graph, load_chip("tpu-v3", with(keys, "compiler.fusion=false")), options);
    EXPECT_EQ(fused.total.macs, apart.total.macs);
    EXPECT_LE(fused.layers.size(), apart.layers.size());
    std::set<std::string> missing;
    for (const Operator& op : graph.operators) {
      missing.insert(op.name);
    }
    for (const LayerResult& layer : fused.layers) {
      for (const std::string& member : layer.members) {
        missing.erase(member);
      }
    }
    EXPECT_TRUE(missing.empty() || fused.layers.empty()) << *missing.begin();
  }
}

/// The second dense layer's result has the batch on its sublanes, and its input has not. No layer
/// is a large enough share of the run to be tuned by trials.
TEST(Invariants, MoreVmemDoesNotTemptTheTilerToSplitALayoutTile) {
  const Graph graph = parse_trace(R"(
type: float32
inputs: {x: [32, 384, 14, 14]}
layers:
  - block:
      repeat: 12
      layers:
        - depthwise: {kernel: 7, padding: 3}
        - transpose: {order: [0, 2, 3, 1]}
        - dense: {features: 1536, then: gelu}
        - dense: 384
        - transpose: {order: [0, 3, 1, 2]}
        - add: {with: in}
)",
                                  "t.yaml", {});
  const auto cycles = [&](const char* key) {
    return simulate(graph, load_chip("tpu-v3", {key})).total.cycles.real();
  };
  EXPECT_LE(cycles("vmem.capacity=32 MiB"), 1.02 * cycles("vmem.capacity=16 MiB"));
}

TEST(Invariants, ClockedArraysTakeTheSameCyclesInsideTheChip) {
  for_random_cases(150, 60, 8, [](const Graph& graph, Keys keys, Random& random) {
    keys.push_back(fmt::format("dma.setup={} ns", random.between(0, 50)));
    const Result timed = simulate(graph, unpadded_v3(keys));
    const Result clocked = simulate(graph, unpadded_v3(with(keys, "mxu.model=clocked")));
    EXPECT_EQ(timed.total.breakdown, clocked.total.breakdown) << describe_case(timed, keys);
  });
}

}  // namespace
}  // namespace tpusim
