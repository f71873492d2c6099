#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include "sim/support/csv.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kSmallArray =
    "[general]\nrun_name = small\n[architecture_presets]\nArrayHeight: 4\nArrayWidth: 2\nDataflow: "
    "ws\nIfmapSramSzkB: 64\nFilterSramSzkB: 64\nOfmapSramSzkB: 64\n";

std::vector<double> column(const std::string& path, const std::string& heading) {
  const std::vector<CsvRow> rows = parse_csv(read_text_file(path), ',');
  const auto at =
      static_cast<size_t>(std::ranges::find(rows[0].cells, heading) - rows[0].cells.begin());
  std::vector<double> values;
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    values.push_back(parse_real(row.cell(at), heading));
  }
  return values;
}

TEST(ScaleSimCommand, WritesTheThreeReports) {
  const TempDir folder;
  folder.write("a.cfg", kSmallArray);
  folder.write("user.cfg", std::string(kSmallArray) +
                               "InterfaceBandwidth: USER\nBandwidth: 1\nSparsitySupport: true\n");
  folder.write("net.csv", "Layer,M,N,K,Sparsity\nfirst,10,4,8,1:1\nsecond,10,4,8,2:4\n");
  const ProgramRun run = run_script(
      "tpusim scalesim -c a.cfg -t net.csv -p out -i gemm -s N\ntpusim scalesim -c user.cfg -t "
      "net.csv",
      {.folder = folder.path()});
  ASSERT_EQ(run.status, 0) << run.err;
  // Four folds of 10 + 2 x 4 + 2 - 2 cycles, and the index of the last.
  EXPECT_THAT(read_text_file(folder.path("out/small/COMPUTE_REPORT.csv")),
              HasSubstr("Compute Util %,\n0, 71, 71, 0, 56.33"));
  const std::string accesses = folder.path("out/small/DETAILED_ACCESS_REPORT.csv");
  EXPECT_EQ(column(accesses, "SRAM IFMAP Reads")[0], 2 * 10 * 8);
  EXPECT_EQ(column(accesses, "SRAM OFMAP Writes")[0], 2 * 10 * 4);
  EXPECT_THAT(column(accesses, "DRAM Filter Reads"), testing::ElementsAre(32, 20));
  EXPECT_DOUBLE_EQ(column(folder.path("out/small/BANDWIDTH_REPORT.csv"), "Avg FILTER SRAM BW")[0],
                   32.0 / 71);

  const std::string limited = folder.path("results/small/COMPUTE_REPORT.csv");
  EXPECT_EQ(column(limited, "Total Cycles")[1] - column(limited, "Stall Cycles")[1], 35);
  EXPECT_GE(column(limited, "Total Cycles (incl. prefetch)")[1], 10 * 8);
  EXPECT_THAT(run_tpusim({"scalesim", "-c", "a.cfg", "-t", "net.csv", "-i", "conv"},
                         {.folder = folder.path()})
                  .err,
              HasSubstr("-i gemm"));
}

TEST(ScaleSimCommand, GivesTheStallsOfARunOfTheSameLayer) {
  const TempDir folder;
  folder.write("user.cfg", std::string(kSmallArray) + "InterfaceBandwidth: USER\nBandwidth: 1\n");
  folder.write("net.csv", "Layer,M,N,K\nonly,100,40,80\n");
  const ProgramRun run = run_script(
      "tpusim scalesim -c user.cfg -t net.csv >/dev/null; tpusim run net.csv -c user.cfg --json",
      {.folder = folder.path()});
  const json stalls = json::parse(run.out)["total"]["breakdown"]["memory"];
  EXPECT_GT(stalls, 0);
  EXPECT_EQ(column(folder.path("results/small/COMPUTE_REPORT.csv"), "Stall Cycles")[0], stalls);
}

// With one buffer, each block waits for its two tiles, which load only after the block before.
TEST(Timeline, EachWaitOfTheArraysNamesItsUnitTensorAndTile) {
  const TempDir folder;
  folder.write("pins.yaml",
               "layers: [{name: matmul, mapping: {tile: {m: 512, n: 512, k: 512}, buffers: 1}}]");
  const ProgramRun run =
      run_script("tpusim run matmul:512x512x2048 --mapping pins.yaml --timeline t.json --json",
                 {.folder = folder.path()});
  ASSERT_EQ(run.status, 0) << run.err;
  const json total = json::parse(run.out)["total"];
  int64_t waited = 0;
  std::set<int64_t> tiles_of_weights;
  for (const json& event :
       json::parse(read_text_file(folder.path("t.json")))["traceEvents"].get<std::vector<json>>()) {
    if (const json& args = event["args"]; args.contains("waits_for")) {
      waited += args["busy_cycles"].get<int64_t>();
      if (args["waits_for"]["tensor"] == "matmul/weights") {
        EXPECT_EQ(args["waits_for"]["unit"], "hbm");
        tiles_of_weights.insert(args["waits_for"]["tile"].get<int64_t>());
      }
    }
  }
  EXPECT_THAT(tiles_of_weights, testing::ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(waited, total["cycles"].get<int64_t>() - total["busy"]["mxu"].get<int64_t>());
}

TEST(ScaleSimCommand, AgreesWithScaleSimsOwnReports) {
  const std::string theirs = shared_data("scalesim/reports/");
  if (theirs.empty()) {
    GTEST_SKIP() << "SCALE-Sim's reports are not beside the checkout";
  }
  const TempDir folder;
  ASSERT_EQ(run_tpusim({"scalesim", "-c", theirs + "ws.cfg", "-t", theirs + "net.csv", "-p",
                        folder.path()})
                .status,
            0);
  const std::map<std::string, std::vector<std::string>> agreeing{
      {"COMPUTE_REPORT.csv",
       {"Total Cycles", "Stall Cycles", "Overall Util %", "Mapping Efficiency %"}},
      {"BANDWIDTH_REPORT.csv", {"Avg IFMAP SRAM BW", "Avg FILTER SRAM BW", "Avg OFMAP SRAM BW"}},
      {"DETAILED_ACCESS_REPORT.csv",
       {"SRAM IFMAP Reads", "SRAM Filter Reads", "SRAM OFMAP Writes"}}};
  for (const auto& [file, headings] : agreeing) {
    const std::string own = folder.path("ws/" + file);
    EXPECT_EQ(split(read_text_file(own), '\n')[0], split(read_text_file(theirs + file), '\n')[0]);
    for (const std::string& heading : headings) {
      EXPECT_THAT(column(own, heading),
                  testing::Pointwise(testing::DoubleNear(1e-9), column(theirs + file, heading)))
          << heading;
    }
  }
}

TEST(ScaleSimCommand, AKeyThatWouldChangeTheCyclesIsNeverLeftOut) {
  const auto with_keys = [](const std::string& keys) {
    const TempDir folder;
    return run_tpusim({"show", folder.write("a.cfg", std::string(kSmallArray) + keys)});
  };
  const std::string user = "\nInterfaceBandwidth: USER\nBandwidth: 1\n";
  for (const auto& [keys, fix] : std::vector<std::pair<std::string, std::string>>{
           {"InterfaceBandwith: USER\nBandwidth: 1", "did you mean 'InterfaceBandwidth'"},
           {"SparsitySuport: true", "did you mean 'SparsitySupport'"},
           {"IfmapCustomLayout: True" + user, "set the key to False"},
           {"FilterCustomLayout: True" + user, "set the key to False"},
           {"UseRamulatorTrace: True" + user, "set the key to False"},
           {"OptimizedMapping: true\nSparsitySupport: true", "set the key to False"}}) {
    const ProgramRun run = with_keys(keys);
    EXPECT_EQ(run.status, 2) << keys;
    EXPECT_THAT(run.err, testing::AllOf(HasSubstr("a.cfg:10"), HasSubstr(fix)));
  }
  for (const std::string& keys :
       {"UseRamulatorTrace: False" + user, "OptimizedMapping: true" + user,
        std::string("IfmapCustomLayout: True")}) {
    EXPECT_EQ(with_keys(keys).status, 0) << keys;
  }
}

TEST(DramTrace, HoldsEveryByteOfARunInOrderAndReplays) {
  const TempDir folder;
  const ProgramRun run = run_script(
      "tpusim run matmul:256x512x1024 --dram-trace run.trace --timeline run.json\ntpusim dram "
      "run.trace -c tpu-v3",
      {.folder = folder.path()});
  ASSERT_EQ(run.status, 0) << run.err;
  std::map<std::string, int64_t> bytes;
  int64_t clock = 0;
  for (const CsvRow& row : parse_csv(read_text_file(folder.path("run.trace")), ' ')) {
    bytes[row.cells[1]] += 64;
    ASSERT_LE(std::exchange(clock, std::stoll(row.cells[2])), std::stoll(row.cells[2]));
  }
  EXPECT_EQ(bytes["READ"], 2 * (256 + 512) * 1024);
  EXPECT_EQ(bytes["WRITE"], 2 * 256 * 512);

  bytes.clear();
  const json timeline = json::parse(read_text_file(folder.path("run.json")));
  for (const json& event : timeline["traceEvents"]) {
    if (const json& args = event["args"]; args.contains("tensor")) {
      bytes[args["tensor"]] += args["bytes"].get<int64_t>();
    }
  }
  EXPECT_EQ(bytes, (std::map<std::string, int64_t>{{"matmul/input", 2 * 256 * 1024},
                                                   {"matmul/weights", 2 * 512 * 1024},
                                                   {"matmul", 2 * 256 * 512}}));
}

TEST(SweepLimits, TheGuidesWinnerIsWithinThemAndIsNotTheLargest) {
  const TempDir folder;
  const ProgramRun run = run_tpusim({"sweep", "budget", "-o", folder.path()});
  EXPECT_THAT(run.out,
              testing::ContainsRegex("Design +A +B +C [^\n]*\nmxu.rows +[0-9]+ +[0-9]+ +256 "
                                     "[^\n]*\n[^\n]*\nmxu.count +[0-9]+ +[0-9]+ +1 "));
  EXPECT_THAT(run.out, testing::ContainsRegex("Across workloads[^\n]*\n[^\n]*\n +best time: C;"));
  const std::string results = folder.path("results.csv");
  const std::vector<CsvRow> rows = parse_csv(read_text_file(results));
  EXPECT_THAT(fmt::to_string(fmt::join(rows[0].cells, ",")),
              testing::EndsWith(",pes,area_mm2,tokens_per_second,peak_bytes,total_energy_joules,"
                                "memory.fits,error,within_limits,broken_limits"));
  const std::vector<double> area = column(results, "area_mm2");
  const std::vector<double> watts = column(results, "watts");
  for (size_t i = 0; i < area.size(); ++i) {
    const size_t last = rows[0].cells.size() - 1;
    EXPECT_EQ(rows[i + 1].cell(last - 1), area[i] <= 100 && watts[i] <= 75 ? "true" : "false");
    EXPECT_EQ(rows[i + 1].cell(last).starts_with("area_mm2"), area[i] > 100);
    EXPECT_EQ(rows[i + 1].cell(last).ends_with("watts"), watts[i] > 75);
  }
}

TEST(SweepLimits, TakeUnitsAndMinimaAndRefuseUnknownColumns) {
  const TempDir folder;
  const auto sweep = [&](const std::string& limits) {
    return run_tpusim({"sweep",
                       folder.write("s.yaml",
                                    "chip: textbook\nworkloads: ['matmul:618x128x128']\naxes: "
                                    "{mxu.cols: [32, 64, 128]}\nlimits: " +
                                        limits),
                       "-o", folder.path("out")});
  };
  // They take 3,616, 1,872 and 1,000 ns.
  EXPECT_THAT(sweep("{seconds: 2 us}").out, HasSubstr("within the limits: 2 of 3"));
  EXPECT_THAT(sweep("{seconds: {min: 1.5 us}, mxu.cols: {min: 64}}").out,
              HasSubstr("within the limits: 1 of 3"));
  EXPECT_THAT(sweep("{area: 100}").err, HasSubstr("area_mm2"));
  EXPECT_THAT(sweep("{mxu_utilization: {min: 50}}").err, HasSubstr("give 0.5"));
}

TEST(SweepMapping, IsFoundBesideTheSweepFileAndAnEditIsRunAgain) {
  const TempDir folder;
  const std::string sweep = folder.write(
      "s.yaml",
      "chip: textbook\nworkloads: ['matmul:256x128x128']\noptions: {mapping: pins.yaml}\n");
  for (const int rows : {256, 128}) {
    folder.write("pins.yaml", fmt::format("layers: {{matmul: {{tile: {{m: {}}}}}}}", rows));
    ASSERT_EQ(run_tpusim({"sweep", sweep, "-o", folder.path("out")}).status, 0);
    EXPECT_EQ(column(folder.path("out/results.csv"), "cycles")[0],
              rows == 256 ? 256 + 382 : 2 * (128 + 382));
  }
}

}  // namespace
}  // namespace tpusim
