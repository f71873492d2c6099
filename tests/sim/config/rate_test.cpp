#include <gtest/gtest.h>

#include "sim/config/chip_config.h"
#include "sim/config/chip_keys.h"
#include "sim/support/error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

double int8_rate(const std::string& text) {
  return load_chip("tpu-v3", {"mxu.rate.int8=" + text}).hardware.mxu.rate[DataType::Int8];
}

TEST(Rates, AreWholeNumbersOrTheirReciprocals) {
  for (const auto& [text, rate] :
       {std::pair{"2", 2.0}, {"1/8", 0.125}, {"0.125", 0.125}, {"0", 0.0}, {"None", 0.0}}) {
    EXPECT_EQ(int8_rate(text), rate) << text;
  }
}

TEST(Rates, OtherValuesAreRefused) {
  for (const char* text : {"1.5", "0.3", "2/3", "-1", "1/0", "0/0", "65", "1/65", "fast", ""}) {
    EXPECT_THROW(int8_rate(text), InputError) << text;
  }
}

TEST(Rates, SomeTypeMustBeNative) {
  EXPECT_THROW(load_chip("tpu-v3", {"mxu.rate.bfloat16=0"}), InputError);
}

TEST(Rates, NestThreeDeepInAPrintedChipThatReadsBack) {
  const ChipConfig chip = load_chip("tpu-v3", {"mxu.rate.float32=1/3", "mxu.rate.int8=2"});
  const std::string yaml = chip_yaml(chip);
  EXPECT_NE(yaml.find("\n  rate:\n    bfloat16: 1"), std::string::npos) << yaml;
  const TempDir folder;
  EXPECT_EQ(load_chip(folder.write("chip.yaml", yaml)).hardware.mxu.rate, chip.hardware.mxu.rate);
}

}  // namespace
}  // namespace tpusim
