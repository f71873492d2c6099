// What --timing counts, and the compiler's rules that measured times rest on.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/cases.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

using testing::HasSubstr;

Cost timed(Timing timing, const Keys& keys) {
  return simulate(matmul_graph(2048, 2048, 2048), load_chip("tpu-v5e", keys),
                  {.compile = {.timing = timing}})
      .total;
}

TEST(Timing, KernelsLeaveOutTheLaunchAndNothingElse) {
  // A microsecond is 1,500 cycles.
  const Keys keys{"launch=1us", "hbm.model=ideal"};
  const Cost loop = timed(Timing::Loop, keys);
  const Cost kernel = timed(Timing::Kernel, keys);
  EXPECT_EQ(loop.breakdown[Cause::Launch], Cycles(1500));
  EXPECT_EQ(kernel.breakdown[Cause::Launch], Cycles(0));
  EXPECT_EQ(loop.cycles - kernel.cycles, Cycles(1500));
}

TEST(Timing, ALoneProgramCopiesItsFirstWeightsBeforeItComputes) {
  const Cost lone = timed(Timing::Lone, {});
  const double copy = 2048.0 * 2048 * 2 / 819e9;
  const double arrays = 2048.0 * 2048 * 2048 / (4 * 128 * 128) / 1.5e9;
  EXPECT_GT(lone.seconds, copy + arrays);
  EXPECT_GT(lone.seconds, timed(Timing::Loop, {}).seconds);
}

TEST(Timing, ARetiredRuleIsReadAndWarnedOfIfItWasOn) {
  EXPECT_THAT(load_chip("tpu-v3", {"compiler.narrow_input=3"}).warnings,
              testing::ElementsAre(HasSubstr("no longer has that rule")));
  EXPECT_THAT(load_chip("tpu-v3", {"compiler.layer_norm_relayout=false"}).warnings,
              testing::IsEmpty());
}

TEST(Timing, ADenseNetworkFreesEachGradientButATransformerHoldsThemAll) {
  const auto gradients = [](std::string_view layer) {
    const Graph graph = parse_trace(
        fmt::format(
            "{{inputs: {{x: [1, 8, 1024]}}, layers: [{}, dense: {{features: 1024, repeat: 16}}]}}",
            layer),
        "t.yaml", {});
    const MemoryResult memory = plan_only(
        graph, load_chip("tpu-v3"),
        {.compile = {.precision = Precision::Float32, .train = true, .optimizer = Optimizer::Sgd}});
    return memory.peak_bytes.real() / memory.by_category[MemoryCategory::Weights].real() - 1;
  };
  EXPECT_LT(gradients("dense: 1024"), 0.25);
  EXPECT_GT(gradients("self_attention: {heads: 8}"), 0.99);
}

TEST(Timing, WeightsArriveWhileASmallCollectiveWaits) {
  const auto seconds = [](const char* latency) {
    const Graph graph = load_workload(
        "llama3-70b", {.seq = 128, .phase = DecoderPhase::Decode, .dims = {{"depth", 4}}});
    return simulate(graph, load_chip("v5e-16", {latency}),
                    {.compile = {.mesh = parse_mesh("tp=16", "mesh", 16)}})
        .total.seconds;
  };
  // Each of eight all-reduces on a 4x4 slice makes at least six hops there and six back.
  EXPECT_LT(seconds("link.latency=1us") - seconds("link.latency=0us"), 0.5 * 8 * 12e-6);
}

}  // namespace
}  // namespace tpusim
