// Each pass of the compiler's table, on a tiny graph.
#include <gmock/gmock.h>

#include <deque>

#include "sim/compiler/compile.h"
#include "sim/compiler/matmul/matmul_task.h"
#include "sim/graph/builder.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Passes : public testing::Test {
 protected:
  /// Compiles the builder's graph afresh, up to this pass.
  const Compilation& after(std::string_view pass, const std::vector<std::string>& keys = {}) {
    const ChipConfig chip = load_chip("tpu-v3", keys);
    done_.push_back(start_compilation(GraphBuilder(builder).finish(), chip, options,
                                      first_choices(chip, options)));
    compile(done_.back(), pass);
    return done_.back();
  }

  TensorId dense(const std::string& name, TensorId x, int64_t features) {
    return builder.matmul(name, x,
                          builder.parameter(name + "/w", {builder.shape(x).back(), features}));
  }

  GraphBuilder builder;
  CompileOptions options;

 private:
  std::deque<Compilation> done_;
};

std::vector<Opcode> opcodes(const Graph& graph, Phase phase = Phase::Forward) {
  std::vector<Opcode> found;
  for (const Operator& op : graph.operators) {
    if (op.phase == phase) {
      found.push_back(op.opcode);
    }
  }
  return found;
}

TEST_F(Passes, PrecisionKeepsVariablesWideUnderAMixedPolicy) {
  dense("a", builder.input("x", {8, 8}), 8);
  options.precision = Precision::MixedFloat16;
  const Graph& graph = after("precision").graph;
  EXPECT_EQ(graph.tensor(0).type, DataType::Float16);
  EXPECT_EQ(graph.tensor(1).type, DataType::Float32);
}

TEST_F(Passes, CastWeightsCastsASharedWeightOnce) {
  const TensorId w = builder.parameter("w", {8, 8}, DataType::Float32);
  builder.matmul("b", builder.matmul("a", builder.input("x", {8, 8}), w), w);
  EXPECT_THAT(opcodes(after("cast-weights").graph),
              ElementsAre(Opcode::Convert, Opcode::Matmul, Opcode::Matmul));
}

TEST_F(Passes, BackwardGivesWeightsAndActivationsGradientsButNotTheInput) {
  dense("b", dense("a", builder.input("x", {8, 4}), 6), 2);
  options.train = true;
  const Compilation& done = after("backward");
  EXPECT_THAT(opcodes(done.graph, Phase::Backward),
              ElementsAre(Opcode::Matmul, Opcode::Matmul, Opcode::Matmul));
  ASSERT_EQ(done.trainables.learned.size(), 2);
  EXPECT_THAT(done.graph.tensor(done.trainables.learned[0].gradient).shape, ElementsAre(4, 6));
}

TEST_F(Passes, NoNameMakesATensorAWeight) {
  const TensorId x = dense("a/cast", builder.input("x", {8, 8}), 8);
  builder.matmul("b", x, x);
  options.train = true;
  EXPECT_THAT(dump(after("backward")), testing::Not(HasSubstr("b/weight_grad")));
}

TEST_F(Passes, ExchangeSendsAllGradientsAtOnceOrInBuckets) {
  dense("b", dense("a", builder.input("x", {8, 32}), 32), 32);
  options = {.train = true, .replicas = 4};
  EXPECT_THAT(opcodes(after("exchange").graph, Phase::Exchange), ElementsAre(Opcode::AllReduce));
  EXPECT_THAT(
      opcodes(after("exchange", {"link.overlap=true", "link.bucket=2KiB"}).graph, Phase::Exchange),
      ElementsAre(Opcode::AllReduce, Opcode::AllReduce));
}

TEST_F(Passes, UpdateStepsAWeightInPlaceAfterAdamsTwoAverages) {
  dense("a", builder.input("x", {8, 8}), 8);
  options = {.train = true, .optimizer = Optimizer::Adam};
  const Graph& graph = after("update").graph;
  EXPECT_THAT(opcodes(graph, Phase::Update),
              ElementsAre(Opcode::MovingAverage, Opcode::MovingSquare, Opcode::AdamStep));
  EXPECT_EQ(graph.tensor(graph.operators.back().result()).replaces, 1);
}

TEST_F(Passes, HoistUpdatesAWeightOnceTheBackwardPassHasReadIt) {
  dense("b", dense("a", builder.input("x", {8, 8}), 8), 8);
  options = {.train = true, .optimizer = Optimizer::Sgd};
  const auto last_names = [&] {
    std::vector<std::string> names;
    for (const Operator& op : std::span(after("hoist").graph.operators).last(4)) {
      names.push_back(op.name);
    }
    return names;
  };
  EXPECT_THAT(last_names(), ElementsAre("b/grad", "b/w/update", "a/weight_grad", "a/w/update"));
  options.accumulate = 2;
  EXPECT_THAT(last_names(), ElementsAre(testing::_, testing::_, testing::EndsWith("/update"),
                                        testing::EndsWith("/update")));
}

TEST_F(Passes, StatisticsTurnASoftmaxIntoTwoReductionsAndElementwiseWork) {
  builder.normalize("s", Opcode::Softmax, {builder.input("x", {8, 128})}, {1});
  const Graph& graph = after("statistics").graph;
  ASSERT_EQ(graph.operators.size(), 3);
  EXPECT_EQ(graph.operators[1].as<ReductionAttrs>().statistic, 1);
  EXPECT_THAT(graph.tensor(graph.operators[1].result()).shape, ElementsAre(8, 1));
  EXPECT_EQ(graph.operators[2].kind(), OpKind::Elementwise);
  EXPECT_EQ(graph.operators[2].inputs.size(), 3);
}

TEST_F(Passes, LayoutPadsToTilesAndMakesATransposeAView) {
  const TensorId x = builder.input("x", {15, 250});
  const TensorId turned = builder.transpose("t", x, {1, 0});
  const Placements& placements = after("layout").placements;
  EXPECT_EQ(placements[x].bytes, Bytes(16 * 256 * 2));
  EXPECT_EQ(placements[turned].storage, x);
}

TEST_F(Passes, FusionWritesOnlyWhatLeavesAGroup) {
  const TensorId y =
      builder.elementwise("f", Opcode::Tanh, {dense("a", builder.input("x", {8, 8}), 8)});
  dense("b", y, 8);
  const std::vector<FusedGroup>& groups = after("fusion").groups;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT(groups[0].ops, ElementsAre(0, 1));
  EXPECT_THAT(groups[0].writes, ElementsAre(y));
}

TEST_F(Passes, EveryResultOfAnOperatorIsPlacedWrittenAndHeld) {
  const TensorId values = builder.elementwise("f", Opcode::Exp, {builder.input("x", {8, 128})});
  Graph graph = builder.finish();
  graph.tensors.push_back({"second", {8, 128}, DataType::Int32});
  graph.operators[0].results.push_back(2);
  const ChipConfig chip = load_chip("tpu-v3");
  Compilation done = start_compilation(graph, chip, options, first_choices(chip, options));
  compile(done);
  EXPECT_THAT(done.groups.at(0).writes, ElementsAre(values, 2));
  EXPECT_EQ(done.memory.footprint.peak_bytes, Bytes(8 * 128 * (2 + 2 + 4)));
}

TEST_F(Passes, RematRepeatsGroupsOnlyWhereTheStepWouldNotFit) {
  TensorId x = builder.input("x", {4096, 128});
  for (int i = 0; i < 8; ++i) {
    x = builder.elementwise("f", Opcode::Tanh, {dense("a", x, 128)});
  }
  options = {.train = true, .remat = true};
  const auto repeats = [](const Compilation& done) {
    return std::ranges::count(done.groups, true, &FusedGroup::repeated);
  };
  EXPECT_EQ(repeats(after("remat")), 0);
  EXPECT_GT(repeats(after("remat", {"hbm.capacity=8MiB", "hbm.reserved=0B"})), 0);
}

TEST_F(Passes, MemoryPlanFreesAnActivationAfterItsLastReader) {
  dense("c", dense("b", dense("a", builder.input("x", {128, 128}), 128), 128), 128);
  const Bytes one(128 * 128 * 2);
  EXPECT_THAT(after("memory-plan").memory.held, ElementsAre(one * 5, one * 6, one * 6));
}

TEST_F(Passes, LayersAreTasksOfTheKindOfTheirMainOperator) {
  dense("a", builder.reduce("r", Opcode::ReduceSum, builder.input("x", {8, 16, 32}), {0}), 64);
  const std::vector<Layer>& layers = after("layers", {"compiler.fusion=false"}).layers_as<Layer>();
  ASSERT_EQ(layers.size(), 2);
  EXPECT_EQ(layers[0].task->loops(), nullptr);
  EXPECT_EQ(layers[0].task->collective(), nullptr);
  EXPECT_EQ(layers[1].task->loops()->axes.size(), 3);
  EXPECT_EQ(layers[1].macs, 16 * 32 * 64);
}

TEST_F(Passes, SpacesKeepAnActivationInTheNearestMemoryThatEveryCoreReaches) {
  dense("b", dense("a", builder.input("x", {128, 128}), 128), 128);
  const auto spaces = [&](std::vector<std::string> keys) {
    keys.emplace_back("compiler.scoped_vmem=8MiB");
    const auto& layers = after("spaces", keys).layers_as<PlacedLayer>();
    const FusedMatmul& second = dynamic_cast<const MatmulTask&>(*layers[1].task).matmul();
    return std::tuple(second.tensors[Side::Lhs].space, second.tensors[Side::Out].space,
                      layers[1].kept.vmem.total().count(), layers[1].kept.cmem.count());
  };
  EXPECT_EQ(spaces({}), std::tuple(Space::Vmem, Space::Hbm, 32768, 0));
  EXPECT_EQ(spaces({"cores=2"}), std::tuple(Space::Shared, Space::Hbm, 16384, 0));
  EXPECT_EQ(spaces({"cores=2", "cmem.capacity=32KiB"}),
            std::tuple(Space::Shared, Space::Hbm, 0, 32768));
  EXPECT_EQ(spaces({"cores=2", "cmem.capacity=31KiB"}), std::tuple(Space::Hbm, Space::Hbm, 0, 0));
}

TEST_F(Passes, PrefetchGivesTheWeightsOfAThinLayerToABusyOneBeforeIt) {
  dense("busy", builder.input("x", {8192, 1024}), 1024);
  dense("thin", builder.input("y", {8, 2048}), 2048);
  const auto& layers = after("prefetch", {"vmem.capacity=128MiB"}).layers_as<ScheduledLayer>();
  ASSERT_EQ(layers[0].prefetches[0].made.size(), 1);
  const Prefetch& prefetch = layers[0].prefetches[0].made[0];
  EXPECT_EQ(prefetch.for_layer, 1);
  EXPECT_EQ(prefetch.stream.bytes, layers[1].prefetches[0].received[Side::Rhs]);
  EXPECT_EQ(prefetch.stream.bytes, layers[0].kept.vmem.total());
}

TEST_F(Passes, OverlapMakesALayerWaitOnlyForRoomUnlessTilesWait) {
  for (const char* name : {"a", "b", "c"}) {
    dense(name, builder.input(name, {128, 128}), 128);
  }
  // Each takes 128 KiB: two operands of 32 and sums of 64.
  const auto awaited = [&](const char* tiles_wait, const char* capacity) {
    return after("overlap", {"hbm.model=ideal", tiles_wait, capacity})
        .layers_as<ScheduledLayer>()[2]
        .after_layers;
  };
  EXPECT_EQ(awaited("compiler.tiles_wait=false", "vmem.capacity=16MiB"), 0);
  EXPECT_EQ(awaited("compiler.tiles_wait=false", "vmem.capacity=256KiB"), 1);
  EXPECT_EQ(awaited("compiler.tiles_wait=true", "vmem.capacity=16MiB"), 2);
}

TEST_F(Passes, MappingCutsTheLongLoopEvenlyAndNeverTheSum) {
  dense("a", builder.input("x", {8192, 1024}), 256);
  const std::vector<CoreTask>& cores =
      after("mapping", {"cores=4", "hbm.model=ideal"}).layers_as<MappedLayer>()[0].cores;
  ASSERT_EQ(cores.size(), 4);
  for (const CoreTask& core : cores) {
    const AxisValues extents = core.task->loops()->extents();
    EXPECT_THAT(std::vector(extents.begin(), extents.begin() + 3), ElementsAre(2048, 256, 1024));
  }
}

TEST_F(Passes, MappingMovesADepthwiseConvolutionOffTheArraysUnlessTheVectorUnitIsTiny) {
  const TensorId x = builder.input("x", {8, 256, 28, 28});
  builder.convolution("dw", x, builder.parameter("w", {256, 1, 3, 3}), {{.size = 3}, {.size = 3}},
                      256);
  EXPECT_EQ(after("mapping").layers_as<MappedLayer>()[0].cores[0].task->loops(), nullptr);
  EXPECT_NE(after("mapping", {"vector.lanes=8", "vector.sublanes=1"})
                .layers_as<MappedLayer>()[0]
                .cores[0]
                .task->loops(),
            nullptr);
}

TEST_F(Passes, MappingTakesWholeFoldsOrSaysWhatWouldFit) {
  dense("a", builder.input("x", {512, 512}), 512);
  const Tiling& tiling =
      after("mapping", {"vmem.capacity=512KiB"}).layers_as<MappedLayer>()[0].cores[0].tiling;
  EXPECT_GT(tiling.steps, 1);
  EXPECT_EQ(tiling.tile[2] % 128, 0);
  EXPECT_INPUT_ERROR(after("mapping", {"vmem.capacity=4KiB"}), "layer 'a'", "the least that would");
}

TEST_F(Passes, TheDumpShowsOperatorsLayoutsAndGroups) {
  dense("a", builder.input("x", {8, 128}), 128);
  EXPECT_EQ(dump(after("precision")),
            "0: %2 bfloat16[8,128]{} = matmul(%0 bfloat16[8,128]{}, %1 bfloat16[128,128]{})  # a, "
            "forward\n");
  EXPECT_THAT(dump(after("fusion")),
              HasSubstr("group of 0 writes %2 bfloat16[8,128]{1,0:T(8,128)(2,1)}"));
}

}  // namespace
}  // namespace tpusim
