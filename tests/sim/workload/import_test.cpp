#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "sim/graph/builder.h"
#include "sim/support/bundled.h"
#include "sim/support/files.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/workload.h"
#include "tests/support/input_error.h"
#include "tests/support/parse_trace.h"
#include "tests/support/shared_data.h"

namespace tpusim {
namespace {

constexpr std::string_view kTiny = R"(batch: 2
tensors:
  - {name: x, shape: [2, 3, 9, 9], kind: input}
  - {name: w, shape: [8, 3, 3, 3], kind: parameter}
  - {name: c, shape: [2, 8, 4, 4]}
  - {name: r, shape: [2, 8, 4]}
  - {name: m, shape: [2, 8, 8]}
  - {name: t, shape: [8, 2, 8]}
operators:
  - {op: conv, in: [x, w], out: c, window: [3, 3], stride: [2, 2]}
  - {op: reduce_sum, in: [c], out: r, axes: [3]}
  - {op: matmul, in: [r, r], out: m, equation: 'bmk,bnk->bmn'}
  - {op: transpose, in: [m], out: t, axes: [1, 0, 2]}
)";

Graph parse(std::string_view text, const WorkloadOptions& options = {}) {
  return parse_trace(normalize_text(text, "t.yaml"), "t.yaml", options);
}

Graph edited(std::string_view from, std::string_view to) {
  std::string text(kTiny);
  return parse(text.replace(text.find(from), from.size(), to));
}

void expect_round_trip(const Graph& graph) {
  const auto header = [](const Graph& g) {
    return std::tuple(g.name, g.batch, g.tokens, g.warnings, g.tensors.size(), g.operators.size());
  };
  const auto same_tensor = [](const Tensor& a, const Tensor& b) {
    return std::tie(a.name, a.shape, a.type, a.kind, a.is_output) ==
           std::tie(b.name, b.shape, b.type, b.kind, b.is_output);
  };
  const Graph copy = parse(explicit_trace::format(graph));
  EXPECT_EQ(header(copy), header(graph));
  EXPECT_TRUE(std::ranges::equal(copy.tensors, graph.tensors, same_tensor)) << graph.name;
  EXPECT_TRUE(copy.operators == graph.operators) << graph.name;
}

TEST(Import, KeepsEveryBundledTrace) {
  for (const std::string_view name : bundled_names("traces")) {
    expect_round_trip(load_workload(std::string(name), {.batch = 3}));
  }
}

TEST(Import, KeepsRealFiles) {
  if (shared_data("onnx").empty() || shared_data("scalesim").empty()) {
    GTEST_SKIP() << "the sample files are absent";
  }
  int count = 0;
  for (const char* folder : {"onnx", "scalesim/files"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(shared_data(folder))) {
      Graph graph;
      try {
        graph = load_workload(file.path());
      } catch (const InputError&) {
        continue;  // The folders also hold notes and malformed files
      }
      SCOPED_TRACE(file.path());
      EXPECT_NO_THROW(expect_round_trip(graph));
      ++count;
    }
  }
  EXPECT_GE(count, 8);
}

TEST(Import, KeepsAnyName) {
  GraphBuilder builder("a: 'b' # c");
  TensorId x = builder.input("x", {});
  for (const char* name :
       {"x", "x", "x (2)", "X", "", "~", "null", " a ", "a\nb\r\t", "\"q\" 'r'", "a: b, #c",
        "[{*&!", "\\x41\\", "\xff\xc2", "\xc2\xa0\xef\xbb\xbf", "层"}) {
    x = builder.elementwise(name, Opcode::Relu, {x});
    builder.warn(name);
  }
  Graph graph = builder.finish();
  graph.tokens = 7;
  graph.tensors[2].is_output = true;
  graph.tensors[3].type = DataType::Int8;
  graph.operators[0].name = std::string("a\0b", 3);
  expect_round_trip(graph);
}

TEST(Import, KeepsEveryFormOfConvolution) {
  GraphBuilder builder;
  const TensorId x = builder.input("x", {2, 4, 9});
  const TensorId w = builder.parameter("w", {6, 2, 3});
  const Window window{.size = 3, .stride = 2, .dilation = 2, .pad_before = 1, .pad_after = -1};
  const TensorId y = builder.convolution("y", x, w, {window}, 2);
  builder.convolution("dx", y, w, {{.size = 3, .input_dilation = 2}}, 2,
                      ConvolutionForm::Transposed);
  builder.add(
      {"dw", Opcode::Conv, ConvolutionAttrs{ConvolutionForm::FilterGradient, {window}, 2}, {x, y}},
      {6, 2, 3});
  expect_round_trip(builder.finish());
}

TEST(ExplicitTrace, GivesTheWorkThatItsLinesSay) {
  const Graph graph = parse(kTiny);
  EXPECT_EQ(useful_macs(graph, graph.operators[0]), 2 * 8 * 4 * 4 * 27);
  EXPECT_EQ(useful_macs(graph, graph.operators[2]), 2 * 8 * 8 * 4);
}

TEST(ExplicitTrace, RefusesEditsThatBreakTheGraph) {
  EXPECT_INPUT_ERROR(edited("[2, 8, 4, 4]", "[2, 8, 5, 4]"), "t.yaml:10", "gives 2x8x4x4");
  EXPECT_INPUT_ERROR(edited("[2, 3, 9, 9]", "[2, 0, 9, 9]"), "t.yaml:3", "at least 1");
  EXPECT_INPUT_ERROR(edited("[x, w]", "[x]"), "takes 2 input(s)");
  EXPECT_INPUT_ERROR(edited("[x, w]", "[]"), "needs an input");
  EXPECT_INPUT_ERROR(edited("[x, w]", "[x, v]"), "no tensor 'v'");
  EXPECT_INPUT_ERROR(edited("[x, w]", "[x, t]"), "read before it is written");
  EXPECT_INPUT_ERROR(edited("out: r", "out: c"), "t.yaml:11", "has a value already");
  EXPECT_INPUT_ERROR(edited("name: w", "name: x"), "t.yaml:4", "'id'");
  EXPECT_INPUT_ERROR(edited("operators:", "  - {name: z, shape: []}\noperators:"), "no operator");
  EXPECT_INPUT_ERROR(edited("stride: [2, 2]", "stride: [2, 0]"), "at least 1");
  EXPECT_INPUT_ERROR(edited("stride: [2, 2]", "stride: [2]"), "2 value(s)");
  EXPECT_INPUT_ERROR(edited("stride: [2, 2]", "groups: 2"), "in 2 groups");
  EXPECT_INPUT_ERROR(edited("axes: [3]", "axes: [4]"), "no axis 4");
  EXPECT_INPUT_ERROR(edited("axes: [3]", "window: [3]"), "unknown key 'window'");
  EXPECT_INPUT_ERROR(edited("reduce_sum", "reduce_sun"), "did you mean 'reduce_sum'");
  EXPECT_INPUT_ERROR(edited("bmk,bnk", "bmk,nk"), "one letter a dimension");
  EXPECT_INPUT_ERROR(edited("[1, 0, 2]", "[1, 1, 2]"), "twice");
}

TEST(ExplicitTrace, TakesOnlyTheOptionsThatMadeIt) {
  const std::string text = explicit_trace::format(parse(kTiny), {.seq = 16});
  EXPECT_EQ(parse(text, {.batch = 2, .seq = 16}).batch, 2);
  EXPECT_INPUT_ERROR(parse(text, {.batch = 4}), "fixed shapes", "import WORKLOAD --batch 4");
  EXPECT_INPUT_ERROR(parse(text, {.seq = 32}), "import WORKLOAD --seq 32");
}

}  // namespace
}  // namespace tpusim
