// Flash attention skips the scores that a mask hides, so a mask must be causal only where it is.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "sim/graph/recognition/attention_sites.h"
#include "tests/sim/workload/xla/reading.h"
#include "tests/support/onnx_writer.h"

namespace tpusim {
namespace {

/// The window of attention's mask, 0 for a causal mask without one, or -1 for any other mask.
int64_t window_in(const Graph& graph) {
  const std::vector<AttentionSite> sites = find_attention(graph);
  const std::optional<CausalMask> mask = sites.at(0).attrs.mask;
  return mask ? mask->window : -1;
}

/// `lines` compute `keep` from `row`, `column`, `sixteen` and the input `given`.
int64_t hlo_window(const std::string& lines) {
  return window_in(read_program(fmt::format(R"(HloModule m
max {{ a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] maximum(a, b) }}
sum {{ a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b) }}
ENTRY main {{
  x = f32[64,8] parameter(0)
  given = pred[64,64] parameter(1)
  row = s32[64,64] iota(), iota_dimension=0
  column = s32[64,64] iota(), iota_dimension=1
  number = s32[] constant(16)
  sixteen = s32[64,64] broadcast(number), dimensions={{}}
  {}
  low = f32[] constant(-inf)
  lows = f32[64,64] broadcast(low), dimensions={{}}
  all = f32[64,64] dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}
  s = f32[64,64] select(keep, all, lows)
  top = f32[64] reduce(s, low), dimensions={{1}}, to_apply=max
  tops = f32[64,64] broadcast(top), dimensions={{0}}
  less = f32[64,64] subtract(s, tops)
  e = f32[64,64] exponential(less)
  zero = f32[] constant(0)
  total = f32[64] reduce(e, zero), dimensions={{1}}, to_apply=sum
  totals = f32[64,64] broadcast(total), dimensions={{0}}
  p = f32[64,64] divide(e, totals)
  ROOT y = f32[64,8] dot(p, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
}})",
                                            lines),
                                {.inputs = {"x", "given"}}));
}

TEST(Masks, AnXlaComparisonIsCausalOnlyIfItOrdersThePositionsAtTheDiagonal) {
  EXPECT_EQ(hlo_window("keep = pred[64,64] compare(row, column), direction=GE"), 0);
  EXPECT_EQ(hlo_window("keep = pred[64,64] compare(column, row), direction=LE"), 0);
  EXPECT_EQ(hlo_window("keep = pred[64,64] compare(row, column), direction=NE"), -1);
  EXPECT_EQ(hlo_window("keep = pred[64,64] compare(row, column), direction=EQ"), -1);
  EXPECT_EQ(hlo_window("ahead = s32[64,64] add(row, sixteen)\n"
                       "keep = pred[64,64] compare(ahead, column), direction=GE"),
            -1);
}

TEST(Masks, ACausalMaskMayBeNarrowedButNotWidened) {
  const std::string causal = "past = pred[64,64] compare(row, column), direction=GE\n";
  EXPECT_EQ(hlo_window(causal + "keep = pred[64,64] and(past, given)"), 0);
  EXPECT_EQ(hlo_window(causal + "keep = pred[64,64] or(past, given)"), -1);
  EXPECT_EQ(hlo_window(causal + "age = s32[64,64] subtract(row, column)\n"
                                "near = pred[64,64] compare(age, sixteen), direction=LT\n"
                                "keep = pred[64,64] and(past, near)"),
            16);
}

// The 2,048 positions are more than the reader keeps the values of.
TEST(Masks, OnnxFollowsLongRangesAndTriangles) {
  const auto window = [](const std::function<void(ModelWriter&)>& write_keep) {
    ModelWriter model = with_input("1,2048,8");
    model.list("zero", {0}).list("one", {1}).list("end", {2048}).list("many", {100});
    model.list("square", {2048, 2048}).weight("low", {});
    model.node("Range", "zero,end,one", "column").node("Unsqueeze", "column,one", "row");
    write_keep(model);
    return window_in(model.node("Transpose", "x", "keys", ints("perm", {0, 2, 1}))
                         .node("MatMul", "x,keys", "all")
                         .node("Where", "keep,all,low", "s")
                         .node("Softmax", "s", "p")
                         .node("MatMul", "p,x")
                         .read());
  };
  EXPECT_EQ(window([](ModelWriter& m) { m.node("LessOrEqual", "column,row", "keep"); }), 0);
  EXPECT_EQ(window([](ModelWriter& m) { m.node("Equal", "column,row", "keep"); }), -1);
  const auto joined = [&](const std::string& logic) {
    return window([&](ModelWriter& m) {
      m.node("LessOrEqual", "column,row", "past").node("Sub", "row,many", "oldest");
      m.node("Greater", "column,oldest", "near").node(logic, "past,near", "keep");
    });
  };
  EXPECT_EQ(joined("And"), 100);
  EXPECT_EQ(joined("Or"), -1);
  const auto triangle = [&](const std::string& inputs) {
    return window([&](ModelWriter& m) {
      m.node("Expand", "one,square", "ones").node("Trilu", inputs, "keep", number("upper", 0));
    });
  };
  EXPECT_EQ(triangle("ones"), 0);
  EXPECT_EQ(triangle("ones,many"), -1);
}

}  // namespace
}  // namespace tpusim
