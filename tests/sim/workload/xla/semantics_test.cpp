// Values, types and products mean what StableHLO's specification says.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/sim/workload/xla/reading.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

constexpr const char* kCacheArguments =
    "%c: tensor<4x512x128xf32> {tf.aliasing_output = 0 : i32}, %u: tensor<4x1x128xf32>, %i: "
    "tensor<i32>";

std::string update(const std::string& result, const std::string& array) {
  return fmt::format(
      "{} = stablehlo.dynamic_update_slice {}, %u, %i, %i, %i : tensor<4x512x128xf32>\n", result,
      array);
}

TEST(XlaValues, AReadAfterAWriteIsNotTheReadBefore) {
  const Graph graph = read_program(
      main_of(kCacheArguments,
              "%a = stablehlo.exponential %c : tensor<4x512x128xf32>\n" + update("%d", "%c") +
                  "%b = stablehlo.exponential %d : tensor<4x512x128xf32>\n"
                  "%again = stablehlo.exponential %d : tensor<4x512x128xf32>",
              "%d, %a, %b, %again"));
  EXPECT_EQ(count_of(graph, Opcode::Exp), 2);
  EXPECT_EQ(count_of(graph, Opcode::Copy), 0);
}

TEST(XlaValues, AnArgumentThatIsNotDonatedIsCopiedOnce) {
  const std::string text = main_of(kCacheArguments, update("%d", "%c") + update("%y", "%d"));
  const std::string undonated = with(text, "{tf.aliasing_output = 0 : i32}", "");
  constexpr double kBytes = 4 * 512 * 128 * 4;
  EXPECT_NEAR(run_program_text(text).memory.peak_bytes.real() / kBytes, 1, 0.06);
  EXPECT_NEAR(run_program_text(undonated).memory.peak_bytes.real() / kBytes, 2, 0.06);
  EXPECT_NEAR(run_program_text(undonated).total.hbm_write_bytes.real() / kBytes, 1, 0.06);
}

TEST(XlaValues, AnArrayThatIsNeededAfterItsUpdateIsCopied) {
  for (const std::string& text :
       {main_of(kCacheArguments, update("%y", "%c"), "%y, %c"),
        main_of(kCacheArguments, update("%y", "%c") + update("%z", "%c"), "%y, %z")}) {
    EXPECT_EQ(count_of(read_program(text), Opcode::Copy), 1);
  }
}

TEST(XlaValues, WorkOnAReversedArrayIsItsOwn) {
  EXPECT_EQ(count_of(read_program(main_of("%x: tensor<8x128xf32>", R"(
      %r = stablehlo.reverse %x, dims = [1] : tensor<8x128xf32>
      %a = stablehlo.tanh %x : tensor<8x128xf32>
      %b = stablehlo.tanh %r : tensor<8x128xf32>)",
                                          "%a, %b")),
                     Opcode::Tanh),
            2);
}

TEST(XlaValues, AnArrayThatALoopFillsAndReadsIsJoinedOnce) {
  const Graph graph = read_program(main_of("%x: tensor<1x128xf32>", R"(
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %count = stablehlo.constant dense<20> : tensor<i32>
      %empty = stablehlo.constant dense<0.0> : tensor<20x128xf32>
      %n, %all, %y = stablehlo.while(%i = %zero, %c = %empty, %h = %x) : tensor<i32>, tensor<20x128xf32>, tensor<1x128xf32>
      cond {
        %more = stablehlo.compare LT, %i, %count : tensor<i1>
        stablehlo.return %more
      } do {
        %d = stablehlo.dynamic_update_slice %c, %h, %i, %zero : tensor<20x128xf32>
        %s = stablehlo.reduce(%d init: %zero) applies stablehlo.add across dimensions = [0] : tensor<128xf32>
        %g = stablehlo.reshape %s : tensor<1x128xf32>
        %j = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %j, %d, %g
      })"));
  EXPECT_EQ(count_of(graph, Opcode::Concat), 1);
  EXPECT_EQ(count_of(graph, Opcode::ReduceSum), 20);
}

TEST(XlaValues, ATransposedArgumentIsReadAndWritten) {
  const Result result =
      run_program_text(main_of("%x: tensor<256x512xf32>",
                               "%y = stablehlo.transpose %x, dims = [1, 0] : tensor<512x256xf32>"));
  EXPECT_EQ(result.total.hbm_read_bytes.count(), 256 * 512 * 4);
  EXPECT_EQ(result.total.hbm_write_bytes.count(), 256 * 512 * 4);
}

// A v5e does 197 TFLOP/s in bf16, and twice that in int8.
TEST(XlaTypes, WidenedOperandsAreMultipliedInTheWiderType) {
  const auto seconds = [](std::string_view type) {
    const Result result = run_program_text(
        main_of("%a: tensor<4096x4096xi8>, %b: tensor<4096x4096xi8>", fmt::format(R"(
        %p = stablehlo.convert %a : tensor<4096x4096x{0}>
        %q = stablehlo.convert %b : tensor<4096x4096x{0}>
        %y = stablehlo.dot %p, %q : tensor<4096x4096x{0}>)",
                                                                                  type)),
        "tpu-v5e");
    return result.total.cycles.real() / 1.5e9;
  };
  const double in_bf16 = 2.0 * 4096 * 4096 * 4096 / 197e12;
  EXPECT_GE(seconds("bf16"), in_bf16);
  EXPECT_LT(seconds("i32"), in_bf16);
}

TEST(XlaTypes, AnAlgorithmGivesItsPasses) {
  for (const auto& [type, passes] : {std::pair{"bf16", 1}, {"tf32", 3}, {"f32", 6}}) {
    const std::string mlir = main_of(
        "%a: tensor<8x8xf32>",
        fmt::format("%y = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0], algorithm = "
                    "<lhs_precision_type = {}, num_primitive_operations = 1> : tensor<8x8xf32>",
                    type));
    const std::string hlo = fmt::format(
        "ENTRY e {{ a = f32[8,8] parameter(0) y = f32[8,8] dot(a, a), lhs_contracting_dims={{1}}, "
        "rhs_contracting_dims={{0}}, algorithm=dot_{0}_{0}_f32 }}",
        type);
    EXPECT_EQ(read_program(mlir).operators[0].passes, passes) << type;
    EXPECT_EQ(read_program(hlo).operators[0].passes, passes) << type;
  }
}

TEST(XlaTypes, AQuantizedArrayIsStoredAsItsIntegers) {
  const Graph graph = read_program("!q = !quant.uniform<i8<-127:127>:f32:1, {0.5, 0.25}>\n" +
                                   main_of("%x: tensor<8x64xf32>, %w: tensor<64x2x!q>", R"(
      %v = stablehlo.uniform_dequantize %w : tensor<64x2xf32>
      %p = stablehlo.dot %x, %v : tensor<8x2xf32>
      %y = stablehlo.uniform_quantize %p : tensor<8x2x!quant.uniform<u8:f32, 0.1:128>>)"));
  EXPECT_EQ(macs(graph), 8 * 64 * 2);
  EXPECT_EQ(graph.tensor(graph.operators[0].inputs[1]).bytes().count(), 64 * 2);
  EXPECT_EQ(graph.tensor(graph.operators.back().result()).bytes().count(), 8 * 2);
}

// Each of the input's 2 x 5 x 12 elements meets 3 taps for each of its group's 2 output features.
TEST(XlaProducts, AGroupedTransposedConvolutionsFilterGradientSkipsTheZeros) {
  EXPECT_EQ(macs(read_program(R"(ENTRY e {
      x = f32[2,5,12] parameter(0)
      g = f32[2,11,6] parameter(1)
      y = f32[3,4,6] convolution(x, g), window={size=11 pad=2_2 lhs_dilate=2}, dim_labels=f0b_i0o->0bf, batch_group_count=3
      })")),
            2 * 5 * 12 * 3 * 2);
}

TEST(XlaTypes, AnArrayOf64BitsHasEightBytesAnElement) {
  for (const std::string type : {"tensor<1024x1024xf64>", "tensor<1024x1024xi64>"}) {
    const Result added =
        run_program_text(main_of("%x: " + type, "%y = stablehlo.add %x, %x : " + type));
    EXPECT_EQ(added.total.hbm_read_bytes.count(), 8 << 20);
    EXPECT_EQ(added.total.hbm_write_bytes.count(), 8 << 20);
    const Result multiplied = run_program_text(main_of(
        fmt::format("%x: {0}, %w: {0}", type),
        fmt::format(
            "%y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({0}, {0}) -> {0}",
            type)));
    EXPECT_EQ(multiplied.total.macs, 1 << 30);
  }
}

TEST(XlaProducts, EveryFormOfRaggedDotMultipliesEachRowOnce) {
  for (const int rows : {40, 42, 3}) {
    const auto count = [&](std::string_view instruction) {
      return macs(read_program(
          fmt::format("ENTRY e {{ x = f32[{0},16] parameter(0) g = f32[{0},24] parameter(1) "
                      "w = f32[4,16,24] parameter(2) s = s32[4] parameter(3) y = f32{1}, "
                      "lhs_ragged_dims={{0}} }}",
                      rows, instruction)));
    };
    EXPECT_EQ(count(fmt::format("[{},24] ragged-dot(x, w, s), lhs_contracting_dims={{1}}, "
                                "rhs_contracting_dims={{1}}, rhs_group_dims={{0}}",
                                rows)),
              rows * 16 * 24);
    EXPECT_EQ(count(fmt::format("[{},16] ragged-dot(g, w, s), lhs_contracting_dims={{1}}, "
                                "rhs_contracting_dims={{2}}, rhs_group_dims={{0}}",
                                rows)),
              rows * 16 * 24);
    EXPECT_EQ(
        count("[4,16,24] ragged-dot(x, g, s), lhs_contracting_dims={0}, rhs_contracting_dims={0}"),
        rows * 16 * 24);
  }
}

TEST(XlaProducts, AProgramThatACpusCompilerHasExpandedIsRefused) {
  const std::string text = R"(HloModule m, is_scheduled=true
      ENTRY e {
        x = f32[8,16,2] parameter(0)
        g = f32[16,2,8] parameter(1)
        c = f32[8,3,8] convolution(x, g), window={size=16 pad=1_1}, dim_labels=b0f_0io->b0f
        i = s32[8,3,8] iota(), iota_dimension=0
        j = s32[8,3,8] iota(), iota_dimension=2
        m = pred[8,3,8] compare(i, j), direction=EQ
        y = f32[8,3,8] select(m, c, c)
      })";
  EXPECT_INPUT_ERROR(read_program(text), "p.txt:5:", "optimized for a CPU", "lowered.as_text()");
  EXPECT_EQ(macs(read_program(with(text, ", is_scheduled=true", ""))), 8 * 3 * 8 * 16 * 2);
}

TEST(XlaOperators, BatchNormTrainingOfRowsIsALayerNorm) {
  const std::string text = main_of("%x: tensor<1x6x32xf32>, %v: tensor<6xf32>", R"(
      %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %v, %v) <{feature_index = 1 : i64}>
          : (tensor<1x6x32xf32>, tensor<6xf32>, tensor<6xf32>))");
  const Graph graph = read_program(text);
  EXPECT_EQ(count_of(graph, Opcode::LayerNorm), 1);
  EXPECT_EQ(count_of(graph, Opcode::ReduceMean), 0);
}

TEST(XlaOperators, BatchNormTakesTwoSumsInEachDirection) {
  const Graph graph = read_program(R"(ENTRY e {
      x = f32[4,6,32] parameter(0)
      v = f32[6] parameter(1)
      t = (f32[4,6,32], f32[6], f32[6]) batch-norm-training(x, v, v), epsilon=1e-05, feature_index=1
      y = f32[4,6,32] get-tuple-element(t), index=0
      m = f32[6] get-tuple-element(t), index=1
      s = f32[6] get-tuple-element(t), index=2
      g = (f32[4,6,32], f32[6], f32[6]) batch-norm-grad(x, v, m, s, y), epsilon=1e-05, feature_index=1
      })");
  EXPECT_EQ(count_of(graph, Opcode::ReduceMean), 2);
  EXPECT_EQ(count_of(graph, Opcode::ReduceSum), 2);
  verify(graph);
}

TEST(XlaOperators, ChlosFunctionsKeepTheirOperandsShape) {
  for (const std::string call : {"lgamma %x", "digamma %x", "bessel_i1e %x", "zeta %x, %x",
                                 "polygamma %x, %x", "is_inf %x", "broadcast_add %x, %v"}) {
    EXPECT_THAT(result(read_program(main_of("%x: tensor<8x128xf32>, %v: tensor<128xf32>",
                                            "%y = chlo." + call + " : tensor<8x128xf32>"))),
                testing::ElementsAre(8, 128))
        << call;
  }
}

// For the best 8 of 1024 at a recall of 0.95, XLA's own HLO keeps 256 bins.
TEST(XlaOperators, AnApproximateTopKSortsOnlyItsBins) {
  const std::string mlir =
      main_of("%x: tensor<1024x16xf32>",
              "%y = stablehlo.custom_call @ApproxTopK(%x) {mhlo.backend_config = {recall_target = "
              "0.95 : f32, top_k = 8 : i64}} : tensor<8x16xf32>");
  const std::string hlo = R"(ENTRY e {
      x = f32[1024,16] parameter(0)
      b = f32[256,16] custom-call(x), custom_call_target="PartialReduce"
      y = f32[256,16] sort(b), dimensions={0}
      })";
  for (const std::string& text : {mlir, hlo}) {
    const Graph graph = read_program(text);
    const auto sort = std::ranges::find(graph.operators, Opcode::Sort, &Operator::opcode);
    ASSERT_NE(sort, graph.operators.end());
    EXPECT_EQ(element_count(graph.tensor(sort->result()).shape), 256 * 16);
  }
}

}  // namespace
}  // namespace tpusim
