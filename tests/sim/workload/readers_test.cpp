#include <gmock/gmock.h>

#include <algorithm>

#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/workload.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/parse_trace.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> names(const Graph& graph) {
  std::vector<std::string> all(graph.operators.size());
  std::ranges::transform(graph.operators, all.begin(), &Operator::name);
  return all;
}

Graph trace(const std::string& text, const WorkloadOptions& options = {}) {
  return parse_trace(text, "t.yaml", options);
}

Graph layers(const std::string& list) { return trace("layers: [" + list + "]"); }

Graph csv(const std::string& text, const WorkloadOptions& options = {}) {
  return load_workload(TempDir().write("t.csv", text), options);
}

Graph conv_csv(const std::string& rows, const std::string& ninth = "") {
  return csv(
      "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, "
      "Num Filter, Strides," +
      ninth + "\n" + rows);
}

TEST(Resnet50, HasThePublishedMacsAndParameters) {
  const Graph graph = load_workload("resnet50");
  EXPECT_EQ(macs(graph), 4'089'184'256);
  EXPECT_EQ(parameter_count(graph), 25'557'032);
  EXPECT_THAT(names(graph), testing::IsSupersetOf({"stage2.1/conv2", "classifier/bias"}));
  const Graph batched = load_workload("ResNet50", {.batch = 8});
  EXPECT_EQ(macs(batched), 8 * 4'089'184'256);
  EXPECT_THAT(result(batched), ElementsAre(8, 1000));
}

TEST(Workload, MatmulIsMByKTimesKByNAndTheBatchMultipliesM) {
  const Graph graph = load_workload("matmul:2x3x5", {.batch = 4});
  EXPECT_THAT(result(graph), ElementsAre(8, 3));
  EXPECT_EQ(parameter_count(graph), 15);
  EXPECT_EQ(macs(load_workload("matmul:1000001x1000001x1000001")), 1'000'003'000'003'000'001);
}

TEST(Workload, BadNamesAreRefusedWithTheFix) {
  EXPECT_INPUT_ERROR(load_workload("resnet5"), "did you mean 'resnet50'");
  EXPECT_INPUT_ERROR(load_workload("absent.csv"), "absent.csv", "cannot read");
  EXPECT_INPUT_ERROR(load_workload("matmul:4x4"), "MxNxK");
  EXPECT_INPUT_ERROR(load_workload("matmul:4x0x4"), "N");
  EXPECT_INPUT_ERROR(load_workload("matmul:9999999x9999999x9999999"), "too large");
  EXPECT_INPUT_ERROR(load_workload("resnet50", {.batch = 0}), "--batch");
}

TEST(Trace, WindowsGiveTheShapesOfTheFrameworks) {
  const auto conv = [](const std::string& keys) {
    return result(layers("conv: {filters: 1, kernel: 3, " + keys + "}"));
  };
  EXPECT_THAT(conv("input: [1, 1, 6, 6], stride: 2"), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(conv("input: [1, 1, 9, 9], stride: [1, 2]"), ElementsAre(1, 1, 7, 4));
  EXPECT_THAT(conv("input: [1, 1, 56, 56], padding: 1"), ElementsAre(1, 1, 56, 56));
  EXPECT_THAT(conv("input: [1, 1, 9], dilation: 2, padding: [[0, 1]]"), ElementsAre(1, 1, 6));
  EXPECT_THAT(conv("input: [1, 1, 7, 8, 9], stride: 2, padding: SAME"), ElementsAre(1, 1, 4, 4, 5));
  EXPECT_THAT(result(layers("max_pool: {input: [1, 2, 7, 8], kernel: 2, round_up: true}")),
              ElementsAre(1, 2, 4, 4));
}

TEST(Trace, DepthwiseGroupedAndTransposedConvolutionsCountTheirMacs) {
  const Graph depthwise = layers("depthwise: {input: [1, 4, 6, 6], kernel: 3}");
  EXPECT_EQ(element_count(result(depthwise)), 64);
  EXPECT_EQ(macs(depthwise), 576);
  EXPECT_EQ(macs(layers("conv: {input: [1, 8, 5, 5], filters: 6, kernel: 1, groups: 2}")),
            25 * 6 * 4);
  const Graph up = layers(
      "conv_transpose: {input: [1, 4, 5, 5], filters: 2, kernel: 3, stride: 2, padding: 1, "
      "output_padding: 1}");
  EXPECT_THAT(result(up), ElementsAre(1, 2, 10, 10));
  EXPECT_EQ(macs(up), 25 * 4 * 2 * 9);
}

TEST(Trace, MatmulBroadcastsAsNumPyDoes) {
  const auto product = [](const std::string& a, const std::string& b) {
    return trace("inputs: {a: " + a + ", b: " + b + "}\nlayers: [matmul: b]");
  };
  const Graph graph = product("[7, 1, 2, 3]", "[5, 3, 4]");
  EXPECT_THAT(result(graph), ElementsAre(7, 5, 2, 4));
  EXPECT_EQ(macs(graph), 7 * 5 * 2 * 4 * 3);
  EXPECT_THAT(result(product("[3]", "[5, 3, 4]")), ElementsAre(5, 4));
  EXPECT_THAT(result(product("[2, 3]", "[3]")), ElementsAre(2));
  EXPECT_INPUT_ERROR(product("[2, 3]", "[4, 5]"), "t.yaml:2", "layer 'matmul'", "2x3 by 4x5");
  EXPECT_INPUT_ERROR(product("[2, 2, 3]", "[3, 3, 5]"), "both 2 and 3");
}

TEST(Trace, MovementAndLookupsInferTheirShapes) {
  const auto after = [](const std::string& layer) {
    return result(
        trace("inputs: {x: [2, 3, 4], i: {shape: [5], type: int32}}\nlayers: [" + layer + "]"));
  };
  EXPECT_THAT(after("reshape: [-1, dim(0)]"), ElementsAre(12, 2));
  EXPECT_THAT(after("flatten"), ElementsAre(2, 12));
  EXPECT_THAT(after("transpose: [2, 0, 1]"), ElementsAre(4, 2, 3));
  EXPECT_THAT(after("concat: [x, x]"), ElementsAre(2, 9, 4));
  EXPECT_THAT(after("slice: [2, 1, 4]"), ElementsAre(2, 1, 4));
  EXPECT_THAT(after("reduce_max: {axes: -2, keep: true}"), ElementsAre(2, 1, 4));
  EXPECT_THAT(after("gather: {with: i, axis: 1}"), ElementsAre(2, 5, 4));
  EXPECT_THAT(
      after("embedding: {from: i, rows: 9, features: 6}, scatter_add: {with: i, shape: [9, 6]}"),
      ElementsAre(9, 6));
  EXPECT_INPUT_ERROR(after("reshape: [5, -1]"), "24 elements");
  EXPECT_INPUT_ERROR(after("transpose: [0, 0, 1]"), "twice");
  EXPECT_INPUT_ERROR(after("slice: [3, 3, 4]"), "not a part");
  EXPECT_INPUT_ERROR(after("add: i"), "2x3x4 and 5");
}

TEST(Trace, ExpressionsFollowPython) {
  const auto value = [](const std::string& text) {
    return result(trace("vars: {a: 7}\nlayers: [relu: {input: ['" + text + "']}]"))[0];
  };
  EXPECT_EQ(value("1 + 2 * (a - 3) - 4"), 5);
  EXPECT_EQ(value("10 + -a // 2"), 6);
  EXPECT_EQ(value("-a % 4"), 1);
  EXPECT_EQ(value("2 if a < 3 or a >= 8 else max(a, 9)"), 9);
  EXPECT_INPUT_ERROR(value("a / 2"), "t.yaml:2", "write //");
  EXPECT_INPUT_ERROR(value("a // 0"), "zero");
  EXPECT_INPUT_ERROR(value("1.5"), "whole number");
  EXPECT_INPUT_ERROR(value("bach"), "did you mean 'batch'");
  EXPECT_INPUT_ERROR(value("99999999999999999999"), "too large");
  EXPECT_INPUT_ERROR(value(std::string(999, '(')), "nests");
}

TEST(Trace, BlocksRepeatAndNameTheirLayers) {
  const Graph graph = trace(R"(
type: float32
inputs: {x: [batch, 8]}
blocks:
  mlp:
    args: {hidden: ~, out: dim(-1)}
    layers: [dense: hidden, dense: out, add: in]
layers:
  - mlp: {name: m, repeat: 2, hidden: 4 * (index + 1)}
  - block: {name: side, from: m.0/dense, layers: [relu]}
  - tanh: {if: false}
  - concat: {with: m, type: int8}
)");
  EXPECT_THAT(names(graph), ElementsAre("m.0/dense", "m.0/dense_2", "m.0/add", "m.1/dense",
                                        "m.1/dense_2", "m.1/add", "side/relu", "concat"));
  EXPECT_THAT(result(graph), ElementsAre(1, 12));
  EXPECT_EQ(parameter_count(graph), 2 * 8 * 4 + 2 * 8 * 8);
  EXPECT_EQ(graph.operators[5].inputs[1], graph.operators[2].result());
  EXPECT_EQ(graph.tensor(graph.operators[0].inputs[1]).type, DataType::Float32);
  EXPECT_EQ(graph.tensors.back().type, DataType::Int8);
}

TEST(Trace, TheManualsExamplesLoad) {
  const std::string manual = read_text_file(TPUSIM_SOURCE_DIR "/docs/reference/traces.md");
  std::vector<int64_t> counts;
  const std::string fence = "```yaml\n";
  for (size_t at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at)) {
    at += fence.size();
    counts.push_back(macs(trace(manual.substr(at, manual.find("```", at) - at))));
  }
  EXPECT_THAT(counts, ElementsAre(128 * 512 * 256 + 56 * 56 * 64 * 64 * 9, 784 * 256 + 256 * 10,
                                  12LL * (12 * 128 * 768 * 768 + 2 * 128 * 128 * 768)));
}

TEST(Trace, FaultsNameTheLineAndTheFix) {
  EXPECT_INPUT_ERROR(trace("layers:\n- rleu"), "t.yaml:2", "did you mean 'relu'");
  EXPECT_INPUT_ERROR(trace("layers:\n- zzzzzz"), "dense, ", " conv,", " self_attention,");
  EXPECT_INPUT_ERROR(layers("conv: {filter: 3}"), "did you mean 'filters'");
  EXPECT_INPUT_ERROR(layers("conv: {input: [1, 1, 2, 2], filters: 1, kernel: 3}"), "layer 'conv'",
                     "larger than its padded input");
  EXPECT_INPUT_ERROR(layers("conv: {input: [1, 1, 4, 4], filters: 1, kernel: 3, stride: 0}"),
                     "at least 1");
  EXPECT_INPUT_ERROR(layers("relu: {input: [4, 0]}"), "4x0");
  EXPECT_INPUT_ERROR(layers("dense: 4"), "'input'");
  EXPECT_INPUT_ERROR(layers("relu: {name: first, input: [1]}, add: frist"), "did you mean 'first'");
  EXPECT_INPUT_ERROR(layers("relu: {name: a, input: [1]}, relu: {name: a}, add: a"),
                     "more than one");
  EXPECT_INPUT_ERROR(layers(""), "t.yaml:1", "needs a layer");
  EXPECT_INPUT_ERROR(trace("layers: [relu: {input: [4]}]", {.batch = 2}), "--batch");
  EXPECT_INPUT_ERROR(trace("format: 2"), "upgrade");
}

TEST(Trace, ExpansionIsBounded) {
  EXPECT_INPUT_ERROR(trace("blocks: {b: {layers: [b]}}\nlayers: [b]"), "nest");
  EXPECT_INPUT_ERROR(layers("relu: {repeat: 1000000000}"), "repeat");
  EXPECT_INPUT_ERROR(layers("block: {repeat: 9999, layers: [relu: {repeat: 9999, if: 0}]}"),
                     "expands");
}

TEST(ScaleSim, OutputSizesRoundUp) {
  const Graph graph = conv_csv("a, 6, 6, 3, 3, 1, 1, 2,");
  EXPECT_THAT(result(graph), ElementsAre(1, 1, 3, 3));
  EXPECT_EQ(graph.operators[0].windows()[0], (Window{.size = 3, .stride = 2, .pad_after = 1}));
}

TEST(ScaleSim, TheNinthColumnIsAStrideOrTheBatch) {
  EXPECT_THAT(result(conv_csv("a, 9, 9, 3, 3, 1, 1, 1, 2, 99")), ElementsAre(1, 1, 7, 4));
  const Graph batched = conv_csv("a, 9, 9, 3, 3, 1, 1, 1, 2", "Batch Size");
  EXPECT_THAT(result(batched), ElementsAre(2, 1, 7, 7));
  EXPECT_EQ(batched.batch, 2);
}

TEST(ScaleSim, HeadingsAreFollowed) {
  EXPECT_EQ(macs(csv("Layer,B,M,N,K\nqk,6,32,16,8\n")), 6 * 32 * 16 * 8);
  for (const char* text : {"Layer,H,W,C,R,S,K,Stride\nc,10,12,8,3,5,16,1\n",
                           ",Strides,Num Filter,Channels,Filter Width,Filter Height,IFMAP "
                           "Width,IFMAP Height,Name\n,1,16,8,5,3,12,10,c\n",
                           ",name,in_h,in_w,kernel_h,kernel_w,in_channels,out_channels,stride,"
                           "Unnamed: 8\n0,c,10,12,3,5,8,16,1,\n"}) {
    const Graph graph = csv(text);
    EXPECT_THAT(names(graph), ElementsAre("c")) << text;
    EXPECT_THAT(result(graph), ElementsAre(1, 16, 8, 8)) << text;
    EXPECT_EQ(macs(graph), 64 * 15 * 8 * 16) << text;
  }
  EXPECT_THAT(names(csv(",Layer,M,N,K\n0,a,4,4,4\n1,b,4,4,4\n")), ElementsAre("a", "b"));
  EXPECT_THAT(result(csv("K,M,N\n2,3,5\n")), ElementsAre(3, 5));
}

TEST(ScaleSim, ARepeatedHeadingLeavesTheUsualOrder) {
  for (const std::string sizes :
       {"IFMAP Width, IFMAP Width, Filter Height, Filter Width",
        "IFMAP Height, IFMAP Height, Filter Height, Filter Width",
        "IFMAP Height, IFMAP Width, Filter Width, Filter Width", "Height, Width, Height, Width"}) {
    const Graph graph =
        csv("Layer, " + sizes + ", Channels, Num Filter, Strides,\nc,30,20,5,3,2,16,1,\n");
    EXPECT_THAT(result(graph), ElementsAre(1, 16, 26, 18)) << sizes;
    EXPECT_EQ(macs(graph), 26 * 18 * 5 * 3 * 2 * 16) << sizes;
    EXPECT_THAT(graph.warnings, ElementsAre()) << sizes;
  }
  // Neither 'W' stands in the width's usual place, so the order is not known.
  EXPECT_INPUT_ERROR(csv("Layer,R,S,W,W,C,K,Stride\nc,3,3,30,20,2,16,1\n"), "t.csv:1", "'R'");
}

TEST(ScaleSim, AHeadingIsNeverIgnored) {
  const Graph ranked = conv_csv("c,10,10,3,3,1,1,1,5", "Rank");
  EXPECT_THAT(result(ranked), ElementsAre(1, 1, 8, 8));
  EXPECT_THAT(ranked.warnings, ElementsAre(HasSubstr("'Rank'")));
  EXPECT_INPUT_ERROR(csv("Layer,Channels,Rows,Cols,A,B2,D,E\nc,8,10,10,3,3,4,1\n"), "t.csv:1",
                     "'Channels'");
}

TEST(ScaleSim, GroupsAndDilationAreReadAsInPyTorch) {
  // Conv2d(8, 16, 3, groups=4) on 10x10.
  EXPECT_EQ(macs(conv_csv("c,10,10,3,3,8,16,1,4", "Groups")), 8 * 8 * 16 * 3 * 3 * 2);
  EXPECT_INPUT_ERROR(conv_csv("c,10,10,3,3,2,16,1,4", "Groups"), "t.csv:2", "totals");
  EXPECT_THAT(result(conv_csv("c,10,10,3,3,1,1,1,2", "Dilation")), ElementsAre(1, 1, 6, 6));
  EXPECT_THAT(result(conv_csv("c,10,10,3,3,1,1,1,2,3", "dilation_h,dilation_w")),
              ElementsAre(1, 1, 6, 4));
}

TEST(ScaleSim, APaddingThatTheSizesMayIncludeIsRefused) {
  EXPECT_INPUT_ERROR(conv_csv("c,10,10,3,3,1,1,1,0,1", "pad_h,pad_w"), "t.csv:2", "'1'",
                     "remove the column");
  EXPECT_THAT(result(conv_csv("c,10,10,3,3,1,1,1,0", "Padding")), ElementsAre(1, 1, 8, 8));
}

TEST(ScaleSim, DpInANameMeansDepthwise) {
  EXPECT_EQ(macs(conv_csv("a_DP, 6, 6, 3, 3, 4, 1, 1")), 576);
  EXPECT_THAT(result(conv_csv("a_DP, 6, 6, 3, 3, 4, 2, 1")), ElementsAre(1, 8, 4, 4));
}

TEST(ScaleSim, SparsityIsThatOfEachRowsWeights) {
  const Graph graph = csv("Layer, M, N, K, Sparsity\na, 2, 3, 4, 1:4\na, 2, 3, 4, 2:4\n");
  EXPECT_EQ(macs(graph), 48);
  EXPECT_EQ(graph.tensor(graph.operators[0].inputs[1]).packing.sparsity, (Sparsity{1, 4}));
  EXPECT_EQ(graph.tensor(graph.operators[1].inputs[1]).packing.sparsity, (Sparsity{2, 4}));
}

TEST(ScaleSim, ReadsFilesAsPeopleSaveThem) {
  for (const char* text :
       {"\xEF\xBB\xBFLayer,M,N,K,\r\n,,,,\r\nNet,\r\n\r\na/b,\xC2\xA0 2,3,4,#x\r\n",
        "Report;2024\nlayer;m;n;k\n\"a/b\";\"2\";3.0;4\n", "Layer\tM\tN\tK\t\na/b\t2\t3\t4",
        "# remark, 1, 2, 3\na/b, 2, 3, 4 # remark", "Layer M N K\na/b  2  3  4\n",
        "\"Layer\nname\",M,N,K\na/b,2,3,4\nTotal,2,3,4", "K,Layer,N,M\n4,a/b,3,2\n"}) {
    const Graph graph = csv(text);
    EXPECT_THAT(names(graph), ElementsAre("a/b")) << text;
    EXPECT_THAT(result(graph), ElementsAre(2, 3)) << text;
    EXPECT_EQ(macs(graph), 24) << text;
  }
}

TEST(ScaleSim, WholeNumbersMayHaveAnExponent) {
  EXPECT_EQ(macs(csv("L,M,N,K\na,1.024E+03,1E+00,1")), 1024);
}

TEST(ScaleSim, MalformedRowsAreRefusedByLine) {
  EXPECT_INPUT_ERROR(conv_csv("a, 6, B, 3, 3, 1, 1, 1"), "t.csv:2", "width", "'B'");
  EXPECT_INPUT_ERROR(conv_csv("a, 6, 6, 3"), "t.csv:2", "no filter width");
  EXPECT_INPUT_ERROR(conv_csv("a, 2, 6, 3, 3, 1, 1, 2"), "t.csv:2", "larger");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\na,1,2,3\nb,1,2,3\nc;1;2;3"), "t.csv:4");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\na,#REF!,2,3\nb,1,2,3"), "t.csv:2", "#REF!");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\na,B,H,D\nb,1,2,3"), "t.csv:2", "'B'");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\n\"a,1,2,3\nb,1,2,3"), "t.csv", "line 2");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\na,1.0245E+03,2,3"), "t.csv:2");
  EXPECT_INPUT_ERROR(csv("L,M,N,K\n"), "no layers");
}

TEST(ScaleSim, RealTopologiesHaveTheExpectedMacs) {
  const std::string expected = shared_data("scalesim/expected.csv");
  if (expected.empty()) {
    GTEST_SKIP() << "the reference topologies are absent";
  }
  const std::string text = read_text_file(expected);
  const auto lines = split(trim(text), '\n');
  ASSERT_GT(lines.size(), 1);
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const auto cells = split(line, ',');
    const std::string path = shared_data("scalesim/" + std::string(cells[0]));
    if (cells[1] == "refused") {
      EXPECT_INPUT_ERROR(load_workload(path), cells[0]);
    } else {
      EXPECT_EQ(std::to_string(macs(load_workload(path))), cells[1]) << path;
    }
  }
}

}  // namespace
}  // namespace tpusim
