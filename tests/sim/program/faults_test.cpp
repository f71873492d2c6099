// A bad program gets its line and its fault.
#include <gtest/gtest.h>

#include "sim/driver/replay.h"
#include "tests/sim/program/examples.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

ir::ProgramFile spoiled(std::string_view old, std::string_view with,
                        const std::string& text = kDoubleBuffered) {
  return ir::parse_program(edited(text, old, with), "p");
}

std::string with_second_launch(std::string_view keys) {
  return fmt::format("{}launch second {}\n  core sum a=a c=c\nend\n", kDoubleBuffered, keys);
}

TEST(Verifier, AcceptsTheExamples) {
  EXPECT_EQ(ir::parse_program(kDoubleBuffered, "p").program.kernels.size(), 1);
  EXPECT_EQ(ir::parse_program(kAllReduce, "p").program.layers.size(), 1);
}

TEST(Verifier, FindsBuffersThatOverlap) {
  EXPECT_INPUT_ERROR(spoiled("sums bytes=4 KiB", "sums bytes=4 KiB at=8191"), "p:9",
                     "overlaps 'tile'", "8192");
  EXPECT_INPUT_ERROR(spoiled("tile[k] bytes=4096", "tile[k] bytes=4097"), "p:13", "8194 bytes");
  EXPECT_INPUT_ERROR(spoiled("launch first", "launch first scratch=0..12287"), "p:20", "'sums'");
  EXPECT_INPUT_ERROR(spoiled("sums bytes=4 KiB", "sums bytes=16 MiB"), "p:19", "16777216 bytes");
  EXPECT_INPUT_ERROR(spoiled("  core", "keep c vmem=12000..16096 until=first\ncore"), "p:19",
                     "from 12000 to 12288", "line 20");
}

TEST(Verifier, FindsCopiesThatAreLargerThanTheirPlaceOnTheChip) {
  EXPECT_INPUT_ERROR(spoiled("to=c bytes=4096", "to=c bytes=4097"), "p:17", "'sums' has 4096");
  EXPECT_INPUT_ERROR(spoiled("acquire free", "acquire free\nprefetch from=a bytes=8"), "p:21",
                     "128 bytes", "'keep'");
}

TEST(Verifier, RefusesLongLoopsThatIssueNothing) {
  EXPECT_INPUT_ERROR(spoiled("  store", "repeat z to=1 GiB\nend\nstore"), "p:11", "narrow");
}

TEST(Verifier, LetsLaunchesShareAddressesOnlyIfOneWaitsForTheOther) {
  EXPECT_NO_THROW(ir::parse_program(with_second_launch(""), "p"));
  EXPECT_NO_THROW(ir::parse_program(with_second_launch("after=none scratch=12288..24576"), "p"));
  EXPECT_INPUT_ERROR(ir::parse_program(with_second_launch("after=none scratch=12287..24576"), "p"),
                     "p:22", "from 12287 to 12288", "line 19");
}

TEST(Verifier, FindsASlotThatIsOverwrittenWhileInUse) {
  EXPECT_INPUT_ERROR(spoiled("tokens=2", "tokens=3"), "p:13", "overwrites tile[0]", "line 14");
  EXPECT_INPUT_ERROR(spoiled(" after=free", ""), "p:13", "overwrites tile[0]", "after=matrix");
  EXPECT_INPUT_ERROR(spoiled("free after=matrix", "free after=load"), "p:13", "line 14");
}

TEST(Verifier, FindsReadsOfWhatNobodyWrote) {
  EXPECT_INPUT_ERROR(spoiled("reads=tile[k]", "reads=tile[k + 1]"), "p:14", "tile[1]",
                     "nothing has written");
  EXPECT_INPUT_ERROR(spoiled(" after=load", ""), "p:14", "reads tile[0] while line 13");
  EXPECT_INPUT_ERROR(spoiled("4096 after=matrix", "4096"), "p:17", "reads sums[0] while line 14");
  EXPECT_INPUT_ERROR(spoiled(" given", ""), "p:20", "no earlier launch", "'given'");
}

TEST(Verifier, CountsWhatAWaitImplies) {
  // The store waits for the vector unit, which waited for the arrays.
  EXPECT_NO_THROW(
      spoiled("  store from=sums to=c bytes=4096 after=matrix",
              "vector alu=1 after=matrix\nstore from=sums to=c bytes=4096 after=finish"));
}

TEST(Verifier, FindsWaitsThatNeverEnd) {
  EXPECT_INPUT_ERROR(spoiled("tokens=2", "tokens=0"), "p:12", "never ends", "'free'");
  EXPECT_INPUT_ERROR(spoiled("release", "if k < 13: release"), "p:12", "never ends");
  EXPECT_INPUT_ERROR(spoiled("launch first", "launch first after=first"), "p:19", "never ends");
  EXPECT_INPUT_ERROR(spoiled("start c", "", kAllReduce), "p:20", "never ends");
  EXPECT_INPUT_ERROR(spoiled("await c", "", kAllReduce), "p:4", "never awaited");
  EXPECT_INPUT_ERROR(spoiled("start c", "repeat i to=2\nstart c\nend", kAllReduce), "twice");
}

TEST(Verifier, AWaitBeyondItsReachIsRefusedByTheRun) {
  const ir::ProgramFile file =
      spoiled("release", "if k < 900000: release", edited(kDoubleBuffered, "to=16", "to=1000000"));
  EXPECT_INPUT_ERROR(replay(file, {.workload = "p"}), "p:12", "never ends");
}

TEST(Verifier, RefusesWhatTheChipLacks) {
  EXPECT_INPUT_ERROR(spoiled("k=128", "k=128 type=int4"), "p:14", "do not multiply int4");
  EXPECT_INPUT_ERROR(spoiled("input a", "input a in=shared"), "p:13", "no shared memory");
  EXPECT_INPUT_ERROR(spoiled("  core", "core sum a=a c=c\ncore"), "p:19", "2 cores");
  EXPECT_INPUT_ERROR(spoiled("link=0", "link=6", kAllReduce), "p:4", "below 6");
}

TEST(ProgramText, AMistakeNamesItsLineAndTheFix) {
  EXPECT_INPUT_ERROR(spoiled("format 1", "format 2"), "p:1", "newer");
  EXPECT_INPUT_ERROR(spoiled("format 1", ""), "p:2", "'format 1'");
  EXPECT_INPUT_ERROR(spoiled("tpu-v3", "tpu-v33"), "p:2", "tpu-v3");
  EXPECT_INPUT_ERROR(spoiled("chip tpu-v3", "set mxu.row=4"), "p:2", "mxu.rows");
  EXPECT_INPUT_ERROR(spoiled("multiply", "multipy"), "p:14", "did you mean 'multiply'");
  EXPECT_INPUT_ERROR(spoiled("to=tile[k]", "to=tiles[k]"), "p:13", "did you mean 'tile'");
  EXPECT_INPUT_ERROR(spoiled("to=tile[k]", "to=tile"), "p:13", "tile[0]");
  EXPECT_INPUT_ERROR(spoiled("4096*k", "k*k"), "p:13", "not affine");
  EXPECT_INPUT_ERROR(spoiled("4096*k", "4096*j"), "p:13", "'j' is not the counter");
  EXPECT_INPUT_ERROR(spoiled("m=16 ", ""), "p:14", "m= is missing");
  EXPECT_INPUT_ERROR(spoiled("m=16", "m=16 m=8"), "p:14", "twice");
  EXPECT_INPUT_ERROR(spoiled("m=16", "m=0"), "p:14", "from 1 to");
  EXPECT_INPUT_ERROR(spoiled("64 KiB", "0.5 MiB"), "p:3", "whole number");
  EXPECT_INPUT_ERROR(spoiled("64 KiB", "64 kB"), "p:3: bytes:", "KiB");
  EXPECT_INPUT_ERROR(spoiled("  end\n", ""), "p:18", "'sum' is still open");
  EXPECT_INPUT_ERROR(spoiled("a=a ", ""), "p:20", "a= is missing");
  EXPECT_INPUT_ERROR(spoiled("c=c                                            # 20\nend", "c=c"),
                     "p:19", "never ends");
}

TEST(ProgramText, NoValueOverflowsOrLeavesItsTable) {
  EXPECT_INPUT_ERROR(spoiled("4096*k", "0x1000000000000000*k"), "p:13", "2^61");
  EXPECT_INPUT_ERROR(spoiled("4096*k", "4 GiB * 4 GiB"), "p:13", "2^63");
  EXPECT_INPUT_ERROR(
      spoiled("4096*k", "at[k]", edited(kDoubleBuffered, "# 10", "\ntable at values=1,2")), "p:14",
      "2 entries", "from 0 to 15");
  EXPECT_INPUT_ERROR(spoiled("4096*k", std::string(100'000, '(')), "p:13", "64 deep");
}

}  // namespace
}  // namespace tpusim
