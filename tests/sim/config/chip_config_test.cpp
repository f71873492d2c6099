#include "sim/config/chip_config.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "sim/config/chip_keys.h"
#include "sim/config/unused_keys.h"
#include "sim/support/bundled.h"
#include "sim/support/files.h"
#include "tests/support/input_error.h"
#include "tests/support/random.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ChipConfig with(const std::string& assignment) { return load_chip("tpu-v3", {assignment}); }

ChipConfig from_text(const std::string& text) {
  const TempDir dir;
  return load_chip(dir.write("chip.yaml", text));
}

TEST(Presets, TpuV3HasThePublishedFigures) {
  const ChipSpec chip = load_chip("TPU-v3").hardware;
  const auto pes = static_cast<double>(chip.mxu.count * chip.mxu.rows * chip.mxu.cols);
  EXPECT_NEAR(2 * pes * chip.clock.real(), 61.6e12, 0.05e12);
  EXPECT_EQ(chip.vmem.capacity.count(), 16'777'216);
  EXPECT_EQ(chip.hbm.capacity.count(), 17'179'869'184);
  EXPECT_EQ(chip.hbm.bandwidth.count(), 450'000'000'000);
  EXPECT_EQ(chip.hbm.timing.refi.count(), 3'900'000);
}

TEST(Presets, TextbookHasIdealMemoryAndNoShortCuts) {
  const ChipConfig chip = load_chip("textbook");
  EXPECT_EQ(chip.hardware.hbm.model, HbmModel::Ideal);
  EXPECT_EQ(chip.hardware.vmem.capacity, kUnlimitedBytes);
  EXPECT_EQ(chip.hardware.launch.count(), 0);
  EXPECT_FALSE(chip.hardware.mxu.overlap || chip.compiler.swap_operands ||
               chip.compiler.pack_groups);
}

TEST(Presets, EachHasItsFilesNameAndPrintsAsAFileThatLoadsTheSame) {
  ASSERT_THAT(bundled_names("configs"), testing::IsSupersetOf({"textbook", "tpu-v3"}));
  for (const std::string_view name : bundled_names("configs")) {
    const ChipConfig chip = load_chip(std::string(name));
    const ChipConfig again = from_text(chip_yaml(chip));
    EXPECT_EQ(chip.name, name);
    EXPECT_EQ(chip_settings(again), chip_settings(chip));
    EXPECT_THAT(again.warnings, IsEmpty());
  }
}

TEST(ChipText, TheShortFormGivesTheSameChipAndNoWarning) {
  std::vector<std::string_view> names = bundled_names("configs");
  names.emplace_back("v5e-256");
  for (const std::string_view name : names) {
    for (const std::vector<std::string>& keys :
         {std::vector<std::string>(), {"mxu.dataflow=os"}, {"hbm.stacks=2", "mxu.rate.int8=4"}}) {
      const ChipConfig chip = load_chip(std::string(name), keys);
      const ChipConfig again = from_text(short_chip_yaml(chip));
      EXPECT_EQ(chip_settings(again), chip_settings(chip)) << name;
      EXPECT_TRUE(!keys.empty() || unused_key_warnings(again, {Use::Collectives}).empty()) << name;
    }
  }
}

TEST(ChipText, TheShortFormHasAboutADozenKeysAndThoseThatWereChanged) {
  const std::string yaml = short_chip_yaml(load_chip("tpu-v3", {"hbm.timing.tRP=20ns"}));
  EXPECT_THAT(yaml, testing::StartsWith("extends: tpu-v3 "));
  EXPECT_THAT(yaml, testing::HasSubstr("\n  rows: 128 "));
  EXPECT_THAT(yaml, testing::HasSubstr("\n  timing:\n    tRP: 20 ns "));
  EXPECT_LE(std::ranges::count(yaml, '#'), 18);
}

TEST(Profiles, ReplaceEveryInheritedCompilerKeyAndYieldToTheFilesOwn) {
  const CompilerPolicy policy =
      from_text("extends: tpu-v3\nprofile: xla-v7\nvmem.capacity: 80 MiB\ncompiler.fusion: false\n")
          .compiler;
  EXPECT_TRUE(policy.serial_steps);
  EXPECT_FALSE(policy.fusion);
  EXPECT_EQ(policy.vmem_percent, 40);  // 32 MiB of 80.
  EXPECT_INPUT_ERROR(from_text("profile: xla-v9\n"), "unknown profile 'xla-v9'");
}

TEST(Quantities, ReadEveryUsualSpelling) {
  for (const char* text : {"1.5 GHz", "1.5GHz", "1500 mhz", "1.5e9 Hz", "+15E-1 Ghz"}) {
    EXPECT_EQ(with(fmt::format("clock={}", text)).hardware.clock.count(), 1'500'000'000) << text;
  }
  EXPECT_EQ(with("vmem.capacity=2 MB").hardware.vmem.capacity.count(), 2'000'000);
  EXPECT_EQ(with("vmem.capacity=0.1 GiB").hardware.vmem.capacity.count(), 107'374'182);
  EXPECT_EQ(with("hbm.bandwidth=1 GiB/s").hardware.hbm.bandwidth.count(), 1'073'741'824);
  EXPECT_EQ(with("launch=2 \u00B5s").hardware.launch.count(), 2'000'000);
  EXPECT_EQ(
      with("vmem.bandwidth=94 GB/s").hardware.vmem.bandwidth.bytes_per_cycle(Hertz(940'000'000)),
      100);
}

TEST(Quantities, PrintInTheShortestExactUnit) {
  EXPECT_EQ(format_quantity(940'000'000, kFrequencyUnits), "940 MHz");
  EXPECT_EQ(format_quantity(3'900'000, kTimeUnits), "3.9 us");
  EXPECT_EQ(format_quantity(16'777'216, kSizeUnits), "16 MiB");
  EXPECT_EQ(format_quantity(16'777'217, kSizeUnits), "16777217 B");
}

TEST(Quantities, SurvivePrintingExactly) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const int64_t count = random.log_between(0, kTera) * random.pick<int64_t>({1, kKilo, kMebi});
    const auto units = random.pick<Units>({kSizeUnits, kTimeUnits, kFrequencyUnits});
    ASSERT_EQ(parse_quantity(format_quantity(count, units), units, {0, kMaxInteger}, ""), count);
  }
}

TEST(Overrides, BadValuesNameTheKeyAndTheFix) {
  EXPECT_INPUT_ERROR(with("clock=940"), "--set: clock", "needs a unit", "MHz");
  EXPECT_INPUT_ERROR(with("clock=940 MB"), "wrong unit", "MHz");
  EXPECT_INPUT_ERROR(with("clock=fast"), "not a quantity");
  EXPECT_INPUT_ERROR(with("clock=101 GHz"), "at most 100 GHz");
  EXPECT_INPUT_ERROR(with("clock=1e99999999999999999999 GHz"), "too large");
  EXPECT_INPUT_ERROR(with("hbm.capacity=" + std::string(60, '9') + "TiB"), "too large");
  EXPECT_INPUT_ERROR(with("hbm.bandwidth=450 Gb/s"), "wrong unit", "GB/s");
  EXPECT_INPUT_ERROR(with("hbm.row_size=unlimited"), "not a quantity");
  EXPECT_INPUT_ERROR(with("launch=-1 ns"), "at least 0");
  EXPECT_INPUT_ERROR(with("vmem.capacity=0 MiB"), "at least 1 B");
  EXPECT_INPUT_ERROR(with("vmem.capacity=1.5 B"), "whole number of B");
  EXPECT_INPUT_ERROR(with("vmem.bandwidth=4096"), "B/cycle", "GB/s");
  EXPECT_INPUT_ERROR(with("mxu.rows=0"), "mxu.rows", "at least 1");
  EXPECT_INPUT_ERROR(with("mxu.rows=65537"), "at most 65536");
  EXPECT_INPUT_ERROR(with("mxu.dataflow=rs"), "ws, os, is");
  EXPECT_INPUT_ERROR(with("mxu.row=64"), "did you mean 'mxu.rows'");
  EXPECT_INPUT_ERROR(with("mxu.rows"), "KEY=VALUE");
}

TEST(Overrides, ApplyInOrderAndAreCheckedTogether) {
  const ChipConfig chip = load_chip(
      "tpu-v3", {"hbm.timing.tRFC=5us", "hbm.timing.tREFI=9us", "mxu.rows=8", "MXU.Rows = 65536"});
  EXPECT_EQ(chip.hardware.mxu.rows, 65536);
  EXPECT_INPUT_ERROR(with("hbm.timing.tRFC=5us"), "hbm.timing.tREFI is 3.9 us");
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"mxu.model=clocked", "mxu.rows=65536", "mxu.cols=256"}),
                     "timed");
}

TEST(Overrides, WarnOfKeysThatIdealMemoryBypasses) {
  EXPECT_THAT(unused_key_warnings(load_chip("textbook", {"hbm.bandwidth=1GB/s"})),
              ElementsAre(HasSubstr("hbm.bandwidth has no effect")));
  EXPECT_THAT(unused_key_warnings(from_text("extends: textbook\ndma.setup: 1 ns")),
              ElementsAre(HasSubstr("chip.yaml:2")));
  EXPECT_THAT(
      unused_key_warnings(load_chip("textbook", {"hbm.bandwidth=1GB/s", "hbm.model=transfer"})),
      IsEmpty());
  EXPECT_THAT(unused_key_warnings(with("hbm.model=ideal")), IsEmpty());
}

TEST(HbmChecks, ImpossibleGeometryAndTimingsNameTheKeysAndTheFix) {
  EXPECT_INPUT_ERROR(with("hbm.burst_length=3"), "hbm.burst_length is 3", "even");
  EXPECT_INPUT_ERROR(with("hbm.row_size=1000B"), "hbm.row_size", "multiple", "(32 B)");
  EXPECT_INPUT_ERROR(with("hbm.row_size=16B"), "hbm.row_size", "(32 B)");
  EXPECT_INPUT_ERROR(with("hbm.burst_length=8"), "tCCD_S is 2", "hbm.burst_length (4 clocks)");
  EXPECT_INPUT_ERROR(with("hbm.timing.tCCD_L=1"), "tCCD_L is 1 clock,", "tCCD_S (2 clocks)");
  EXPECT_INPUT_ERROR(with("hbm.timing.tRRD_L=3ns"), "tRRD_L is 3 ns", "tRRD_S (4 ns)");
  EXPECT_INPUT_ERROR(with("hbm.timing.tWTR_L=5ns"), "tWTR_L is 5 ns", "tWTR_S (6 ns)");
  EXPECT_INPUT_ERROR(with("hbm.timing.tRAS=13ns"), "tRAS is 13 ns", "tRCD_RD (14 ns)");
  EXPECT_INPUT_ERROR(with("hbm.timing.tRCD_WR=35ns"), "tRAS is 34 ns", "tRCD_WR (35 ns)");
  // tRFC + tRAS + tRP = 350 + 34 + 14.
  EXPECT_INPUT_ERROR(with("hbm.timing.tREFI=390ns"), "tREFI is 390 ns", "tRFC", "398 ns");
  EXPECT_INPUT_ERROR(with("hbm.mapping=row-bank-column"), "hbm.mapping", "each of channel");
}

TEST(HbmChecks, BandwidthMayFallUntilOneBurstFillsARefreshInterval) {
  // A write takes 7 clocks from REF to REF, and 512 B a clock x 7 / 3.9 us is 918.97 MB/s.
  EXPECT_NO_THROW(with("hbm.bandwidth=919MB/s"));
  EXPECT_INPUT_ERROR(with("hbm.bandwidth=918MB/s"), "hbm.bandwidth is 918 MB/s", "tREFI");
  EXPECT_NO_THROW(load_chip("tpu-v3", {"hbm.bandwidth=100MB/s", "hbm.channels=1", "hbm.stacks=1"}));
}

TEST(Presets, TheMemoryOfATpuV1RunsAtTheClockOfDdr3At2133) {
  const HbmSpec hbm = load_chip("ddr3-tpu-v1").hardware.hbm;
  EXPECT_NEAR(hbm.clock_picoseconds(), 938, 5);
  EXPECT_EQ(hbm.clocks(hbm.timing.cl), 14);
  EXPECT_EQ(hbm.burst_bytes(), Bytes(64));
}

TEST(ChipKeys, EachSetsAFieldOfItsOwn) {
  const ChipConfig defaults;
  for (const ChipKey& key : chip_keys()) {
    if (key.name == "hbm.standard") {
      continue;  // It stands for many keys.
    }
    std::string text = setting_text(key.value(defaults));
    if (!key.domain.names.empty()) {
      text = key.domain.names.back();
    } else if (key.name == "hbm.mapping") {
      text = "row-channel-group-bank-column";
    } else if (key.name.ends_with("voltage")) {
      text = "1 V";
    } else if (key.name == "mxu.sparsity") {
      text = "1:8";
    } else if (key.name.starts_with("dvfs.")
                   ? key.name.ends_with("_percent")
                   : std::holds_alternative<double>(key.value(defaults)) &&
                         key.section() == "area") {
      text = std::to_string(key.domain.range.max);
    } else if (text == "unlimited") {
      text = key.name == "host.ram" ? "3 GB" : "3 B/cycle";
    } else if (text == "true" || text == "false") {
      text = text == "true" ? "false" : "true";
    } else {
      text.replace(0, text.find(' '), "3");
    }
    ChipConfig chip;
    key.set(chip, text, "test");
    for (const ChipKey& other : chip_keys()) {
      EXPECT_EQ(other.value(chip) != other.value(defaults), &other == &key) << key.name;
    }
  }
}

TEST(ChipKeys, RangesHoldForAChipBuiltInCode) {
  ChipConfig chip;
  chip.hardware.hbm.channels = 0;
  EXPECT_INPUT_ERROR(check_chip(chip, "point 3"), "point 3: hbm.channels", "at least 1");
}

TEST(ChipFiles, NestedAndDottedKeysOverrideWhatTheyExtend) {
  const TempDir dir;
  dir.write("base/wide.yaml", "extends: tpu-v3\nmxu: {cols: 256, rows: 8, Dataflow: OS}\n");
  const ChipConfig chip = load_chip(
      dir.write("top/mine.yaml", "format: 1\nextends: ../base/wide.yaml\nmxu.rows: 32\n"));
  EXPECT_EQ(chip.hardware.mxu.rows, 32);
  EXPECT_EQ(chip.hardware.mxu.cols, 256);
  EXPECT_EQ(chip.hardware.mxu.count, 2);
  EXPECT_EQ(chip.hardware.mxu.dataflow, Dataflow::OutputStationary);
  EXPECT_EQ(chip.name, "mine");
  EXPECT_EQ(chip.description, "Based on wide");
}

TEST(ChipFiles, AResultGivesItsChip) {
  const std::string chip = R"({"name": "x", "mxu": {"overlap": false}, "clock": "2 GHz"})";
  for (const std::string& json : {chip, R"({"format": 1, "total": {}, "chip": )" + chip + "}"}) {
    EXPECT_EQ(from_text(json).hardware.clock.count(), 2'000'000'000);
    EXPECT_FALSE(from_text(json).hardware.mxu.overlap);
  }
}

TEST(ChipFiles, AnyNameSurvivesPrinting) {
  for (const char* name : {"", "null", "a: b # c", "\"q\" \\ \n\t", "- [x]", "é ", "*a"}) {
    ChipConfig chip;
    chip.name = name;
    EXPECT_EQ(from_text(chip_yaml(chip)).name, name);
  }
}

TEST(ChipFiles, MistakesNameTheLineAndTheFix) {
  EXPECT_INPUT_ERROR(from_text("mxu:\n  colls: 4"), "chip.yaml:2", "did you mean 'mxu.cols'");
  EXPECT_INPUT_ERROR(from_text("hmb: {capacity: 1 GiB}"), "did you mean 'hbm.capacity'");
  EXPECT_INPUT_ERROR(from_text("extend: tpu-v3"), "did you mean 'extends'");
  EXPECT_INPUT_ERROR(from_text("mxu: {rows: 4}\nmxu.rows: 8"), "chip.yaml:2", "already set");
  EXPECT_INPUT_ERROR(from_text("mxu: 4"), "chip.yaml:1: mxu", "expected a map");
  EXPECT_INPUT_ERROR(from_text("clock:\nname: x"), "chip.yaml:1: clock", "found nothing");
  EXPECT_INPUT_ERROR(from_text("clock: {value: 1}"), "chip.yaml:1");
  EXPECT_INPUT_ERROR(from_text(""), "chip.yaml:1", "expected a map");
  EXPECT_INPUT_ERROR(from_text("links: 4\nformat: 2"), "format 2 is newer than format 1");
  EXPECT_INPUT_ERROR(from_text("extends: tpuv3"), "chip.yaml:1: extends", "did you mean 'tpu-v3'");
  EXPECT_INPUT_ERROR(load_chip("absent.yaml"), "no file 'absent.yaml'", "tpu-v3");
}

TEST(ChipFiles, CyclesAndEndlessChainsAreRefused) {
  const TempDir dir;
  dir.write("a.yaml", "extends: ./b.yaml");
  EXPECT_INPUT_ERROR(load_chip(dir.write("b.yaml", "extends: a.yaml")), "a.yaml:1", "cycle");
  for (int i = 0; i < 40; ++i) {
    dir.write(std::to_string(i), fmt::format("extends: {}", i + 1));
  }
  EXPECT_INPUT_ERROR(load_chip(dir.path("0")), "more than 32 'extends'");
}

TEST(ChipManual, ListsTheKeysOfTheTable) {
  const std::string path = TPUSIM_SOURCE_DIR "/docs/reference/chips.md";
  std::string page = read_text_file(path);
  const size_t begin = page.find('\n', page.find("<!-- From sim/config/chip_keys.cpp")) + 1;
  const size_t length = page.find("<!-- End of the table of keys") - begin;
  const std::string table = "\n" + chip_key_reference() + "\n";
  if (std::getenv("TPUSIM_UPDATE_DOCS") != nullptr) {
    write_file(path, page.replace(begin, length, table));
    GTEST_SKIP() << "rewrote " << path;
  }
  EXPECT_EQ(page.substr(begin, length), table) << "run with TPUSIM_UPDATE_DOCS=1 to rewrite it";
}

TEST(ChipLimits, ManyTinyClockedArraysAreRefusedByTheirMemory) {
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"mxu.model=clocked", "mxu.rows=1", "mxu.cols=1",
                                          "mxu.count=65536", "cores=64"}),
                     "host's memory", "timed");
}

}  // namespace
}  // namespace tpusim
