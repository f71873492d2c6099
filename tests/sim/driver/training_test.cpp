#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/graph/builder.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

Result train(const Graph& graph, CompileOptions options = {}, const Keys& keys = {}) {
  options.train = true;
  return simulate(graph, load_chip("tpu-v3", keys), {.compile = options});
}

Graph resnet50(int64_t batch) { return load_workload("resnet50", {batch}); }

int64_t backward_macs(GraphBuilder& builder) {
  return train(builder.finish()).phases[Phase::Backward].macs;
}

/// An input that needs a gradient, as the result of an earlier layer does, at no cost in MACs.
TensorId activation(GraphBuilder& builder, const Shape& shape) {
  return builder.elementwise("scale", Opcode::Mul,
                             {builder.input("x", shape), builder.parameter("s", {1})});
}

TEST(Backward, ADenseLayerHasTwoGradientsAndTheFirstLayerOne) {
  GraphBuilder builder("mlp");
  const TensorId hidden =
      builder.matmul("a", builder.input("x", {8, 100}), builder.parameter("wa", {100, 50}));
  builder.matmul("b", hidden, builder.parameter("wb", {50, 10}));
  EXPECT_EQ(backward_macs(builder), 8 * 100 * 50 + 2 * 8 * 50 * 10);
}

TEST(Backward, OfAConvolutionWithItsNormAndActivationOnlyItsResultIsKept) {
  const auto peak = [](int layers) {
    GraphBuilder builder("stack");
    TensorId x = builder.input("x", {8, 128, 64, 64});
    for (int i = 0; i < layers; ++i) {
      x = builder.convolution("conv", x, builder.parameter("w", {128, 128, 1, 1}), {{}, {}});
      x = builder.elementwise("silu", Opcode::Silu, {builder.batch_norm("norm", x)});
    }
    return train(builder.finish()).memory.peak_bytes.real();
  };
  constexpr double kImageBytes = 8 * 128 * 64 * 64 * 2;
  EXPECT_NEAR((peak(12) - peak(4)) / 8 / kImageBytes, 1, 0.05);
}

TEST(Backward, TheZerosOfAStridedGradientAreNotUseful) {
  GraphBuilder builder("strided");
  const Window window{.size = 3, .stride = 2};
  builder.convolution("conv", activation(builder, {2, 4, 9, 9}),
                      builder.parameter("w", {6, 4, 3, 3}), {window, window});
  EXPECT_EQ(backward_macs(builder), 2 * (2 * 6 * 4 * 4) * (4 * 9));
}

TEST(Backward, GroupsStayApartInBothGradients) {
  for (const int64_t groups : {2, 8}) {
    GraphBuilder builder("grouped");
    builder.convolution("conv", activation(builder, {2, 8, 6, 6}),
                        builder.parameter("w", {16, 8 / groups, 3, 3}), {{.size = 3}, {.size = 3}},
                        groups);
    EXPECT_EQ(backward_macs(builder), 2 * (2 * 16 * 4 * 4) * (8 / groups * 9));
  }
}

TEST(Backward, ATransposedConvolutionCountsItsInputPixels) {
  GraphBuilder builder("up");
  const Window window{.size = 2, .input_dilation = 2, .pad_before = 1, .pad_after = 1};
  builder.convolution("up", activation(builder, {2, 8, 5, 5}), builder.parameter("w", {8, 4, 2, 2}),
                      {window, window}, 1, ConvolutionForm::Transposed);
  EXPECT_EQ(backward_macs(builder), 2 * (2 * 8 * 5 * 5) * (4 * 4));
}

TEST(Backward, AttentionHasTwoGradientsForEachOfItsProducts) {
  GraphBuilder builder("attention");
  const TensorId x = activation(builder, {12, 64, 32});
  const TensorId scores = builder.einsum("scores", x, x, {"hqd", "hkd", "hqk"});
  builder.matmul("mix", builder.normalize("softmax", Opcode::Softmax, {scores}, {-1}), x);
  EXPECT_EQ(backward_macs(builder), 4 * 12 * 64 * 64 * 32);
}

TEST(Training, AResNet50StepIsThreeForwardPassesLessTheStemsDataGradient) {
  const Result result = train(resnet50(8));
  EXPECT_EQ(result.total.macs, 8 * (3 * 4'089'184'256 - 118'013'952));
  Cycles cycles;
  for (const Cost& phase : result.phases.values) {
    cycles += phase.cycles;
  }
  EXPECT_EQ(cycles, result.total.cycles);
  EXPECT_GT(result.phases[Phase::Update].cycles, Cycles(0));
  EXPECT_EQ(result.phases[Phase::Exchange].cycles, Cycles(0));
  EXPECT_THAT(result.warnings, testing::IsEmpty());
}

TEST(Training, MixedPrecisionHalvesTheActivationsAndKeepsTheWeights) {
  const Result full = train(resnet50(32), {Precision::Float32});
  const Result mixed = train(resnet50(32), {Precision::MixedBFloat16});
  const auto ratio = [&](MemoryCategory category) {
    return mixed.memory.by_category[category].real() / full.memory.by_category[category].real();
  };
  EXPECT_EQ(mixed.total.macs, full.total.macs);
  EXPECT_NEAR(ratio(MemoryCategory::Activations), 0.5, 0.03);
  EXPECT_NEAR(ratio(MemoryCategory::Weights), 1, 0.01);
  EXPECT_EQ(ratio(MemoryCategory::OptimizerState), 1);
  EXPECT_LT(mixed.total.cycles, full.total.cycles);
}

/// Too little to keep these weights or their gradients from one layer to the next.
constexpr const char* kSmallVmem = "vmem.capacity=512 KiB";

TEST(Training, EachOptimizerKeepsAndMovesItsOwnState) {
  const Bytes weights(256 * 512 * 4);
  int64_t copies = 0;
  for (const Optimizer optimizer : {Optimizer::Sgd, Optimizer::Momentum, Optimizer::Adam}) {
    const Result result =
        train(matmul_graph(8, 512, 256),
              {.precision = Precision::MixedBFloat16, .optimizer = optimizer}, {kSmallVmem});
    EXPECT_EQ(result.memory.by_category[MemoryCategory::OptimizerState], weights * copies);
    EXPECT_EQ(result.phases[Phase::Update].hbm_read_bytes, weights * (2 + copies));
    EXPECT_EQ(result.phases[Phase::Update].hbm_write_bytes, weights * (1 + copies));
    ++copies;
  }
}

TEST(Training, LossScalingReadsEveryGradientOnceMore) {
  const auto read = [](Precision precision) {
    return train(matmul_graph(8, 512, 256), {precision}, {kSmallVmem})
        .phases[Phase::Update]
        .hbm_read_bytes;
  };
  EXPECT_EQ(read(Precision::MixedFloat16) - read(Precision::MixedBFloat16), Bytes(256 * 512 * 4));
}

TEST(Training, AccumulationRepeatsAllButTheExchangeAndTheUpdate) {
  const Result one = train(matmul_graph(64, 512, 256), {.replicas = 8});
  const Result four = train(matmul_graph(64, 512, 256), {.replicas = 8, .accumulate = 4});
  EXPECT_EQ(four.total.macs, 4 * one.total.macs);
  EXPECT_EQ(four.examples_per_step, 4);
  EXPECT_EQ(four.phases[Phase::Forward].hbm_read_bytes,
            one.phases[Phase::Forward].hbm_read_bytes * 4);
  EXPECT_EQ(four.phases[Phase::Update].hbm_write_bytes, one.phases[Phase::Update].hbm_write_bytes);
  EXPECT_EQ(four.total.link_bytes, one.total.link_bytes);
}

TEST(Training, WarnsOfBatchNormThatWasFoldedAway) {
  GraphBuilder builder("folded");
  TensorId x = builder.input("x", {1, 8, 8, 8});
  for (const char* name : {"a", "b"}) {
    x = builder.bias(
        name, builder.convolution(name, x, builder.parameter("w", {8, 8, 1, 1}), {{}, {}}), 1);
  }
  Graph graph = builder.finish();
  EXPECT_THAT(train(graph).warnings, testing::IsEmpty());
  graph.hides_batch_norm = true;
  EXPECT_THAT(train(graph).warnings, testing::ElementsAre(testing::HasSubstr("batch norm")));
}

TEST(Exchange, HidesBehindTheBackwardPassWhereTheChipAllows) {
  const Cost after = train(resnet50(8), {.replicas = 8}, {"link.setup=0 us"}).total;
  const Cost behind = train(resnet50(8), {.replicas = 8},
                            {"link.overlap=true", "link.setup=0 us", "link.bucket=4 MiB"})
                          .total;
  EXPECT_NEAR(behind.link_bytes.real(), after.link_bytes.real(), 1000);
  EXPECT_LT(behind.breakdown[Cause::Interconnect] * 5, after.breakdown[Cause::Interconnect]);
}

TEST(Exchange, SyncBatchNormAddsOneEachWayForEachNorm) {
  const Result result =
      train(resnet50(2), {.replicas = 8, .sync_batch_norm = true}, {"link.bucket=1GiB"});
  EXPECT_EQ(std::ranges::count(result.layers, "all_reduce", &LayerResult::op), 2 * 53 + 1);
}

TEST(Exchange, NeedsLinks) {
  EXPECT_INPUT_ERROR(train(matmul_graph(8, 8, 8), {.replicas = 4}, {"link.dimensions=0"}),
                     "--replicas", "link.dimensions");
}

TEST(Remat, RecomputesOnlyAsMuchAsItTakesToFit) {
  const Result kept = train(resnet50(32));
  EXPECT_EQ(train(resnet50(32), {.remat = true}).total.cycles, kept.total.cycles);
  Cycles cycles = kept.total.cycles;
  for (const double share : {0.8, 0.55}) {
    const double capacity = share * kept.memory.peak_bytes.real();
    const Result result =
        train(resnet50(32), {.remat = true},
              {"hbm.reserved=0 B", fmt::format("hbm.capacity={:.0f} B", capacity)});
    EXPECT_TRUE(result.memory.fits);
    EXPECT_GT(result.memory.peak_bytes.real(), 0.9 * capacity);
    EXPECT_EQ(result.total.macs, kept.total.macs);
    EXPECT_GT(result.total.cycles, cycles);
    cycles = result.total.cycles;
  }
}

TEST(Remat, ADeepModelThatDropsSeveralTensorsAtOnceStillJustFits) {
  Graph graph = load_workload("bert-base", {.batch = 64, .dims = {{"depth", 120}}});
  const MemoryResult memory =
      plan_only(graph, load_chip("tpu-v3"), {.compile = {.train = true, .remat = true}});
  EXPECT_TRUE(memory.fits);
  EXPECT_GT(memory.peak_bytes.real(), 0.98 * memory.capacity_bytes.real());
}

TEST(Training, AnyNetworkTrainsAtNoMoreThanThreeTimesItsMacs) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = random_network(random);
    const std::vector<std::string> keys{
        fmt::format("hbm.capacity={}", random.pick({"1 MiB", "16 GiB"})),
        fmt::format("link.overlap={}", random.coin()), "link.bucket=1 KiB"};
    const Result result = train(
        graph,
        {.precision =
             random.pick({Precision::Float32, Precision::MixedBFloat16, Precision::MixedFloat16}),
         .replicas = random.pick({2, 3, 8}),
         .accumulate = random.pick({1, 2}),
         .remat = true,
         .sync_batch_norm = random.coin()},
        keys);
    const int64_t forward = result.phases[Phase::Forward].macs;
    EXPECT_GE(result.total.macs, 2 * forward);
    EXPECT_LE(result.total.macs, 3 * forward);
    Bytes categories;
    for (const Bytes bytes : result.memory.by_category.values) {
      categories += bytes;
    }
    EXPECT_EQ(categories, result.memory.peak_bytes);
  }
}

}  // namespace
}  // namespace tpusim
