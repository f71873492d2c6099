#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::string>;

/// Standard output of a run that must succeed with nothing on standard error.
std::string output(const Words& arguments, const ProgramSetting& setting = {}) {
  const ProgramRun run = run_tpusim(arguments, setting);
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.err, "");
  return run.out;
}

void expect_refusal(const Words& arguments, const Words& texts) {
  SCOPED_TRACE(testing::PrintToString(arguments));
  const ProgramRun run = run_tpusim(arguments);
  EXPECT_EQ(run.status, 2);
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, Not(HasSubstr("\x1b")));
  for (const std::string& text : texts) {
    EXPECT_THAT(run.err, HasSubstr(text));
  }
}

TEST(Run, SummarisesResNet50OnOneScreen) {
  const std::string summary = output({"run", "resnet50"});
  EXPECT_THAT(summary, AllOf(StartsWith("Limited by HBM bandwidth: ideal memory saves "),
                             HasSubstr("\nresnet50 on tpu-v3: inference, bfloat16, batch 1\n"),
                             HasSubstr("4.09 GMAC"), HasSubstr("25,557,032 parameters")));
  const auto lines = split(summary, '\n');
  EXPECT_LE(lines.size(), 24);
  EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Le(80))));
}

TEST(Run, JsonIsAllOfStandardOutputAndFollowsTheOptions) {
  const json result =
      json::parse(output({"run", "matmul:10x8x4", "-c", "textbook", "--set", "mxu.rows=4",
                          "--set=mxu.cols=8", "--precision", "FLOAT32", "--batch", "1", "--json"}));
  EXPECT_EQ(result["total"]["cycles"], 10 + 2 * 4 + 8 - 2);  // One fold: M + 2R + C - 2.
  EXPECT_EQ(result["total"]["macs"], 320);
  EXPECT_EQ(result["chip"]["mxu"]["rows"], 4);
  EXPECT_EQ(result["options"],
            R"({"workload": "matmul:10x8x4", "batch": 1, "precision": "float32"})"_json);
}

TEST(Run, TheChipInAResultRepeatsTheRunByteForByte) {
  const TempDir dir;
  const std::string first = output({"run", "resnet50", "--set", "clock=777MHz", "--json"});
  const std::string chip = dir.write("chip.yaml", json::parse(first)["chip"].dump());
  EXPECT_EQ(output({"run", "resnet50", "-c", chip, "--json"}), first);
}

TEST(Run, WritesItsFilesInANewFolderRelativeToTheCaller) {
  const TempDir dir;
  const std::string printed =
      output({"run", "matmul:64x64x64", "--json", "-o", "a/b"}, {.folder = dir.path()});
  EXPECT_EQ(read_text_file(dir.path("a/b/result.json")), printed);
  EXPECT_THAT(read_text_file(dir.path("a/b/layers.csv")),
              AllOf(StartsWith("name,op,cycles,"), HasSubstr(",262144,")));
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(dir.path()), {}), 5);
}

TEST(Run, AModelTooLargeForHbmIsTimedWithAWarning) {
  const ProgramRun run = run_tpusim({"run", "resnet50", "--set", "hbm.capacity=32MiB", "--json"});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, StartsWith("tpusim: warning: "));
  EXPECT_EQ(json::parse(run.out)["memory"]["fits"], false);
}

TEST(Run, ChecksTheFolderFirstAndLeavesNothingAfterAFailure) {
  const TempDir dir;
  const std::string file = dir.write("file", "");
  expect_refusal({"run", "missing.yaml", "-o", file + "/out"}, {file, "cannot write"});
  expect_refusal({"run", "missing.yaml", "-o", dir.path("out")}, {"missing.yaml"});
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

TEST(List, NamesThePresetsAndTraces) {
  EXPECT_THAT(output({"list"}),
              testing::ContainsRegex("Chips.*textbook.*tpu-v3 +[A-Z].*Workloads.*resnet50 +[A-Z]"));
}

TEST(Show, AChipComesOutAsAFileThatReadsBackTheSame) {
  const TempDir dir;
  const std::string yaml = output({"show", "tpu-v3", "--set", "mxu.rows=96"});
  EXPECT_THAT(yaml, HasSubstr("rows: 96"));
  EXPECT_EQ(output({"show", dir.write("chip.yaml", yaml)}), yaml);
  EXPECT_EQ(output({"show", "--set", "mxu.rows=96"}), yaml);
  EXPECT_THAT(yaml, testing::Not(HasSubstr("tRP")));

  const std::string all = output({"show", "--all", "--set", "mxu.rows=96"});
  EXPECT_THAT(all, HasSubstr("tRP"));
  EXPECT_EQ(output({"show", "--all", dir.write("chip.yaml", yaml)}), all);
  EXPECT_EQ(output({"show", dir.write("all.yaml", all)}), all);
}

TEST(Show, AWorkloadHasShapesMacsAndParameters) {
  // The stem has 64 filters of 3x7x7, each applied at 112x112 places of 2 images.
  const std::string layers =
      output({"show", TPUSIM_SOURCE_DIR "/traces/resnet50.yaml", "--batch=2"});
  EXPECT_THAT(layers, testing::ContainsRegex("2x3x224x224 +2x64x112x112 .* 236,027,904 +9,408\n"));
  EXPECT_THAT(layers, HasSubstr("8,178,368,512 MACs, 25,557,032 parameters"));
}

TEST(Program, PrintsItsVersionAndHelp) {
  EXPECT_THAT(output({"--version"}), testing::MatchesRegex("tpusim [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(output({"--help"}), HasSubstr("tpusim run resnet50"));
  EXPECT_THAT(output({"run", "-h"}), AllOf(HasSubstr("--batch N"), HasSubstr("Examples:")));
  EXPECT_EQ(output({"help", "run"}), output({"run", "--help"}));
}

TEST(Program, AFailedWriteToStandardOutputExits1) {
  const ProgramRun run = run_tpusim({"list"}, {.output = "/dev/full"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("standard output"));
}

TEST(BadInput, UsageErrorsNameTheWordAndTheFix) {
  expect_refusal({}, {"missing COMMAND", "Usage:"});
  expect_refusal({"shoe"}, {"'shoe'", "did you mean 'show'"});
  expect_refusal({"run"}, {"missing WORKLOAD"});
  expect_refusal({"run", "resnet50", "extra"}, {"unexpected argument 'extra'"});
  expect_refusal({"run", "resnet50", "--batc=2"}, {"'--batc'", "did you mean '--batch'"});
  expect_refusal({"run", "resnet50", "--batch"}, {"--batch", "missing"});
  expect_refusal({"run", "resnet50", "--batch", "1", "--batch", "2"}, {"--batch", "once"});
  expect_refusal({"run", "resnet50", "-o", ""}, {"--output is empty"});
  expect_refusal({"run", "resnet50", "--precision", "float9"}, {"--precision", "mixed_bfloat16"});
  expect_refusal({"show", "resnet50", "--set", "mxu.rows=8"}, {"--set", "leave it out"});
  expect_refusal({"show", "tpu-v3", "--batch", "2"}, {"--batch", "leave it out"});
  expect_refusal({"show", "tpuv3"}, {"tpu-v3"});
}

TEST(BadInput, AnUnknownKeyNamesItsLineAndTheNearestKey) {
  const TempDir dir;
  const std::string chip = dir.write("chip.yaml", "extends: tpu-v3\nmxu:\n  rowz: 8\n");
  expect_refusal({"run", "resnet50", "-c", chip}, {"chip.yaml:3", "rowz", "rows'"});
  expect_refusal({"run", "resnet50", "--set", "mxu.rowz=8"}, {"--set", "'mxu.rows'"});
}

TEST(BadInput, AWrongUnitNamesTheKeyAndARightOne) {
  expect_refusal({"run", "resnet50", "--set", "clock=16MiB"}, {"clock", "MHz"});
}

TEST(BadInput, ZeroAndNegativeSizesAreRefused) {
  expect_refusal({"run", "matmul:0x8x8"}, {"matmul:0x8x8"});
  expect_refusal({"run", "resnet50", "--set", "mxu.rows=0"}, {"mxu.rows"});
  expect_refusal({"run", "resnet50", "--batch", "0"}, {"--batch"});
  expect_refusal({"run", "resnet50", "--batch", "-1"}, {"--batch"});
}

TEST(BadInput, OverflowIsRefusedAndNeverWraps) {
  expect_refusal({"run", "matmul:4294967296x4294967296x4294967296"}, {"matmul"});
  expect_refusal({"run", "resnet50", "--batch", "99999999999999999999"}, {"--batch"});
  expect_refusal({"run", "resnet50", "--batch", "1000000000000"}, {"resnet50"});
}

TEST(BadInput, AMissingFileIsNamedWithoutItsEscapes) {
  expect_refusal({"run", "missing.csv"}, {"missing.csv"});
  expect_refusal({"run", "resnet50", "-c", "missing.yaml"}, {"missing.yaml"});
  expect_refusal({"run", "\x1b[2Jmissing.yaml"}, {"[2Jmissing.yaml"});
}

}  // namespace
}  // namespace tpusim
