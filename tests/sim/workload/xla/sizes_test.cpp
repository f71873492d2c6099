// Symbolic sizes, as jax.export writes them.
#include <gmock/gmock.h>

#include "tests/sim/workload/xla/reading.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

constexpr const char* kTwoInputs =
    "%a: tensor<?x16xf32>, %b: tensor<?x16xf32>, %w: tensor<16x4xf32>";
constexpr const char* kJoinedProduct = R"(
    %c = stablehlo.concatenate %a, %b, dim = 0 : tensor<?x16xf32>
    %y = stablehlo.dot %c, %w : tensor<?x4xf32>)";

std::string specified(const std::string& shapes) {
  return "%ok = stablehlo.constant dense<true> : tensor<i1>\nstablehlo.custom_call "
         "@shape_assertion(%ok) "
         "{error_message = \"Using the following polymorphic shapes specifications: " +
         shapes + ". Obtained\"} : () -> ()\n";
}

TEST(XlaSizes, EverySymbolicInputTakesTheBatch) {
  const Graph graph = read_program(main_of(kTwoInputs, kJoinedProduct), {.batch = 5});
  EXPECT_EQ(macs(graph), (5 + 5) * 16 * 4);
  EXPECT_EQ(graph.batch, 5);
  EXPECT_EQ(read_program(main_of(kTwoInputs, kJoinedProduct)).batch, 1);
}

TEST(XlaSizes, NamedSymbolsTakeTheirOwnValues) {
  const auto text = [](const std::string& second) {
    return main_of(
        kTwoInputs,
        specified("args[0].shape = (b, 16),args[1].shape = (" + second + ", 16)") + kJoinedProduct);
  };
  EXPECT_EQ(macs(read_program(text("2*b + 1"), {.batch = 5})), (5 + 11) * 16 * 4);
  EXPECT_EQ(macs(read_program(text("t"), {.batch = 5, .dims = {{"t", 7}}})), (5 + 7) * 16 * 4);
  EXPECT_EQ(macs(read_program(text("t"), {.batch = 5, .seq = 7})), (5 + 7) * 16 * 4);
  EXPECT_INPUT_ERROR(read_program(text("t"), {.batch = 5}), "--dim t=N");
  EXPECT_INPUT_ERROR(read_program(text("b"), {.seq = 7}), "--seq cannot change");
  EXPECT_INPUT_ERROR(read_program(with(text("b"), "true", "false")), "do not fit the program");
}

TEST(XlaSizes, ShapesThatTheProgramComputesAreEvaluated) {
  const std::string text =
      main_of("%x: tensor<?x6x6x3xf32>, %k: tensor<3x3x3x8xf32>, %w: tensor<8x10xf32>", R"(
      %h = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} : tensor<?x4x4x8xf32>
      %b = stablehlo.get_dimension_size %x, dim = 0 : tensor<i32>
      %rows = call @flatten(%b, %h) : tensor<?x8xf32>
      %y = stablehlo.dot %rows, %w : tensor<?x10xf32>)") +
      R"(
      func.func private @flatten(%b: tensor<i32>, %h: tensor<?x4x4x8xf32>) {
        %pixels = stablehlo.constant dense<16> : tensor<i32>
        %n = stablehlo.multiply %b, %pixels : tensor<i32>
        %first = stablehlo.reshape %n : tensor<1xi32>
        %last = stablehlo.constant dense<8> : tensor<1xi32>
        %shape = stablehlo.concatenate %first, %last, dim = 0 : tensor<2xi32>
        %y = stablehlo.dynamic_reshape %h, %shape : tensor<?x8xf32>
        return %y
      })";
  for (const int64_t batch : {1, 7}) {
    const Graph graph = read_program(text, {.batch = batch});
    EXPECT_EQ(macs(graph), batch * 16 * 8 * (27 + 10));
    EXPECT_EQ(count_of(graph, Opcode::Concat), 0);
  }
}

TEST(XlaSizes, AShapeThatDependsOnTheDataIsRefused) {
  EXPECT_INPUT_ERROR(
      read_program(
          main_of("%n: tensor<1xi32>", "%y = stablehlo.dynamic_iota %n, dim = 0 : tensor<?xi32>")),
      "p.txt:2:", "depends on the data");
}

}  // namespace
}  // namespace tpusim
