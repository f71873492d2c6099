#include <fmt/format.h>
#include <gmock/gmock.h>

#include "models/numerics/rounding.h"
#include "sim/studies/values/product.h"

namespace tpusim {
namespace {

/// From the formats' definition: a sign, an exponent with a bias, and a fraction.
float decode(DataType type, int code) {
  const bool e4m3 = type == DataType::Float8;
  const int fraction_bits = e4m3 ? 3 : 2;
  const int exponent = (code & 0x7f) >> fraction_bits;
  const int fraction = code & ((1 << fraction_bits) - 1);
  float value = std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << fraction_bits : 0)),
                           std::max(exponent, 1) - (e4m3 ? 7 : 15) - fraction_bits);
  if ((code & 0x7f) > (e4m3 ? 0x7e : 0x7b)) {
    value = (code & 0x7f) == 0x7c ? INFINITY : NAN;
  }
  return code >= 0x80 ? -value : value;
}

class Fp8 : public testing::TestWithParam<DataType> {};

TEST_P(Fp8, All256ValuesSurviveAndWhatLiesBetweenRoundsToTheNearestEven) {
  const DataType type = GetParam();
  for (int code = 0; code < 256; ++code) {
    const float value = decode(type, code);
    EXPECT_THAT(round_to(type, value), testing::NanSensitiveFloatEq(value)) << code;
    const float next = decode(type, code + 1);
    if (std::isfinite(value) && std::isfinite(next)) {
      const float middle = (value + next) / 2;
      EXPECT_EQ(round_to(type, middle), code % 2 == 0 ? value : next) << code;
      EXPECT_EQ(round_to(type, std::nextafter(middle, value)), value) << code;
      EXPECT_EQ(round_to(type, std::nextafter(middle, next)), next) << code;
    }
  }
  EXPECT_TRUE(std::signbit(round_to(type, -1e-20F)));
  EXPECT_THAT(round_to(type, 1e6F),
              testing::NanSensitiveFloatEq(type == DataType::Float8 ? NAN : INFINITY));
}

INSTANTIATE_TEST_SUITE_P(Formats, Fp8, testing::Values(DataType::Float8, DataType::Float8E5M2));

TEST(NarrowValues, GoThroughBothGridsBitForBit) {
  for (const Precision precision : {Precision::Float8, Precision::Float8E5M2, Precision::Int4}) {
    const DataType type = compute_type(precision);
    const Operands operands =
        make_operands({5, 7, 33, 1, 7, is_floating(type) ? std::nullopt : std::optional(type)});
    // Under os, each sum is one chain in ascending k.
    std::vector<double> expected;
    for (int64_t at = 0; at < 35; ++at) {
      float sum = 0;
      for (int64_t k = 0; k < 33; ++k) {
        sum += round_to(type, static_cast<float>(operands.lhs.values[at / 7 * 33 + k])) *
               round_to(type, static_cast<float>(operands.rhs.values[k * 7 + at % 7]));
      }
      expected.push_back(sum);
    }
    for (const char* model : {"mxu.model=clocked", "mxu.model=wired"}) {
      const ChipConfig chip = load_chip(
          "tpu-v5e", {model, "mxu.rows=4", "mxu.cols=4", "mxu.count=1", "mxu.dataflow=os"});
      const Product product = multiply(operands, chip, {.compile = {.precision = precision}});
      EXPECT_EQ(product.types.multiplied, type);
      EXPECT_EQ(product.sums.values, expected) << kDataTypeNames[type];
    }
  }
}

}  // namespace
}  // namespace tpusim
