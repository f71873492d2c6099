#include <gmock/gmock.h>

#include <algorithm>

#include "sim/compiler/passes/layout.h"
#include "sim/driver/simulate.h"
#include "sim/graph/builder.h"

namespace tpusim {
namespace {

using testing::ElementsAre;

Result on_v3(GraphBuilder builder, const std::vector<std::string>& keys = {}) {
  return simulate(builder.finish(), load_chip("tpu-v3", keys));
}

Bytes traffic(const Result& result) {
  return result.total.hbm_read_bytes + result.total.hbm_write_bytes;
}

// From public out-of-memory reports, whose layouts list the dimensions from minor to major.
TEST(Layout, PadsAsXlaReports) {
  const auto bytes = [](const Shape& shape, std::vector<int> minor_to_major, int64_t width) {
    std::ranges::reverse(minor_to_major);
    return width * padded_elements(
                       shape, tiled_layout(shape, minor_to_major, load_chip("tpu-v3").compiler));
  };
  EXPECT_EQ(bytes({8388608, 8, 4}, {2, 1, 0}, 4), 34'359'738'368);
  EXPECT_EQ(bytes({256, 512, 128, 2}, {3, 2, 1, 0}, 4), 8'589'934'592);
  EXPECT_EQ(bytes({1024, 245, 64}, {1, 2, 0}, 4), 67'108'864);
  EXPECT_EQ(bytes({128, 3}, {1, 0}, 4), 65'536);
  EXPECT_EQ(bytes({4, 512, 512, 64}, {3, 0, 2, 1}, 2), 268'435'456);
  EXPECT_EQ(bytes({128, 256, 896, 18}, {0, 3, 2, 1}, 4), 2'818'572'288);
}

TEST(Layout, AnImagePutsOnTheLanesWhicheverOfBatchAndFeaturesPadsLess) {
  const auto order = [](const Shape& shape) {
    return choose_layout(shape, LayoutUse::Image, {}, load_chip("tpu-v3").compiler).order;
  };
  EXPECT_THAT(order({32, 256, 14, 14}), ElementsAre(2, 3, 0, 1));
  EXPECT_THAT(order({128, 18, 256, 896}), ElementsAre(2, 3, 1, 0));
  EXPECT_THAT(order({1, 256, 56, 56}), ElementsAre(0, 2, 3, 1));
}

TEST(Layout, PaddingIsPaidForInTrafficAndTime) {
  const auto convolve = [](int64_t batch) {
    GraphBuilder builder("conv");
    const TensorId image = builder.input("x", {batch, 256, 14, 14});
    builder.convolution("conv", image, builder.parameter("w", {256, 256, 1, 1}), {{}, {}});
    return on_v3(builder).total;
  };
  EXPECT_EQ(convolve(9).hbm_write_bytes, Bytes(16) * 256 * 14 * 14 * 2);
  EXPECT_EQ(convolve(9).cycles, convolve(16).cycles);
}

TEST(Fusion, NormalizationActivationAndResidualMergeIntoTheConvolution) {
  GraphBuilder builder("block");
  const TensorId x = builder.input("x", {8, 128, 16, 16});
  TensorId y = builder.convolution("conv", x, builder.parameter("w", {128, 128, 1, 1}), {{}, {}});
  y = builder.elementwise("add", Opcode::Add, {builder.batch_norm("norm", y), x});
  builder.elementwise("relu", Opcode::Relu, {y});
  const Bytes image(8 * 128 * 16 * 16 * 2);
  const Bytes weights(128 * 128 * 2 + 4 * 128 * 2);

  const Result fused = on_v3(builder);
  ASSERT_EQ(fused.layers.size(), 1);
  EXPECT_EQ(fused.layers[0].name, "conv");
  EXPECT_THAT(fused.layers[0].members, ElementsAre("conv", "norm", "add", "relu"));
  EXPECT_EQ(traffic(fused), image * 3 + weights);

  // With no room to keep an image between layers.
  const Result apart = on_v3(builder, {"compiler.fusion=false", "vmem.capacity=1 MiB"});
  EXPECT_EQ(apart.layers.size(), 4);
  EXPECT_EQ(traffic(apart), image * 9 + weights);
  EXPECT_EQ(apart.total.macs, fused.total.macs);
  EXPECT_GT(apart.total.cycles, fused.total.cycles * 2);
}

TEST(Fusion, ACheapProducerIsRepeatedInEachMatmulAndATranscendentalOneIsNot) {
  const auto layers = [](Opcode function) {
    GraphBuilder builder("fork");
    const TensorId x = builder.elementwise("f", function, {builder.input("x", {256, 256})});
    builder.matmul("a", x, builder.parameter("wa", {256, 256}));
    builder.matmul("b", x, builder.parameter("wb", {256, 256}));
    return on_v3(builder).layers;
  };
  const std::vector<LayerResult> cheap = layers(Opcode::Relu);
  ASSERT_EQ(cheap.size(), 2);
  EXPECT_THAT(cheap[1].members, ElementsAre("f", "b"));
  EXPECT_GT(cheap[1].cost.busy[Unit::Vector], Cycles(0));
  EXPECT_EQ(layers(Opcode::Tanh).size(), 3);
}

TEST(Fusion, ASoftmaxTakesOnePassOrThreeAsTheChipSays) {
  GraphBuilder builder("softmax");
  builder.normalize("softmax", Opcode::Softmax, {builder.input("x", {1024, 1024})}, {1});
  const double tensor = 2 << 20;
  const std::string no_room = "vmem.capacity=4 MiB";
  EXPECT_NEAR(traffic(on_v3(builder, {no_room})).real() / tensor, 4, 0.05);
  EXPECT_EQ(
      traffic(on_v3(builder, {no_room, "compiler.reduction_ends_fusion=false"})).real() / tensor,
      2);
}

TEST(Fusion, AReshapeIsFreeUnlessItMovesData) {
  const auto cycles = [](const Shape& from, const Shape& to) {
    GraphBuilder builder("reshape");
    builder.reshape("reshape", builder.input("x", from), to);
    return on_v3(builder).total.cycles;
  };
  EXPECT_EQ(cycles({4, 64, 256}, {256, 1, 1, 256}), Cycles(0));
  EXPECT_GT(cycles({4, 63, 256}, {252, 256}), Cycles(0));
  EXPECT_GT(cycles({64, 256}, {64, 4, 64}), Cycles(0));
}

TEST(Fusion, AGatherReadsOnlyTheRowsThatItTakes) {
  GraphBuilder builder("embedding");
  const TensorId table = builder.parameter("table", {50'000, 256});
  builder.gather("gather", table, builder.input("ids", {128}, DataType::Int32));
  EXPECT_EQ(on_v3(builder).total.hbm_read_bytes, Bytes(128 * 256 * 2 + 128 * 4));
}

TEST(VectorCost, EachResourceCanBeTheLimit) {
  const auto busy = [](Opcode function, const std::string& key) {
    GraphBuilder builder("vector");
    const TensorId x = builder.input("x", {8192, 128}, DataType::Float32);
    if (info(function).kind == OpKind::Reduction) {
      builder.reduce("f", function, x, {1});
    } else {
      builder.elementwise("f", function, {x});
    }
    return on_v3(builder, {"vmem.bandwidth=unlimited", "vector.loop_cycles=0", key})
        .total.busy[Unit::Vector]
        .count();
  };
  // There are 1024 registers, in two loops. Each loop also fills its pipeline: an ALU's result
  // takes 2 cycles, a transcendental's 4 and a cross-lane one's 12.
  EXPECT_EQ(busy(Opcode::Relu, "vector.alus=4"), 256 + 2 * (2 - 1));
  EXPECT_EQ(busy(Opcode::Exp, "vector.transcendental_cycles=3"), 3072 + 2 * (2 + 4 - 3));
  EXPECT_EQ(busy(Opcode::ReduceSum, "vector.cross_lane_cycles=5"), 5120 + 2 * (2 + 12 - 5));
}

TEST(VectorCost, ATypeThatTheArraysLackIsConverted) {
  const auto busy = [](Precision precision) {
    return simulate(load_chip("tpu-v3", {"compiler.serial_steps=false"}),
                    {"matmul:256x256x256", {}, {precision}})
        .total.busy[Unit::Vector];
  };
  EXPECT_EQ(busy(Precision::Float32), Cycles(0));
  EXPECT_GT(busy(Precision::Float16), Cycles(0));
  EXPECT_GT(busy(Precision::Int8), Cycles(0));
}

TEST(Depthwise, GoesToWhicheverUnitIsFaster) {
  GraphBuilder builder("depthwise");
  const TensorId x = builder.input("x", {8, 256, 28, 28});
  builder.convolution("dw", x, builder.parameter("w", {256, 1, 3, 3}), {{.size = 3}, {.size = 3}},
                      256);
  const Cost wide = on_v3(builder).total;
  EXPECT_EQ(wide.busy[Unit::Mxu], Cycles(0));
  EXPECT_EQ(wide.mxu_utilization, 0);
  EXPECT_EQ(wide.macs, 8 * 256 * 26 * 26 * 9);
  const Cost narrow = on_v3(builder, {"vector.lanes=8", "vector.sublanes=1"}).total;
  EXPECT_GT(narrow.mxu_utilization, 0);
  EXPECT_EQ(narrow.macs, wide.macs);
}

}  // namespace
}  // namespace tpusim
