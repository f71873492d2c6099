// The wired model, and the waveforms of both models that have registers.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <limits>
#include <map>
#include <sstream>

#include "sim/report/vcd.h"
#include "sim/support/files.h"
#include "tests/models/array/array_driver.h"
#include "tests/support/grid_recorder.h"
#include "tests/support/input_error.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using Limits = std::numeric_limits<float>;

float random_operand(std::mt19937& random, DataType type) {
  const std::array kSpecials{Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(),
                             -0.0F};
  if (type == DataType::Int8) {
    return static_cast<float>(draw(random, -128, 127));
  }
  return draw(random, 0, 100) == 0 ? kSpecials[draw(random, 0, kSpecials.size() - 1)]
                                   : static_cast<float>(draw(random, -9999, 9999)) / 77;
}

struct Outcome {
  GridRecorder registers;
  std::vector<Completion> completions;
  std::vector<float> sums;
};

/// Three blocks that depend on the seed alone, on arrays that do too.
Outcome run_seed(int seed, MxuModel model) {
  std::mt19937 random(seed);
  MxuSpec mxu = random_mxu(random);
  mxu.rows = (mxu.rows - 1) % 9 + 1;
  mxu.cols = (mxu.cols - 1) % 19 + 1;
  const DataType type = std::array{DataType::BFloat16, DataType::Float16, DataType::Float32,
                                   DataType::Int8}[draw(random, 0, 3)];
  mxu.rate[type] = std::array{1.0, 1.0, 2.0, 0.5}[draw(random, 0, 3)];
  constexpr int64_t kSide = 40;
  std::vector<float> operands(2 * kSide * kSide);
  std::ranges::generate(operands, [&] { return random_operand(random, type); });
  Outcome outcome{GridRecorder(is_floating(type)), {}, std::vector<float>(3 * kSide * kSide)};
  std::vector<Submission> blocks;
  for (int64_t block = 0; block < 3; ++block) {
    blocks.push_back({.block = {.m = draw(random, 1, 2 * mxu.rows + 2),
                                .n = draw(random, 1, 2 * mxu.cols + 2),
                                .k = draw(random, 1, 3 * mxu.rows + 2),
                                .type = type,
                                .values = {{operands.data(), kSide, 1},
                                           {&operands[kSide * kSide], kSide, 1},
                                           {&outcome.sums[block * kSide * kSide], kSide, 1}}},
                      .stalls = Cycles(draw(random, 0, 1) * 9),
                      .delay = Cycles(draw(random, 0, 80)),
                      .when_idle = draw(random, 0, 3) == 0});
  }
  outcome.completions = run_blocks(mxu, model, blocks, &outcome.registers);
  return outcome;
}

TEST(Wired, HoldsTheBitsOfClockedInEveryCycleAndTakesTheCyclesOfTimed) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Outcome wired = run_seed(seed, MxuModel::Wired);
    const Outcome clocked = run_seed(seed, MxuModel::Clocked);
    ASSERT_TRUE(wired.registers.matches(clocked.registers));
    ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(wired.sums)),
                                   std::as_bytes(std::span(clocked.sums))));
    ASSERT_EQ(wired.completions, clocked.completions);
    ASSERT_EQ(wired.completions, run_seed(seed, MxuModel::Timed).completions);
  }
}

TEST(Wired, ItsClockStopsBetweenBlocks) {
  GridRecorder recorder;
  run_blocks({.rows = 2, .cols = 2}, MxuModel::Wired,
             {{.block = {.m = 2}}, {.block = {.m = 2}, .delay = Cycles(1000)}}, &recorder);
  EXPECT_EQ(recorder.cycles(), 2 * 6);  // 2R + C + M - 2 each
}

/// The changes of a signal, by picosecond.
using Changes = std::map<int64_t, double>;
using Waves = std::map<std::string, Changes>;

Waves parse_vcd(const std::string& text) {
  Waves waves;
  std::map<std::string, std::string> names;
  std::string scope;
  int64_t time = 0;
  std::istringstream in(text);
  std::string word;
  std::string code;
  while (in >> word && word != "$enddefinitions") {
    if (word == "$scope") {
      in >> word >> word;
      scope += word + ".";
    } else if (word == "$upscope") {
      scope.resize(scope.rfind('.', scope.size() - 2) + 1);
    } else if (word == "$var") {
      in >> word >> word >> code >> word;
      names[code] = scope + word;
    }
  }
  while (in >> word) {
    const std::string rest = word.substr(1);
    if (word[0] == '#') {
      time = std::stoll(rest);
    } else if (word[0] == 'r' || word[0] == 'b') {
      in >> code;
      waves[names.at(code)][time] =
          word[0] == 'r' ? std::stod(rest) : static_cast<int32_t>(std::stoull(rest, nullptr, 2));
    } else if (word[0] != '$') {
      waves[names.at(rest)][time] = word[0] - '0';
    }
  }
  return waves;
}

class Vcd : public testing::Test {
 protected:
  /// Multiplies two 2x2 matrices, at 1 GHz.
  Waves dump(const VcdOptions& options, MxuModel model = MxuModel::Wired) {
    std::array<float, 4> sums{};
    VcdWriter writer(path_, mxu_, Clock(Hertz(1'000'000'000)), options);
    run_blocks(mxu_, model,
               {{{.m = 2,
                  .n = 2,
                  .k = 2,
                  .type = options.type,
                  .values = {{lhs_.data(), 2, 1}, {rhs_.data(), 2, 1}, {sums.data(), 2, 1}}}}},
               &writer);
    EXPECT_FALSE(std::filesystem::exists(path_));
    writer.finish();
    return parse_vcd(read_text_file(path_));
  }

  Waves through_gtkwave() {
    const std::string fst = folder_.path("grid.fst");
    EXPECT_EQ(run_program({"vcd2fst", path_, fst}).status, 0);
    return parse_vcd(run_program({"fst2vcd", fst}).out);
  }

  TempDir folder_;
  std::string path_ = folder_.path("grid.vcd");
  MxuSpec mxu_{.rows = 2, .cols = 2};
  std::array<float, 4> lhs_{1, 2, 3, 4};
  std::array<float, 4> rhs_{5, 6, 7, 8};
};

// PE (r, c) latches its weight in cycle r + c, and meets row m of the inputs in cycle 2 + m + r +
// c.
TEST_F(Vcd, ShowsAWeightStationaryProductAsWorkedOnPaper) {
  for (const MxuModel model : {MxuModel::Clocked, MxuModel::Wired}) {
    Waves waves = dump({}, model);
    EXPECT_EQ(waves["mxu.array_0.west_1"], (Changes{{0, 0}, {3000, 2}, {4000, 4}, {5000, 0}}));
    EXPECT_EQ(waves["mxu.array_0.pe_0_0.southbound"],
              (Changes{{0, 0}, {2000, 5}, {3000, 15}, {4000, 0}}));
    EXPECT_EQ(waves["mxu.array_0.pe_1_1.latch"], (Changes{{0, 0}, {2000, 1}, {3000, 0}}));
    EXPECT_EQ(waves["mxu.array_0.pe_1_1.shadow"], (Changes{{0, 0}, {2000, 8}}));
    EXPECT_EQ(waves["mxu.array_0.pe_1_1.held"], (Changes{{0, 0}, {4000, 8}}));
    EXPECT_EQ(waves["mxu.array_0.south_1"], (Changes{{0, 0}, {4000, 22}, {5000, 50}}));
    EXPECT_EQ(waves["mxu.array_0.south_valid_0"], (Changes{{0, 0}, {3000, 1}, {5000, 0}}));
    std::filesystem::remove(path_);
  }
}

TEST_F(Vcd, ShowsAnOutputStationarySumGrowInPlace) {
  mxu_.dataflow = Dataflow::OutputStationary;
  EXPECT_EQ(dump({})["mxu.array_0.pe_1_1.held"], (Changes{{0, 0}, {2000, 18}, {3000, 50}}));
}

TEST_F(Vcd, ComesBackUnchangedFromGtkwavesConverters) {
  mxu_ = {.count = 2, .rows = 3, .cols = 2};
  lhs_ = {0.15625F, -2, Limits::infinity(), 4};
  const Waves waves = dump({});
  EXPECT_EQ(waves.size(), 2 + 2 * (2 + 3 + 3 * 2 + 12 * 6));
  EXPECT_EQ(through_gtkwave(), waves);
}

TEST_F(Vcd, ShowsInt8AsSignedIntegers) {
  mxu_.rate[DataType::Int8] = 1;
  lhs_ = {1, -2, 3, 4};
  dump({.type = DataType::Int8});
  EXPECT_EQ(through_gtkwave()["mxu.array_0.south_1"], (Changes{{0, 0}, {4000, -10}, {5000, 50}}));
  EXPECT_EQ(through_gtkwave()["mxu.array_0.west_1"],
            (Changes{{0, 0}, {3000, -2}, {4000, 4}, {5000, 0}}));
}

TEST_F(Vcd, KeepsToItsWindowAndItsPes) {
  Waves waves = dump({.cycles = {3, 4}, .rows = {1, 1}, .cols = {1}});
  EXPECT_EQ(waves.size(), 2 + 2 + 1 + 3 + 12);
  EXPECT_EQ(waves["mxu.cycle"], (Changes{{3000, 3}, {4000, 4}}));
  EXPECT_EQ(waves["mxu.clock"], (Changes{{3000, 1}, {3500, 0}, {4000, 1}, {4500, 0}}));
  EXPECT_EQ(waves["mxu.array_0.pe_1_1.shadow"], (Changes{{3000, 8}}));
}

TEST_F(Vcd, RefusesABadSelectionAndLeavesNoFile) {
  EXPECT_INPUT_ERROR(dump({.rows = {0, 2}}), "--vcd-rows", "LAST <= 1");
  EXPECT_INPUT_ERROR(dump({.cols = {2}}), "--vcd-cols", "LAST <= 1");
  EXPECT_INPUT_ERROR(dump({.arrays = {-1, 0}}), "--vcd-arrays", "0 <= FIRST");
  EXPECT_INPUT_ERROR(dump({.cycles = {4, 3}}), "--vcd-cycles", "FIRST <= LAST");
  EXPECT_INPUT_ERROR(dump({.cycles = {6}}), "--vcd-cycles", "their last is 5");
  EXPECT_INPUT_ERROR(dump({.max_bytes = 100}), "exceeds 100 bytes", "--vcd-cycles");
  EXPECT_INPUT_ERROR(dump({}, MxuModel::Timed), "clocked or wired");
  mxu_ = {.rows = 64, .cols = 65};
  EXPECT_INPUT_ERROR(dump({}), "4160 PEs", "--vcd-rows");
  path_ = folder_.path();
  EXPECT_INPUT_ERROR(dump({.rows = {0, 0}}), "cannot write");
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

}  // namespace
}  // namespace tpusim
