// Files as users saved them in format 1. Every later version must pass these tests with the files
// unchanged. Cycles are left out, since calibration may correct them.
#include <gmock/gmock.h>

#include <filesystem>

#include "sim/studies/compare/saved_result.h"
#include "sim/studies/sweep/journal.h"
#include "sim/support/files.h"
#include "sim/workload/workload.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// For one example: the stem, two depthwise layers and the head.
constexpr int64_t kMacs = 8 * 8 * 8 * 27 + 2 * 8 * 8 * 8 * 9 + 128 * 10;

class Format1 : public testing::Test {
 protected:
  Format1() {
    std::filesystem::copy(TPUSIM_SOURCE_DIR "/tests/formats/1", folder.path(),
                          std::filesystem::copy_options::recursive);
  }

  ProgramRun tpusim(const std::string& arguments, int status = 0) {
    ProgramRun run = run_script("tpusim " + arguments, {.folder = folder.path()});
    EXPECT_EQ(run.status, status) << arguments << ": " << run.err;
    return run;
  }

  void expect_newer_refused(const std::string& file, const std::string& arguments) {
    const std::string original = read_text_file(folder.path(file));
    std::string newer = original;
    folder.write(file, newer.replace(newer.find('1', newer.find("format")), 1, "999"));
    EXPECT_THAT(tpusim(arguments, 2).err,
                AllOf(HasSubstr(file), testing::ContainsRegex("format '?999")));
    folder.write(file, original);
  }

  TempDir folder;
};

TEST_F(Format1, AChipFileAndAResultGiveTheirChip) {
  for (const char* file : {"chip.yaml", "result.json"}) {
    const ChipSpec chip = load_chip(folder.path(file)).hardware;
    EXPECT_EQ(chip.clock.count(), 800'000'000);
    EXPECT_EQ(chip.mxu.rows, 32);
    EXPECT_EQ(chip.mxu.cols, 16);
    EXPECT_EQ(chip.vmem.capacity.count(), 2 << 20);
    tpusim(std::string("run trace.yaml -c ") + file);
  }
}

TEST_F(Format1, BothFormsOfTraceKeepTheirShapesAndMacs) {
  for (const char* file : {"trace.yaml", "imported.yaml"}) {
    const Graph graph = load_workload(folder.path(file));
    EXPECT_EQ(graph.tensor(graph.operators.front().result()).shape, (Shape{2, 8, 8, 8}));
    EXPECT_EQ(graph.tensor(graph.operators.back().result()).shape, (Shape{2, 10}));
    EXPECT_EQ(parameter_count(graph), 8 * 27 + 2 * 8 * 9 + 128 * 10 + 10);
    tpusim(std::string("run -o out ") + file);
    EXPECT_EQ(real(read_result(folder.path("out")).figures.at("total.macs")), 2 * kMacs);
  }
}

TEST_F(Format1, AResultComparesWithANewRunThatKeepsItsKeys) {
  tpusim("run trace.yaml -c result.json -o new");
  EXPECT_THAT(tpusim("compare result.json new").out, HasSubstr("48,640"));
  const SavedResult saved = read_result(folder.path("result.json"));
  const SavedResult fresh = read_result(folder.path("new"));
  EXPECT_EQ(real(saved.figures.at("total.macs")), 2 * kMacs);
  EXPECT_THAT(saved.layers, testing::Contains(testing::Field(&SavedLayer::name, "stem")));
  for (const auto& [key, value] : saved.figures) {
    EXPECT_TRUE(fresh.figures.contains(key)) << key;
  }
  std::vector<std::string> retired;
  for (const auto& [key, value] : saved.settings) {
    if (!fresh.settings.contains(key)) {
      retired.push_back(key);
    }
  }
  EXPECT_THAT(retired, testing::IsSubsetOf({"chip.compiler.epilogue_overlaps",
                                            "chip.compiler.layer_norm_relayout",
                                            "chip.compiler.narrow_input"}));
}

// Format 1 left static power out of tflops_per_watt.
TEST_F(Format1, EfficiencyIsMigratedOrDroppedAndNeverMixed) {
  EXPECT_FALSE(read_result(folder.path("result.json")).figures.contains("total.tflops_per_watt"));
  folder.write("later.json", R"({"format": 1, "chip": {}, "options": {}, "memory": {}, "layers": [],
      "total": {"cycles": 1000, "seconds": 1e-6, "flops_per_second": 2e13, "energy_joules": 1e-5,
                "static_energy_joules": 3e-5, "watts": 40, "tflops_per_watt": 2}})");
  EXPECT_EQ(real(read_result(folder.path("later.json")).figures.at("total.tflops_per_watt")), 0.5);
}

TEST_F(Format1, ASweepRunsInItsSavedFolderAndLosesNothing) {
  std::vector<int64_t> pes;
  Journal(folder.path("saved")).read([&](const Record& record) {
    pes.push_back(decode_outcome(record.outcome).pes);
  });
  EXPECT_THAT(pes, testing::UnorderedElementsAre(8 * 16, 32 * 16));

  const std::string before = read_text_file(folder.path("saved/results.csv"));
  tpusim("sweep sweep.yaml -o saved");
  const std::string after = read_text_file(folder.path("saved/results.csv"));
  EXPECT_THAT(after, AllOf(HasSubstr("\ntrace.yaml,8,"), HasSubstr("\ntrace.yaml,32,"),
                           HasSubstr("," + std::to_string(4 * kMacs) + ",")));
  EXPECT_TRUE(after == before || read_text_file(folder.path("saved/results.1.csv")) == before);
}

TEST_F(Format1, ANewerFormatIsRefusedByName) {
  expect_newer_refused("chip.yaml", "run mlp -c chip.yaml");
  expect_newer_refused("trace.yaml", "run trace.yaml");
  expect_newer_refused("imported.yaml", "run imported.yaml");
  expect_newer_refused("sweep.yaml", "sweep sweep.yaml -o new");
  expect_newer_refused("saved/points/000001.log", "sweep sweep.yaml -o saved");
  expect_newer_refused("result.json", "run mlp -c result.json");
  expect_newer_refused("result.json", "compare result.json result.json");
}

}  // namespace
}  // namespace tpusim
