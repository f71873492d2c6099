// A program that is written as text and read again.
#include <gmock/gmock.h>

#include "sim/driver/replay.h"
#include "sim/workload/workload.h"
#include "tests/sim/program/examples.h"
#include "tests/support/input_error.h"
#include "tests/support/seeded_runs.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

void expect_same_cost(const Cost& a, const Cost& b) {
  EXPECT_EQ(a.cycles, b.cycles);
  EXPECT_EQ(a.breakdown, b.breakdown);
  EXPECT_EQ(a.macs, b.macs);
  EXPECT_EQ(a.hbm_read_bytes, b.hbm_read_bytes);
  EXPECT_EQ(a.vmem_peak_bytes, b.vmem_peak_bytes);
  EXPECT_EQ(a.mxu_utilization, b.mxu_utilization);
  EXPECT_EQ(a.energy_joules, b.energy_joules);
}

TEST(Replay, SeededProgramsGiveTheSameResultFromTheirText) {
  int fast_forwarded = 0;
  for (uint64_t seed = 1000; seed < 1016; ++seed) {
    SCOPED_TRACE(seed);
    const SeededRun run = draw_run(seed);
    const ChipConfig chip = load_chip(run.chip, run.keys);
    Result direct;
    try {
      direct = simulate(run.graph, chip, {.compile = run.options});
    } catch (const InputError&) {
      continue;  // The seed's VMEM is too small for its workload.
    }
    const ir::ProgramFile file =
        ir::parse_program(compile_to_text(run.graph, chip, {.compile = run.options}).text, "p");
    const Result replayed = replay(file, {.workload = "p"});
    EXPECT_EQ(replayed.chip, direct.chip);
    EXPECT_EQ(replayed.examples_per_second, direct.examples_per_second);
    EXPECT_EQ(replayed.memory.peak_bytes, direct.memory.peak_bytes);
    ASSERT_EQ(replayed.layers.size(), direct.layers.size());
    for (size_t at = 0; at < direct.layers.size() && !HasFailure(); ++at) {
      EXPECT_EQ(replayed.layers[at].name, direct.layers[at].name);
      expect_same_cost(replayed.layers[at].cost, direct.layers[at].cost);
    }
    fast_forwarded += direct.fast_forwarded ? 1 : 0;
  }
  EXPECT_GE(fast_forwarded, 2);
}

TEST(Replay, TheTextFollowsTheNestingOfLoopsAndNotTheirTripCounts) {
  const ChipConfig chip = load_chip("tpu-v3", {"vmem.capacity=512KiB"});
  const auto lines = [&](int64_t side) {
    return std::ranges::count(compile_to_text(matmul_graph(side, side, side), chip, {}).text, '\n');
  };
  EXPECT_NEAR(lines(65536), lines(2048), 20);  // 32,768 times the steps.
}

TEST(Replay, ANameOfAnyBytesSurvives) {
  Graph graph = matmul_graph(8, 8, 8);
  graph.name = graph.operators[0].name = "a \"b\" # \\\n\xff\xc2\xa0x";
  const std::string text = compile_to_text(graph, load_chip("tpu-v3"), {}).text;
  const Result result = replay(load_program(TempDir().write("p.program", text), {}), {});
  EXPECT_EQ(result.workload_name, graph.name);
  EXPECT_EQ(result.layers[0].name, graph.name);
}

TEST(Replay, TakesOtherRatesAndNoOtherSizes) {
  const TempDir folder;
  const std::string path = folder.write("p.program", kDoubleBuffered);
  const auto run = [&](const Keys& keys) { return replay(load_program(path, keys), {}).total; };
  EXPECT_GT(run({}).breakdown[Cause::Memory], Cycles(0));
  EXPECT_EQ(run({"hbm.model=ideal"}).breakdown[Cause::Memory], Cycles(0));
  EXPECT_GT(run({"hbm.bandwidth=10GB/s"}).seconds, 65536 / 10e9);
  EXPECT_INPUT_ERROR(run({"mxu.rows=64"}), "mxu.rows=128", "compile");
  EXPECT_INPUT_ERROR(run({"vmem.capacity=1GiB"}), "vmem.capacity");
  EXPECT_INPUT_ERROR(run({"compiler.fusion=false"}), "compiler.fusion");
  EXPECT_INPUT_ERROR(replay(load_program(path, {}), {.shapes = {.batch = 2}}), "--batch");
}

TEST(Replay, UsefulMacsFollowAnEditedTripCount) {
  const std::string half =
      edited(kDoubleBuffered, "launch first", "launch first macs=2 MiB of=4 MiB");
  EXPECT_EQ(replay(ir::parse_program(half, "p"), {}).total.macs, 16 * 16 * 128 * 128 / 2);
  EXPECT_EQ(replay(ir::parse_program(edited(half, "to=16", "to=48"), "p"), {}).total.macs,
            48 * 16 * 128 * 128 / 2);
}

TEST(Replay, AnEditedProgramClaimsNoMoreMacsThanItMultiplies) {
  const std::string text = edited(kDoubleBuffered, "launch first", "launch first macs=1 GiB");
  EXPECT_EQ(replay(ir::parse_program(text, "p"), {}).total.macs, 16 * 16 * 128 * 128);
}

}  // namespace
}  // namespace tpusim
