#include <gmock/gmock.h>

#include <filesystem>

#include <regex>

#include "sim/studies/validation/validation.h"
#include "sim/support/csv.h"
#include "sim/support/files.h"
#include "tests/support/browser.h"
#include "tests/support/program.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ContainsRegex;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;

/// On a 4x4 output-stationary array the last MAC of 4x4x4 is in cycle 10, and the run takes 11.
/// At this clock that is 10 us.
constexpr const char* kChip =
    "extends: textbook\nclock: 1.1 MHz\nmxu: {rows: 4, cols: 4, dataflow: os}\n";
constexpr const char* kHeader = "workload,chip,options,microseconds\n";
/// The errors are +25%, -50%, 0 and +100%.
constexpr const char* kRows =
    "matmul:4x4x4,chip.yaml,,8\nmatmul:4x4x4,chip.yaml,,20\n"
    "matmul:4x4x4,chip.yaml,--set 'clock=2.2 MHz',5\nmatmul:4x4x4,chip.yaml,,5\n";

class Validate : public testing::Test {
 protected:
  void SetUp() override { folder_.write("lab/chip.yaml", kChip); }

  ProgramRun tpusim(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "validate");
    return run_tpusim(std::move(arguments), {.folder = folder_.path()});
  }

  ProgramRun run(const std::string& table, std::vector<std::string> flags = {}) {
    folder_.write("lab/t.csv", table);
    flags.emplace_back("lab/t.csv");
    return tpusim(std::move(flags));
  }

  /// In a script, $0 is the program.
  ProgramRun calibrate(const std::string& arguments) {
    return run_script("TPUSIM=$0 '" TPUSIM_SOURCE_DIR "/tools/calibrate' " + arguments,
                      {.folder = folder_.path()});
  }

  /// A column, counted from the right, of the validation.csv that a successful run wrote in "out".
  std::vector<double> column(const ProgramRun& run, size_t from_right) {
    EXPECT_EQ(run.status, 0) << run.err;
    std::vector<double> values;
    for (const CsvRow& row : parse_csv(read_text_file(folder_.path("out/validation.csv")), ',')) {
      if (row.line > 1) {
        values.push_back(std::stod(row.cells.at(row.cells.size() - from_right)));
      }
    }
    return values;
  }

  std::vector<double> errors(const ProgramRun& run) { return column(run, 2); }
  std::vector<double> measured(const ProgramRun& run) { return column(run, 4); }

  TempDir folder_;
  const std::string table_ = std::string(kHeader) + kRows;
};

auto are(const std::vector<double>& values) { return Pointwise(DoubleNear(1e-9), values); }

TEST_F(Validate, GivesMeanMedianWorstAndBias) {
  const ProgramRun result = run(table_, {"-o", "out"});
  EXPECT_THAT(errors(result), are({0.25, -0.5, 0, 1}));
  EXPECT_THAT(result.out, ContainsRegex("lab/t.csv +4 +43.[78]% +37.5% +100.0% +\\+18.[78]%"));
}

TEST_F(Validate, OddRowsCalibrateAndEvenRowsAreHeldOut) {
  EXPECT_THAT(errors(run(table_, {"-o", "out", "--rows", "calibration"})), are({0.25, 0}));
  EXPECT_THAT(errors(run(table_, {"-o", "out", "--rows", "held-out"})), are({-0.5, 1}));
}

TEST_F(Validate, AColumnMaySayWhichRowsCalibrate) {
  const std::string table =
      "workload,chip,microseconds,Calibration\nmatmul:4x4x4,chip.yaml,8,No\n"
      "matmul:4x4x4,chip.yaml,20,no\nmatmul:4x4x4,chip.yaml,5,yes\n";
  EXPECT_THAT(errors(run(table, {"-o", "out", "--rows", "held-out"})), are({0.25, -0.5}));
  EXPECT_THAT(run(table, {"--set", "clock=1MHz"}).out,
              ContainsRegex("With --set clock=1MHz.*% +2\n"));
}

TEST_F(Validate, TheCommandsChipAndKeysGoAfterTheRows) {
  EXPECT_THAT(errors(run(table_, {"-o", "out", "--set", "clock=550kHz"})), are({1.5, 0, 3, 3}));
  EXPECT_THAT(
      errors(run("workload,microseconds\nmatmul:4x4x4,8\n", {"-o", "out", "-c", "lab/chip.yaml"})),
      are({0.25}));
}

TEST_F(Validate, OutputDoesNotDependOnTheNumberOfWorkers) {
  const ProgramRun one = run(table_, {"--json", "-j", "1"});
  EXPECT_THAT(one.out, HasSubstr("mean_of_files"));
  EXPECT_EQ(one.out, run(table_, {"--json", "-j", "3"}).out);
}

TEST_F(Validate, ALongTableShowsOnlyItsWorstRows) {
  std::string table = kHeader;
  for (int microseconds = 10; microseconds < 50; ++microseconds) {
    table += "matmul:4x4x4,chip.yaml,," + std::to_string(microseconds) + "\n";
  }
  EXPECT_THAT(run(table).out, ContainsRegex("worst 15 of 40 rows\n[^\n]*\n +41 [^\n]*-79.6%"));
}

TEST_F(Validate, ReadsTablesAsSpreadsheetsSaveThem) {
  const ProgramRun result =
      run("\xEF\xBB\xBFMy runs;;\r\nMicroseconds;Note;Options;Chip;Workload\r\n;;;;\r\n"
          "12,5;\"a; 1 2 3\";'--precision bfloat16;chip.yaml;matmul:4x4x4\r\n",
          {"-o", "out"});
  EXPECT_THAT(errors(result), are({-0.2}));
}

TEST_F(Validate, ABadRowIsRefusedByItsLineThoughItWouldNotRun) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mlp,tpu-v3,,0", "is not a time"},
      {"mlp,tpu-v3,,", "needs both"},
      {"mlp,tpu-v3,,\"1,234\"", "ambiguous"},
      {"mlp,tpu-v3,,1,5", "5 cells"},
      {"mlp,,,1", "names no chip"},
      {"resnet5,tpu-v3,,1", "did you mean 'resnet50'"},
      {"gone.onnx,tpu-v3,,1", "lab/gone.onnx"},
      {"mlp,tpu-v3,--bach 2,1", "did you mean '--batch'"},
      {"mlp,tpu-v3,--batch 2 --batch 3,1", "give it once"},
      {"mlp,tpu-v3,--batch 2 3,1", "unexpected argument '3'"},
      {"mlp,tpu-v3,--set 'clock=1 GHz,1", "never closed"},
  };
  for (const auto& [row, message] : cases) {
    const ProgramRun result = run(table_ + row + "\n", {"--rows", "held-out", "-o", "out"});
    EXPECT_EQ(result.status, 2) << row;
    EXPECT_THAT(result.err, testing::AllOf(HasSubstr("lab/t.csv:6:"), HasSubstr(message)));
    EXPECT_FALSE(std::filesystem::exists(folder_.path("out")));
  }
}

TEST_F(Validate, ABadHeaderIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {kRows, "no header"},
      {kHeader, "no measurements"},
      {"workload,chip,time\nmlp,tpu-v3,1\n", "'microseconds'"},
      {"workload,chip,option,microseconds\nmlp,tpu-v3,--train,1\n", "none named 'options'"},
      {"workload,chip,chip,microseconds\nmlp,tpu-v3,tpu-v3,1\n", "two columns"},
  };
  for (const auto& [table, message] : cases) {
    const ProgramRun result = run(table);
    EXPECT_EQ(result.status, 2) << table;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

TEST_F(Validate, BundledTablesAreListedAndRunFromAnyFolder) {
  EXPECT_THAT(run_tpusim({"list"}).out, ContainsRegex("tpu-v5e-matmul +bfloat16 matmuls"));
  EXPECT_THAT(tpusim({"tpu-v3-kernels"}).out, ContainsRegex("tpu-v3-kernels +9 "));
}

TEST_F(Validate, BundledTablesGiveTheErrorsOfTheReferenceFiles) {
  for (const std::string name :
       {"tpu-v3-kernels", "tpu-v3-training", "tpu-v5e-matmul", "tpu-v4-vector", "tpu-v6e-layers",
        "tpu-v6e-experts", "tpu-v6e-models", "tpu-v5e-matmul-ridge"}) {
    const std::string reference = shared_data("silicon/" + name + ".csv");
    if (reference.empty()) {
      GTEST_SKIP() << "the reference measurements are absent";
    }
    // Two of the reference files do not say that their programs were timed alone.
    std::string table = read_text_file(reference);
    if (name == "tpu-v3-kernels" || name == "tpu-v4-vector") {
      table = std::regex_replace(table, std::regex(",([0-9.]+\n)"), " --timing lone,$1");
    }
    table = std::regex_replace(table, std::regex("\ngraphs/"),
                               "\n" + shared_data("silicon/graphs") + "/");
    const ProgramRun theirs = run(table, {"-o", "out"});
    const std::vector<double> times = measured(theirs);
    std::vector<double> expected = errors(theirs);
    const ProgramRun ours = tpusim({name, "-o", "out"});
    EXPECT_THAT(measured(ours), are(times)) << name;
    std::vector<double> found = errors(ours);
    // The bundled workloads are written anew, and differ a little in their vector work.
    EXPECT_THAT(found, Pointwise(DoubleNear(0.04), expected)) << name;
  }
}

TEST_F(Validate, ThePagePlotsEachRowOnLogarithmicAxesAndNamesStayText) {
  if (!have_browser()) {
    GTEST_SKIP() << kNoBrowser;
  }
  folder_.write("lab/<img src=x>.csv", table_);
  ASSERT_EQ(tpusim({"lab/<img src=x>.csv", "-o", "out", "--set", "launch=0ns"}).status, 0);
  const PageVisit page = visit_page(folder_.path("out/report.html"), R"js(
    const chart = Chart.getChart(document.querySelector('canvas'));
    return [chart.scales.x.type, chart.scales.y.type, blankCharts().length, document.images.length,
            chart.data.datasets[0].data.map(point => `${point.x}:${Math.round(point.y)}`),
            document.querySelector('#rows td').textContent,
            document.querySelector('#rows tbody').textContent.match(/calibration/g).length,
            document.querySelector('.warning').textContent.includes('launch=0ns')].join(' ');
  )js");
  EXPECT_THAT(page.errors, IsEmpty());
  EXPECT_THAT(page.requests, IsEmpty());
  EXPECT_EQ(page.value, R"("logarithmic logarithmic 0 0 8:10,20:10,5:5,5:10 +100.0% 2 true")");
}

TEST_F(Validate, EveryFilesCalibrationRowsAreHollowAndItsHeldOutRowsFilled) {
  if (!have_browser()) {
    GTEST_SKIP() << kNoBrowser;
  }
  // Each of eight files has a calibration row and then a held-out row, all at different times.
  std::vector<std::string> arguments{"-o", "out"};
  for (int file = 0; file < 8; ++file) {
    std::string table = kHeader;
    for (const int row : {0, 1}) {
      table += "matmul:4x4x4,chip.yaml,," + std::to_string(32 << (2 * file + row)) + "\n";
    }
    arguments.push_back(folder_.write("lab/" + std::to_string(file) + ".csv", table));
  }
  ASSERT_EQ(tpusim(arguments).status, 0);
  const PageVisit page = visit_page(folder_.path("out/report.html"), R"js(
    const chart = Chart.getChart(document.querySelector('canvas'));
    const isFilled = ({x, y}) => chart.ctx.getImageData(x, y, 1, 1).data[3] > 150;
    chart.options.scales.x.grid.display = chart.options.scales.y.grid.display = false;
    chart.update();
    return DATA.files.map((_, i) => chart.getDatasetMeta(i).data.map(isFilled).map(Number).join('')).join();
  )js");
  EXPECT_EQ(page.value, R"("01,01,01,01,01,01,01,01")");
}

TEST_F(Validate, CalibrationFindsTheTrueValuesAndIgnoresHeldOutRows) {
  // A 4x4 array at 2.2 MHz takes 5 us. The held-out row would prefer 1.1 MHz.
  folder_.write("lab/t.csv",
                std::string(kHeader) + "matmul:4x4x4,chip.yaml,,5\nmatmul:4x4x4,chip.yaml,,10\n");
  const ProgramRun result = calibrate("lab/t.csv -- mxu.rows=2,4 'clock=1.1 MHz,2.2 MHz,5 MHz'");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr("  mxu.rows=4\n  clock=2.2 MHz\n"));
  EXPECT_THAT(result.out, HasSubstr("0.0% on its calibration rows, 25.0% on all\n"));

  // Each of two tables that disagree is judged with the other's clock, unless it has its own.
  folder_.write("lab/slow.csv", std::string(kHeader) + "matmul:4x4x4,chip.yaml,,10\n");
  EXPECT_THAT(
      calibrate("lab/t.csv lab/slow.csv -- clock=1.1MHz,2.2MHz").out,
      HasSubstr(
          "t.csv: 0.0% on its calibration rows, 25.0% on all, 50.0% when left out clock=1.1MHz"));
  EXPECT_THAT(
      calibrate("lab/t.csv lab/slow.csv -- clock@t.csv=5MHz,2.2MHz clock@slow=5MHz,1.1MHz").out,
      HasSubstr("  clock@t.csv=2.2MHz\n  clock@slow=1.1MHz\n"));

  const ProgramRun misspelt = calibrate("lab/t.csv -- clok=1MHz,2MHz");
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean 'clock'"));
}

TEST(Validation, FilesWeighEquallyInTheMeanOfFilesAndRowsInTheOverallMean) {
  const ValidatedRow exact{{.microseconds = 4}, 4};
  const ValidatedRow twice{{.microseconds = 4}, 8};
  const Validation validation{.tables = {{"long", {exact, exact, exact}}, {"short", {twice}}}};
  EXPECT_THAT((std::vector{validation.mean_of_files(), summarize(validation.all_rows()).mean}),
              ElementsAre(0.5, 0.25));
}

}  // namespace
}  // namespace tpusim
