#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Dram : public testing::Test {
 protected:
  ProgramRun run(std::string_view trace, Words words = {}) {
    folder.write("t.trace", trace);
    words.insert(words.begin(), {"dram", "t.trace"});
    return run_tpusim(words, {.folder = folder.path()});
  }

  json figures(std::string_view trace, Words words = {}) {
    words.emplace_back("--json");
    const ProgramRun done = run(trace, words);
    EXPECT_EQ(done.status, 0) << done.err;
    return json::parse(done.out);
  }

  void expect_refusal(std::string_view trace, const std::string& text, const Words& words = {}) {
    const ProgramRun refused = run(trace, words);
    EXPECT_EQ(refused.status, 2) << text;
    EXPECT_EQ(refused.out, "");
    EXPECT_THAT(refused.err, HasSubstr(text));
  }

  TempDir folder;
};

TEST_F(Dram, AMissAndAHitTakeTheirTimings) {
  // tRCD + tCL + a burst is 14 + 14 + 2 ns, and a hit saves tRCD.
  const json result = figures("0x0 READ 0\n0x40 READ 100\n");
  EXPECT_EQ(result["chip"]["hbm"]["model"], "command");
  EXPECT_EQ(result["reads"], 2);
  EXPECT_EQ(result["row_hit_rate"], 0.5);
  EXPECT_NEAR(result["mean_read_latency_ns"].get<double>(), (30 + 16) / 2.0, 1);
  EXPECT_NEAR(result["peak_fraction"].get<double>(), 128 / (116 * 256.0), 1e-4);
  EXPECT_TRUE(figures("0x0 WRITE 0")["mean_read_latency_ns"].is_null());
  EXPECT_THAT(run("0x0 WRITE 0").out, HasSubstr("0 read and 1 written"));
}

TEST_F(Dram, BothModelsStreamNearThePeakButLoseTheRefreshes) {
  std::string trace;
  for (int i = 0; i < 100'000; ++i) {
    trace += fmt::format("{:#x} READ 0\n", 64 * i);
  }
  for (const std::string model : {"command", "transfer"}) {
    const json result = figures(trace, {"--set", "hbm.model=" + model});
    EXPECT_EQ(result["chip"]["hbm"]["model"], model);
    EXPECT_NEAR(result["peak_fraction"].get<double>(), 1 - 260.0 / 3900, 0.05) << model;
  }
}

TEST_F(Dram, ReadsATraceHoweverItWasSaved) {
  const json plain = figures("0xAC0 READ 0\n0x40000 WRITE 70\n");
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string_view("0xAC0 READ 0\r\n0x40000 WRITE 70\r\n")) {
    utf16 += {c, '\0'};
  }
  for (const std::string& trace :
       Words{"\xEF\xBB\xBF# mine\r\n\r\n0Xac0\tread\t0 # first\r\n  0x40000, Write, 70",
             "0xAFF READ\u00A00\r0x0040000;WRITE;70\r", utf16}) {
    EXPECT_EQ(figures(trace), plain) << trace;
  }
}

TEST_F(Dram, TakesTheLinesOfRamulatorAndDramsim3) {
  const json plain = figures("0x1000 READ 0\n0x1040 WRITE 0\n0x48000 READ 0\n");
  for (const char* same : {"0x1000 R\n0x1040 W\n0x48000 R\n", "LD 4096\nST 0x1040\nLD 294912\n",
                           "1000 IFETCH 0\n1040 P_MEM_WR 0\n48000 P_MEM_RD 0\n"}) {
    EXPECT_EQ(figures(same), plain) << same;
  }
}

TEST_F(Dram, BadLinesAreRefusedByNumber) {
  for (const char* line : {"0x0", "0x0 READ 0 0", "3 20734016", "0x READ 0", "0xG READ 0",
                           "0x0 FETCH 0", "0x0 READ -1", "0x0 READ 1.5",
                           "0x0 READ 9223372036854775807", "0x10000000000000000 READ 0"}) {
    expect_refusal(fmt::format("0x0 READ 0\r\n\r\n{}\r\n", line), "t.trace:3: ");
  }
  expect_refusal("0x1FFFFFFFF READ 0\n0x200000000 READ 0", "t.trace:2: the address");
  expect_refusal("# nothing\n", "no requests");
  expect_refusal(std::string(100'000, 'x'), "t.trace:1: the line exceeds");
  EXPECT_THAT(run_tpusim({"dram", "-"}).err, HasSubstr("standard input: the trace has no"));
  EXPECT_THAT(run_tpusim({"dram", "."}).err, HasSubstr("cannot read"));
}

TEST_F(Dram, RefusesModelsAndTimingsThatCannotAnswer) {
  expect_refusal("0x0 READ 0", "use command or transfer", {"--set", "hbm.model=ideal"});
  expect_refusal("0x0 READ 0", "hbm.timing.tRAS", {"--set", "hbm.timing.tRAS=1ns"});
  expect_refusal("0x0 READ 0", "--commands", {"--set", "hbm.model=transfer", "--commands", "c"});
  expect_refusal("0x0 READ 0", "is an input", {"--commands", "./t.trace"});
}

TEST_F(Dram, TheCommandLogAppearsWholeOrNotAtAll) {
  expect_refusal("0x0 READ 0\nbad", "t.trace:2", {"--commands", "log.csv"});
  EXPECT_FALSE(std::filesystem::exists(folder.path("log.csv")));
  // From the lowest bit: 6 of offset, 5 column, 3 channel, 2 bank, 2 group, and the row.
  const int address = 1 << 6 | 5 << 11 | 2 << 14 | 3 << 16 | 7 << 18;
  ASSERT_EQ(run(fmt::format("{:#x} READ 0", address), {"--commands", "log.csv"}).status, 0);
  EXPECT_THAT(read_text_file(folder.path("log.csv")),
              testing::MatchesRegex("clock,command,channel,group,bank,row,column\n"
                                    "[01],ACT,5,3,2,7,\n1[45],RD,5,3,2,7,1\n"));
}

}  // namespace
}  // namespace tpusim
