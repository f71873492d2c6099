#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>

#include "sim/support/files.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/shared_data.h"

namespace tpusim {
namespace {

TEST(Onnx, ExportsMatchPyTorchsCountsAndScaleWithTheBatch) {
  const std::string table = shared_data("onnx/expected.csv");
  if (table.empty()) {
    GTEST_SKIP() << "the reference exports are absent";
  }
  const std::string rows = read_text_file(table);
  for (const std::string_view row : split(trim(rows).substr(rows.find('\n') + 1), '\n')) {
    SCOPED_TRACE(row);
    const auto cells = split(row, ',');
    const std::string path = shared_data("onnx/" + std::string(cells[0]));
    const Graph graph = onnx::read(path, {.batch = 2});
    EXPECT_NEAR(macs(graph) / parse_real(cells[3], table), 1, 0.001);
    EXPECT_NEAR(parameter_count(graph) / parse_real(cells[4], table), 1, 0.01);
    for (const int64_t batch : {1, 7}) {
      EXPECT_EQ(macs(onnx::read(path, {.batch = batch})), macs(graph) / 2 * batch);
    }
  }
}

struct OperatorCase {
  std::string type;
  std::string input;
  /// The inputs after the first are weights, then lists of integers.
  std::vector<Shape> weights;
  std::vector<Shape> lists;
  std::string attributes;
  Shape shape;
  int64_t macs = 0;
};

TEST(Onnx, OperatorsHaveTheSpecificationsShapesAndMacs) {
  const std::string halving = ints("strides", {2, 2});
  const std::string ceiling = ints("kernel_shape", {2, 2}) + halving + number("ceil_mode", 1);
  const std::vector<OperatorCase> cases{
      {"Conv", "1,4,6,6", {{8, 4, 3, 3}}, {}, "", {1, 8, 4, 4}, 4608},
      {"Conv",
       "1,4,7,7",
       {{4, 1, 3, 3}},
       {},
       number("group", 4) + halving + text("auto_pad", "SAME_LOWER"),
       {1, 4, 4, 4},
       576},
      {"Conv", "1,2,10", {{3, 2, 3}, {3}}, {}, ints("dilations", {2}), {1, 3, 6}, 108},
      {"ConvTranspose", "1,4,5,5", {{4, 2, 2, 2}}, {}, halving, {1, 2, 10, 10}, 800},
      {"ConvTranspose",
       "1,1,3,3",
       {{1, 2, 3, 3}},
       {},
       halving + text("auto_pad", "SAME_UPPER"),
       {1, 2, 6, 6},
       162},
      {"MaxPool", "1,1,5,5", {}, {}, ceiling, {1, 1, 3, 3}},
      {"AveragePool", "1,1,3,3", {}, {}, ceiling + ints("pads", {1, 1, 1, 1}), {1, 1, 2, 2}},
      {"LRN", "2,8,3,3", {}, {}, number("size", 5), {2, 8, 3, 3}},
      {"Gemm", "3,2", {{5, 3}}, {}, number("transA", 1) + number("transB", 1), {2, 5}, 30},
      {"Einsum", "2,3,4", {{4, 5}}, {}, text("equation", "...ij,jk"), {2, 3, 5}, 120},
      {"Einsum", "2,3", {{3, 4}, {4, 5}}, {}, text("equation", "ab,bc,cd->da"), {5, 2}, 64},
      {"Einsum", "2,3,4", {}, {}, text("equation", "abc->ca"), {4, 2}},
      {"GroupNormalization", "2,6,4", {{6}, {6}}, {}, number("num_groups", 3), {2, 6, 4}},
      {"ReduceL2", "2,3,4", {}, {{-1}}, number("keepdims", 0), {2, 3}},
      {"ArgMax", "2,3", {}, {}, "", {1, 3}},
      {"TopK", "2,9", {}, {{4}}, "", {2, 4}},
      {"Slice", "10,4", {}, {{-1}, {INT64_MIN}, {0}, {-3}}, "", {4, 4}},
      {"Pad", "2,3", {}, {{0, 1, 2, 3}}, "", {4, 7}},
      {"Tile", "2,3", {}, {{2, 3}}, "", {4, 9}},
      {"Resize", "1,2,3,4", {}, {{}, {}, {1, 2, 9, 8}}, "", {1, 2, 9, 8}},
      {"Resize", "1,2,3,4", {}, {{}, {1, 1, 2, 2}}, "", {1, 2, 6, 8}},
      {"DepthToSpace", "1,8,2,3", {}, {}, number("blocksize", 2), {1, 2, 4, 6}},
      {"GatherND", "4,5,6", {}, {{1, 2}}, "", {6}},
      {"OneHot", "2,3", {}, {{7}, {0, 1}}, "", {2, 3, 7}},
      {"DequantizeLinear", "2,3", {{3}}, {}, "", {2, 3}},
      // Steps x batch x gates x hidden x (features + hidden), for each direction.
      {"LSTM",
       "5,2,3",
       {{2, 16, 3}, {2, 16, 4}, {2, 32}},
       {},
       text("direction", "bidirectional"),
       {5, 2, 2, 4},
       2240},
      {"GRU", "5,2,3", {{1, 12, 3}, {1, 12, 4}}, {}, "", {5, 1, 2, 4}, 840},
      {"RNN", "2,5,3", {{1, 4, 3}, {1, 4, 4}}, {}, number("layout", 1), {2, 5, 1, 4}, 280},
      {"Attention", "1,4,3,8", {{1, 2, 5, 8}, {1, 2, 5, 8}}, {}, "", {1, 4, 3, 8}, 960},
      {"RotaryEmbedding", "1,3,16", {{1, 3, 4}, {1, 3, 4}}, {}, number("num_heads", 2), {1, 3, 16}},
  };
  for (const OperatorCase& row : cases) {
    SCOPED_TRACE(row.type + " of " + row.input);
    ModelWriter model = with_input(row.input);
    std::string inputs = "x";
    const auto next = [&] {
      const std::string name = "in" + std::to_string(inputs.size());
      inputs += "," + name;
      return std::string(name);
    };
    for (const Shape& shape : row.weights) {
      model.weight(next(), shape);
    }
    for (const Shape& values : row.lists) {
      model.list(next(), values);
    }
    const Graph graph = model.node(row.type, inputs, "y", row.attributes).read();
    EXPECT_EQ(result(graph), row.shape);
    EXPECT_EQ(macs(graph), row.macs);
  }
}

TEST(Onnx, SoftmaxBeforeOpset13SpansTheTrailingAxes) {
  ModelWriter model = with_input("2,3,4").node("Softmax", "x");
  EXPECT_EQ(model.read().operators[0].as<NormalizationAttrs>().axes, std::vector{2});
  model.opset = 11;
  EXPECT_EQ(model.read().operators[0].as<NormalizationAttrs>().axes, (std::vector{1, 2}));
}

TEST(Onnx, ShapeArithmeticAndDeadNodesLeaveNoOperators) {
  const Graph graph = with_input("batch,6,4")
                          .list("zero", {0})
                          .list("two", {2})
                          .list("rest", {-1})
                          .node("Shape", "x", "s")
                          .node("Gather", "s,zero", "n")
                          .node("Mul", "n,two", "m")
                          .node("Unheard", "x", "dead")
                          .node("Concat", "m,rest", "t", number("axis", 0))
                          .node("Reshape", "x,t")
                          .read({.batch = 5});
  EXPECT_EQ(graph.operators.size(), 1);
  EXPECT_EQ(result(graph), (Shape{10, 12}));
}

TEST(Onnx, TiedInlineWeightsCountOnce) {
  const Graph graph = ModelWriter()
                          .input("ids", "n,s", ModelWriter::kInt64)
                          .weight("w", {1000, 8}, std::string(32000, 'w'))
                          .node("Gather", "w,ids", "e")
                          .node("Transpose", "w", "t")
                          .node("MatMul", "e,t")
                          .read({.batch = 2, .seq = 3});
  EXPECT_EQ(parameter_count(graph), 8000);
  EXPECT_EQ(graph.operators.size(), 2);
  EXPECT_EQ(graph.tokens, 6);
}

TEST(Onnx, BatchNormLearnsTwoOfItsFourVectors) {
  EXPECT_EQ(parameter_count(with_input("1,4,2")
                                .weight("a", {4})
                                .weight("b", {4})
                                .node("Identity", "a", "v")
                                .node("BatchNormalization", "x,a,b,b,v")
                                .read()),
            8);
}

TEST(Onnx, FunctionsAndConstantBranchesAreWrittenOut) {
  const auto branch = [](const std::string& name, const std::string& type) {
    return field(5, field(1, name) + field(6, ModelWriter().node(type, "x").graph));
  };
  ModelWriter model = with_input("2,3").list("no", {0}).node(
      "If", "no", "y", branch("then_branch", "Relu") + branch("else_branch", "Mine"));
  model.functions = field(25, field(1, "Mine") + field(4, "a") + field(5, "b") +
                                  field(7, ModelWriter::encode("Tanh", "a", "b")));
  EXPECT_EQ(model.read().operators.at(0).opcode, Opcode::Tanh);
}

TEST(Onnx, ALoopIsUnrolledAndItsIterationsShareTheirWeights) {
  const std::string body = loop_body(
      ModelWriter().weight("w", {3, 3}).node("Identity", "go").node("MatMul", "h,w", "g"), "g,g");
  const Graph graph = with_input("2,3").list("n", {5}).node("Loop", "n,,x", "last,y", body).read();
  EXPECT_EQ(macs(graph), 5 * 2 * 3 * 3);
  EXPECT_EQ(parameter_count(graph), 9);
  EXPECT_EQ(result(graph), (Shape{5, 2, 3}));
  EXPECT_INPUT_ERROR(with_input("2,3").node("Loop", ",,x", "y", body).read(), "at most 16384");
}

TEST(Onnx, ALoopEndsOnAConditionOfConstantsButNotOfData) {
  const auto until = [](std::string_view compared) {
    const ModelWriter body = ModelWriter().node("Less", compared).node("Relu", "h", "g");
    return with_input("1").list("two", {2}).node("Loop", ",two,x", "y", loop_body(body, "g"));
  };
  EXPECT_EQ(until("i,two").read().operators.size(), 3);
  EXPECT_INPUT_ERROR(until("h,two").read(), "depends on data");
}

TEST(Onnx, SequencesAreResolvedAtImport) {
  const auto rows = [] {
    return with_input("2,5,3")
        .list("end", {-1})
        .list("far", {5})
        .node("SplitToSequence", "x", "s", number("axis", 1) + number("keepdims", 0));
  };
  EXPECT_EQ(result(rows().node("SequenceAt", "s,end").read()), (Shape{2, 3}));
  EXPECT_EQ(
      result(rows()
                 .node("SequenceAt", "s,end", "a")
                 .node("SequenceInsert", "s,a", "t")
                 .node("ConcatFromSequence", "t", "y", number("axis", -1) + number("new_axis", 1))
                 .read()),
      (Shape{2, 3, 6}));
  EXPECT_EQ(result(rows()
                       .node("SequenceErase", "s", "t")
                       .node("ConcatFromSequence", "t", "y", number("axis", 0))
                       .read()),
            (Shape{8, 3}));
  EXPECT_INPUT_ERROR(rows().node("SequenceAt", "s,far").read(), "outside a sequence of 5");
  EXPECT_INPUT_ERROR(rows().node("SequenceAt", "x,end").read(), "must be a sequence");
}

TEST(Onnx, AClippedSizeDecidesAShape) {
  const Graph graph = with_input("2,3")
                          .list("wanted", {-4, 0, 1, 9})
                          .list("zero", {0})
                          .list("two", {2})
                          .node("Clip", "wanted,zero,two", "pads")
                          .node("Pad", "x,pads")
                          .read();
  EXPECT_EQ(result(graph), (Shape{3, 5}));
}

TEST(Onnx, SumsSignsAndLogarithmsOfConstantsDecideAShape) {
  // The pads are sign(a) + exp(a) + log(b), each cut to a whole number: 1, 5, 1 and 10.
  const Graph graph = with_input("2,3")
                          .list("a", {0, 1, 0, 2})
                          .list("b", {1, 8, 1, 8})
                          .node("Sign", "a", "s")
                          .node("Exp", "a", "e")
                          .node("Log", "b", "l")
                          .node("Sum", "s,e,l", "pads")
                          .node("Pad", "x,pads")
                          .read();
  EXPECT_EQ(result(graph), (Shape{4, 18}));
}

TEST(Onnx, FixedIndicesAndAZeroStateFollowTheBatch) {
  const auto places = [](const Shape& shape) {
    return with_input("2,8").weight("real", shape).node("Cast", "real", "at", number("to", 7));
  };
  EXPECT_EQ(result(places({2, 5}).node("GatherElements", "x,at").read({.batch = 3})),
            (Shape{3, 5}));
  EXPECT_INPUT_ERROR(places({2, 5}).node("Gather", "x,at").read({.batch = 3}), "works across");
  const ModelWriter first_step = with_input("2,4")
                                     .weight("zeros", {2, 3})
                                     .weight("w", {3, 4})
                                     .weight("b", {4})
                                     .node("Gemm", "zeros,w,b", "h")
                                     .node("Add", "x,h");
  EXPECT_EQ(macs(first_step.read({.batch = 5})), 5 * 3 * 4);
}

TEST(Onnx, SymbolicDimensionsNeedSizesAndOptionsNeedDimensions) {
  const ModelWriter model = with_input("batch,c,height,width").node("Relu", "x");
  EXPECT_EQ(result(model.read({.image_size = 5, .dims = {{"c", 3}}})), (Shape{1, 3, 5, 5}));
  EXPECT_INPUT_ERROR(model.read(), "--dim c=N", "--dim height=N", "--dim width=N");
  EXPECT_INPUT_ERROR(model.read({.seq = 4}), "--seq applies to nothing");
  EXPECT_INPUT_ERROR(model.read({.dims = {{"heigth", 3}}}), "did you mean 'height'");
}

TEST(Onnx, AFixedBatchIsRescaledUnlessExamplesMix) {
  const ModelWriter merged = with_input("1,3,4")
                                 .list("s", {3, 4})
                                 .weight("w", {4, 5})
                                 .node("Reshape", "x,s", "r")
                                 .node("MatMul", "r,w");
  EXPECT_EQ(result(merged.read({.batch = 4})), (Shape{12, 5}));
  const ModelWriter recurrent = with_input("2,5,3")
                                    .weight("w", {1, 16, 3})
                                    .weight("r", {1, 16, 4})
                                    .node("LSTM", "x,w,r", "y", number("layout", 1));
  EXPECT_EQ(macs(recurrent.read({.batch = 3})), 1680);
  EXPECT_INPUT_ERROR(
      with_input("2,3").node("Softmax", "x", "y", number("axis", 0)).read({.batch = 4}),
      "from 2 to 4", "layer 'y'");
}

TEST(Onnx, BothTowersFollowTheBatch) {
  for (const std::string batch : {"1", "2"}) {
    const Graph graph = with_input(batch + ",10")
                            .input("item", batch + ",20")
                            .weight("u", {10, 4})
                            .weight("v", {20, 4})
                            .node("MatMul", "x,u", "a")
                            .node("MatMul", "item,v", "b")
                            .node("Transpose", "b", "t")
                            .node("MatMul", "a,t", "scores")
                            .node("Softmax", "scores")
                            .read({.batch = 5});
    EXPECT_EQ(macs(graph), 5 * 10 * 4 + 5 * 20 * 4 + 5 * 5 * 4);
    EXPECT_EQ(result(graph), (Shape{5, 5}));
  }
}

TEST(Onnx, EachInputHasItsOwnBatchAxisOrNone) {
  const auto shape_of = [](const Graph& graph, const std::string& name) {
    return std::ranges::find(graph.tensors, name, &Tensor::name)->shape;
  };
  const Graph recurrent = with_input("5,2,3")
                              .input("h", "1,2,4")
                              .input("gain", "2")
                              .list("s", {2, 1})
                              .weight("w", {1, 4, 3})
                              .weight("r", {1, 4, 4})
                              .node("RNN", "x,w,r,,,h", "o")
                              .node("Reshape", "gain,s", "g")
                              .node("Mul", "o,g")
                              .read({.batch = 7});
  EXPECT_EQ(shape_of(recurrent, "h"), (Shape{1, 7, 4}));
  EXPECT_EQ(shape_of(recurrent, "gain"), (Shape{7}));
  // The mask only happens to have as many rows as there are examples.
  const Graph masked = with_input("3,3,3")
                           .input("mask", "3,3")
                           .input("other", "3,3,3")
                           .node("Add", "x,mask", "m")
                           .node("Add", "m,other")
                           .read({.batch = 7});
  EXPECT_EQ(shape_of(masked, "mask"), (Shape{3, 3}));
  EXPECT_EQ(shape_of(masked, "other"), (Shape{7, 3, 3}));
  EXPECT_EQ(masked.warnings.size(), 1);
}

TEST(Onnx, AStoredMaskIsNoParameterButAPositionBiasIs) {
  const auto scores = [] {
    return with_input("1,2,6,4").node("Einsum", "x,x", "s", text("equation", "bhqd,bhkd->bhqk"));
  };
  const auto with_term = [&](const Shape& shape) {
    return parameter_count(
        scores().weight("t", shape).node("Add", "s,t", "m").node("Softmax", "m").read());
  };
  EXPECT_EQ(with_term({1, 1, 6, 6}), 0);
  EXPECT_EQ(with_term({6, 6}), 0);
  EXPECT_EQ(with_term({1, 2, 6, 6}), 2 * 6 * 6);
  EXPECT_EQ(parameter_count(with_input("4,6")
                                .weight("keep", {4, 6})
                                .weight("zero", {})
                                .weight("bias", {6})
                                .node("Equal", "keep,zero", "c")
                                .node("Where", "c,bias,x")
                                .read()),
            6);
}

TEST(Onnx, ATransposedCopyOfTheEmbeddingCountsOnce) {
  constexpr int64_t kRows = 500;
  constexpr int64_t kColumns = 8;
  const auto parameters = [](float difference) {
    std::string table;
    std::string head;
    const auto append = [](std::string& bytes, float value) {
      const auto raw = std::bit_cast<std::array<char, sizeof(float)>>(value);
      bytes.append(raw.data(), raw.size());
    };
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      const int64_t transposed = i % kRows * kColumns + i / kRows;
      append(table, static_cast<float>(i));
      append(head, static_cast<float>(transposed) + difference);
    }
    return parameter_count(with_input("1,3", ModelWriter::kInt64)
                               .weight("table", {kRows, kColumns}, table)
                               .weight("onnx::MatMul_1", {kColumns, kRows}, head)
                               .node("Gather", "table,x", "e")
                               .node("MatMul", "e,onnx::MatMul_1")
                               .read());
  };
  EXPECT_EQ(parameters(0), kRows * kColumns);
  EXPECT_EQ(parameters(0.5), 2 * kRows * kColumns);
}

TEST(Onnx, NoOperatorReadsEveryStepOfAVeryLongRecurrence) {
  const Graph graph = with_input("5000,1,3")
                          .weight("w", {1, 4, 3})
                          .weight("r", {1, 4, 4})
                          .node("RNN", "x,w,r")
                          .read();
  EXPECT_EQ(result(graph), (Shape{5000, 1, 1, 4}));
  EXPECT_EQ(macs(graph), 5000 * 4 * (3 + 4));
  EXPECT_TRUE(std::ranges::all_of(graph.operators,
                                  [](const Operator& op) { return op.inputs.size() <= 4096; }));
}

TEST(Onnx, OneMessageListsEveryUnmodelledOperator) {
  EXPECT_INPUT_ERROR(with_input("2,2").node("NonZero", "x", "a").node("Det", "a").read(),
                     "'Det', 'NonZero'");
}

TEST(Onnx, BadShapesNameTheFileAndTheLayer) {
  EXPECT_INPUT_ERROR(with_input("0,3").node("Relu", "x").read(), "model.onnx", "nothing to run");
  EXPECT_INPUT_ERROR(with_input("2,3").weight("w", {4, 5}).node("MatMul", "x,w").read(), "'y'",
                     "2x3 by 4x5");
  EXPECT_INPUT_ERROR(with_input("1,1,2,2").weight("w", {1, 1, 3, 3}).node("Conv", "x,w").read(),
                     "'y'", "larger than its padded input");
  EXPECT_INPUT_ERROR(with_input("2,3").node("Conv", "x").read(), "input 2 is missing");
}

TEST(Onnx, TextAndTruncatedFilesAreRefused) {
  const TempDir dir;
  EXPECT_INPUT_ERROR(onnx::read(dir.write("a.onnx", "hello, world\n"), {}), "a.onnx",
                     "not an ONNX model");
  const std::string whole = with_input("2,3").node("Relu", "x").bytes();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_INPUT_ERROR(onnx::read(dir.write("a.onnx", whole.substr(0, size)), {}),
                       "not an ONNX model");
  }
}

}  // namespace
}  // namespace tpusim
