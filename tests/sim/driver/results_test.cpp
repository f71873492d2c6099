#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "sim/graph/builder.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

Cost on_v3(const Graph& graph, const std::vector<std::string>& keys = {}) {
  return simulate(graph, unpadded_v3(keys)).total;
}

Cost on_textbook(const Graph& graph, const std::vector<std::string>& keys) {
  return simulate(graph, load_chip("textbook", keys)).total;
}

TEST(Textbook, TakesTheCyclesOfTheLiterature) {
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const auto [r, c] = std::array{random.between(1, 40), random.between(1, 40)};
    const auto [m, n, k] =
        std::array{random.between(1, 300), random.between(1, 300), random.between(1, 300)};
    const auto cycles = [&, r = r, c = c, m = m, n = n, k = k](const char* dataflow) {
      return on_textbook(matmul_graph(m, n, k),
                         {fmt::format("mxu.rows={}", r), fmt::format("mxu.cols={}", c),
                          fmt::format("mxu.dataflow={}", dataflow)})
          .cycles.count();
    };
    const auto folds = [](int64_t size, int64_t side) { return (size + side - 1) / side; };
    EXPECT_EQ(cycles("ws"), folds(k, r) * folds(n, c) * (m + 2 * r + c - 2));
    EXPECT_EQ(cycles("is"), folds(k, r) * folds(m, c) * (n + 2 * r + c - 2));
    EXPECT_EQ(cycles("os"), folds(m, r) * folds(n, c) * (k + r + c - 2) + 1);
  }
}

TEST(Textbook, OutputStationaryWritesItsSixteenOutputsAfterCycleTen) {
  const Cost cost =
      on_textbook(matmul_graph(4, 4, 4), {"mxu.rows=4", "mxu.cols=4", "mxu.dataflow=os"});
  EXPECT_EQ(cost.cycles, Cycles(10 + 1));
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(32));
}

TEST(Textbook, OneProcessingElementRuns) {
  for (const int64_t side : {1, 2}) {
    const Cost cost = on_textbook(matmul_graph(side, side, side), {"mxu.rows=1", "mxu.cols=1"});
    EXPECT_EQ(cost.cycles, Cycles(side * side * (side + 1)));
    EXPECT_DOUBLE_EQ(cost.mxu_utilization, static_cast<double>(side) / (side + 1));
  }
}

TEST(Results, AwkwardShapesRunOnSeveralArrays) {
  for (const auto& [m, n, k] : {std::array{129, 257, 65}, {1, 128, 256}, {64, 64, 128}}) {
    for (const char* count : {"mxu.count=2", "mxu.count=3", "mxu.count=16"}) {
      const Cost cost = on_v3(matmul_graph(m, n, k), {count});
      EXPECT_EQ(cost.macs, m * n * k);
      EXPECT_GT(cost.breakdown[Cause::Matrix], Cycles(0));
    }
  }
}

TEST(Results, ArraysShareTheWork) {
  const auto matrix_cycles = [](const char* count) {
    return on_textbook(matmul_graph(4096, 384, 128), {count}).breakdown[Cause::Matrix];
  };
  EXPECT_EQ(matrix_cycles("mxu.count=1"), Cycles(3 * int64_t{4096}));
  EXPECT_EQ(matrix_cycles("mxu.count=4"), Cycles(3 * int64_t{1024}));
}

TEST(Results, OneRowUsesTheArrayFarLessThanManyRows) {
  const Cost one = on_v3(matmul_graph(1, 256, 768));
  const Cost many = on_v3(matmul_graph(256, 256, 768));
  EXPECT_EQ(one.macs * 256, many.macs);
  EXPECT_LT(one.mxu_utilization * 50, many.mxu_utilization);
}

TEST(Results, NeitherPaddingNorIm2colCausesTraffic) {
  const Cost cost =
      on_v3(conv_graph({1, 64, 56, 56}, 32, {.size = 3, .pad_before = 1, .pad_after = 1}));
  EXPECT_EQ(cost.hbm_read_bytes, Bytes(64 * 56 * 56 + 32 * 64 * 9) * 2);
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(32) * 56 * 56 * 2);
}

TEST(Results, DepthwiseConvolutionCountsOnlyItsOwnChannel) {
  const Cost cost = on_v3(conv_graph({1, 4, 6, 6}, 4, {.size = 3}, 4));
  EXPECT_EQ(cost.macs, 576);
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(64) * 2);
}

TEST(Results, ABatchReadsWeightsThatFitOnce) {
  // The activations are larger than VMEM, and the weights far smaller.
  const Cost cost = on_v3(conv_graph({64, 256, 56, 56}, 128, {}));
  EXPECT_EQ(cost.macs, 64 * on_v3(conv_graph({1, 256, 56, 56}, 128, {})).macs);
  EXPECT_EQ(cost.hbm_read_bytes, Bytes(64 * 256 * 56 * 56 + 128 * 256) * 2);
}

TEST(Results, WiderElementsDoubleTheBytes) {
  const Cost half = on_v3(matmul_graph(512, 384, 640));
  const Cost full =
      simulate(matmul_graph(512, 384, 640), unpadded_v3(), {.compile = {Precision::Float32}}).total;
  EXPECT_EQ(full.hbm_read_bytes, half.hbm_read_bytes * 2);
  EXPECT_EQ(full.hbm_write_bytes, half.hbm_write_bytes * 2);
}

TEST(Results, StallsFallTowardsZeroAsBandwidthGrows) {
  std::vector<double> stalls;
  for (const int bandwidth : {1, 10, 100, 10'000}) {
    const Cost cost =
        on_v3(matmul_graph(4096, 4096, 4096), {fmt::format("hbm.bandwidth={} GB/s", bandwidth)});
    stalls.push_back(cost.breakdown[Cause::Memory].real() / cost.cycles.real());
  }
  EXPECT_TRUE(std::ranges::is_sorted(stalls, std::greater()));
  EXPECT_GT(stalls.front(), 0.9);
  EXPECT_LT(stalls.back(), 0.01);
}

TEST(Results, PartialSumsOccupyVmemAtFullWidth) {
  EXPECT_EQ(on_textbook(matmul_graph(100, 200, 300), {}).vmem_peak_bytes,
            Bytes(100 * 300 * 2 + 300 * 200 * 2 + 100 * 200 * 4));
}

TEST(Results, TooSmallAVmemIsRefusedWithTheLeastThatWouldDo) {
  const auto run = [](int64_t bytes) {
    return on_v3(matmul_graph(512, 512, 512), {fmt::format("vmem.capacity={} B", bytes)});
  };
  try {
    run(1024);
    FAIL() << "1 KiB cannot hold a fold";
  } catch (const InputError& error) {
    const std::string message = error.what();
    const int64_t least = std::stoll(message.substr(message.find("do is ") + 6));
    EXPECT_LE(run(least).vmem_peak_bytes, Bytes(least));
    EXPECT_INPUT_ERROR(run(least - 1), "vmem.capacity", "matmul");
  }
}

TEST(Results, HugeCountsAreExactOrRefused) {
  EXPECT_EQ(on_textbook(matmul_graph(300'001, 300'007, 300'017), {}).macs, 27'002'250'042'900'119);
  EXPECT_INPUT_ERROR(
      on_textbook(matmul_graph(2'000'000, 2'000'000, 2'000'000), {"mxu.rows=1", "mxu.cols=1"}),
      "53 days");
}

TEST(Results, AVectorLayerWaitsForItsSlowestResource) {
  GraphBuilder builder("relu");
  builder.elementwise("relu", Opcode::Relu, {builder.input("x", {4096, 1024})});
  const Graph graph = builder.finish();
  // 4096 registers of 8 x 128 are unpacked, compared and packed, at two operations a cycle. The
  // first load takes 2 cycles, the last operation one more than its own, and the last store 1.
  EXPECT_EQ(on_v3(graph, {"hbm.model=ideal", "vector.loop_cycles=30"}).busy[Unit::Vector],
            Cycles(6144 + 30 + 4));
  const Cost cost = on_v3(graph);
  EXPECT_EQ(cost.bound, "hbm");
  EXPECT_EQ(cost.hbm_read_bytes, Bytes(8 << 20));
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(8 << 20));
}

TEST(Results, AModelTooLargeForHbmIsTimedWithAWarning) {
  const Result result =
      simulate(matmul_graph(1024, 1024, 1024), unpadded_v3({"hbm.capacity=4 MiB"}));
  EXPECT_FALSE(result.memory.fits);
  EXPECT_EQ(result.memory.peak_bytes, Bytes(6 << 20));
  EXPECT_EQ(result.warnings.size(), 1);
  EXPECT_GT(result.total.cycles, Cycles(0));
}

TEST(TpuV3, ALargeMatmulKeepsTheArraysBusy) {
  const Cost cost = simulate(matmul_graph(8192, 8192, 8192), load_chip("tpu-v3")).total;
  EXPECT_GT(cost.mxu_utilization, 0.85);
  EXPECT_EQ(cost.bound, "mxu");
}

TEST(TpuV3, AThinMatmulIsBoundByHbm) {
  EXPECT_EQ(simulate(matmul_graph(8, 8192, 8192), load_chip("tpu-v3")).total.bound, "hbm");
}

TEST(TpuV3, ResNet50sLayersAddUp) {
  const Result result = simulate(load_chip("tpu-v3"), {.workload = "resnet50"});
  EXPECT_EQ(result.total.macs, 4'089'184'256);
  EXPECT_EQ(result.memory.parameters, 25'557'032);
  Cycles cycles;
  for (const LayerResult& layer : result.layers) {
    cycles += layer.cost.cycles;
  }
  EXPECT_EQ(cycles, result.total.cycles);
}

/// As in Jouppi et al., "A domain-specific supercomputer for training deep neural networks", 2020.
TEST(EqualPes, FourArraysOf128BeatOneOf256OnResNet50sConvolutions) {
  const auto convolution_cycles = [](int count, int side) {
    const ChipConfig chip =
        load_chip("tpu-v3", {fmt::format("mxu.count={}", count), fmt::format("mxu.rows={}", side),
                             fmt::format("mxu.cols={}", side)});
    RunOptions options;
    options.workload = "resnet50";
    std::vector<Cycles> cycles;
    for (const LayerResult& layer : simulate(chip, options).layers) {
      if (layer.op == "conv") {
        cycles.push_back(layer.cost.cycles);
      }
    }
    return cycles;
  };
  const std::vector<Cycles> one = convolution_cycles(1, 256);
  const std::vector<Cycles> four = convolution_cycles(4, 128);
  ASSERT_EQ(one.size(), 53);
  ASSERT_EQ(four.size(), 53);
  // The stem's three channels suit a large array worst, so the rest must win without it.
  EXPECT_LT(four[0], one[0]);
  EXPECT_LT(std::accumulate(four.begin() + 1, four.end(), Cycles{}),
            std::accumulate(one.begin() + 1, one.end(), Cycles{}));
}

}  // namespace
}  // namespace tpusim
