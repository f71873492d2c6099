// Ordinary differences between texts do not change the program.
#include <gmock/gmock.h>

#include "tests/sim/workload/xla/programs.h"
#include "tests/sim/workload/xla/reading.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

TEST(XlaText, ALineMayBreakAnywhereOrNowhere) {
  for (const char* text : {kStableHloStep, kHloStep, kStableHloWindows, kOptimizedHlo}) {
    const Cycles cycles = run_program_text(text).total.cycles;
    for (const auto& [from, to] : {std::pair{' ', '\n'}, {'\n', ' '}}) {
      std::string changed = text;
      std::ranges::replace(changed, from, to);
      EXPECT_EQ(run_program_text(changed).total.cycles, cycles) << changed;
    }
  }
}

TEST(XlaText, LinesBeforeTheProgramAreSkipped) {
  for (const char* text : {kStableHloStep, kHloStep}) {
    EXPECT_EQ(
        macs(read_program(std::string("$ python step.py\n# a module that \"trains\n") + text)),
        2 * 24 * 256 * 256);
  }
  EXPECT_EQ(macs(read_program(
                "!row = tensor<2x8xf32>\n#map = affine_map<(d0) -> (d0)>\nsdy.mesh @mesh = "
                "<[\"x\"=1]>\n" +
                main_of("%x: !row, %w: tensor<8x8xf32>", "%y = stablehlo.dot %x, %w : !row"))),
            2 * 8 * 8);
}

TEST(XlaText, AttributesThatDoNotMatterAreIgnored) {
  EXPECT_EQ(macs(read_program(main_of("%x: tensor<3x5xf32>, %w: tensor<7x5xf32>", R"(
      %t = stablehlo.transpose %w, dims = [1, 0] {result_layout = dense<[0, 1]> : tensor<2xindex>,
          xla_shape = "f32[5,7]{0,1}", notes = {dims = [9]}, my.type = tensor<2xcomplex<f32>>} : tensor<5x7xf32>
      %y = stablehlo.dot %x, %t : tensor<3x7xf32>)"))),
            3 * 5 * 7);
}

TEST(XlaText, TheGenericFormDonatesToo) {
  const Graph graph = read_program(
      R"("func.func"() <{arg_attrs = [{tf.aliasing_output = 0 : i32}], sym_name = "main"}> ({
      ^bb0(%x: tensor<8x128xf32>):
        %y = "stablehlo.tanh"(%x) : (tensor<8x128xf32>) -> tensor<8x128xf32>
        "func.return"(%y) : (tensor<8x128xf32>) -> ()
      }) : () -> ())");
  EXPECT_GE(graph.tensor(graph.operators[0].result()).replaces, 0);
}

TEST(XlaText, TwoProgramsAreRefused) {
  for (const std::string text : {kStableHloStep, kHloStep, kStableHloWindows}) {
    EXPECT_INPUT_ERROR(read_program(text + "\n// -----\n" + text), "p.txt:", "two programs");
  }
}

TEST(XlaText, AnArrayThatIsPrefetchedInSlicesIsReadOnce) {
  const Graph graph = read_program(R"(HloModule m, is_scheduled=true
      ENTRY e {
        x = bf16[8,256]{1,0:T(8,128)(2,1)} parameter(0)
        w = bf16[256,128]{1,0:T(8,128)(2,1)} parameter(1)
        s = ((bf16[256,128]), bf16[128,128], s32[]) slice-start(w), slice={[0:128], [0:128]}
        t = ((bf16[256,128]), bf16[128,128], s32[]) slice-start(w), slice={[128:256], [0:128]}
        a = bf16[128,128]{1,0:T(8,128)(2,1)S(1)} slice-done(s)
        b = bf16[128,128]{1,0:T(8,128)(2,1)S(1)} slice-done(t)
        c = bf16[256,128]{1,0:T(8,128)(2,1)S(1)} custom-call(a, b), custom_call_target="ConcatBitcast"
        y = bf16[8,128]{1,0:T(8,128)(2,1)} convolution(x, c), dim_labels=bf_io->bf
      })");
  EXPECT_EQ(graph.operators.size(), 1);
  EXPECT_EQ(macs(graph), 8 * 256 * 128);
}

TEST(XlaText, ACrossProgramPrefetchIsTheCopyThatTheChipKeyMakes) {
  const auto cycles = [](const std::string& attribute, const std::string& flags) {
    const TempDir folder;
    folder.write("p.hlo", R"(HloModule m
      ENTRY main {
        x = bf16[2048,2048] parameter(0)
        w = bf16[2048,2048] parameter(1)
        s = (bf16[2048,2048], bf16[2048,2048], u32[]) copy-start(w))" +
                              attribute + R"(
        c = bf16[2048,2048] copy-done(s)
        ROOT y = bf16[2048,2048] convolution(x, c), dim_labels=bf_io->bf
      })");
    return result_of("tpusim run p.hlo -c tpu-v6e" + flags,
                     {.folder = folder.path()})["total"]["cycles"];
  };
  const nlohmann::json marked = cycles(", cross_program_prefetch_index=0", "");
  EXPECT_EQ(marked, cycles("", " --set compiler.program_prefetch=true"));
  EXPECT_GT(marked, cycles("", ""));
}

}  // namespace
}  // namespace tpusim
