#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "sim/studies/values/npy.h"
#include "sim/studies/values/operands.h"
#include "sim/studies/values/product.h"
#include "tests/sim/studies/values/npy_file.h"
#include "tests/support/input_error.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

using testing::Each;
using testing::ElementsAre;
using Values = std::vector<double>;
using Overrides = std::vector<std::string>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Values parsed(const std::string& bytes) { return parse_npy(bytes, "a.npy").values; }

TEST(Npy, ReadsEveryTypeInEveryVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    const auto read = [&](const std::string& descr, const std::string& data) {
      return parsed(npy_file(descr, "(1, 2)", data, version));
    };
    EXPECT_THAT(read("<f2", raw_bytes<uint16_t>({0xc100, 1})), ElementsAre(-2.5, 0x1p-24));
    EXPECT_THAT(read("<f4", raw_bytes<float>({1.5F, -3})), ElementsAre(1.5, -3));
    EXPECT_THAT(read("<f8", raw_bytes<double>({0.1, 1e300})), ElementsAre(0.1, 1e300));
    EXPECT_THAT(read("|i1", "\x80\x7f"), ElementsAre(-128, 127));
    EXPECT_THAT(read("<V2", raw_bytes<uint16_t>({0xc020, 0x3f80})), ElementsAre(-2.5, 1));
    EXPECT_THAT(read("|u1", "\x80\x7f"), ElementsAre(128, 127));
    EXPECT_THAT(read("<i2", raw_bytes<int16_t>({-300, 7})), ElementsAre(-300, 7));
    EXPECT_THAT(read("<i8", raw_bytes<int64_t>({-5, 9})), ElementsAre(-5, 9));
    EXPECT_THAT(read(">f2", std::string("\xc1\0\0\1", 4)), ElementsAre(-2.5, 0x1p-24));
  }
}

TEST(Npy, ReadsFortranOrderFromAHeaderInAnotherStyle) {
  EXPECT_THAT(parsed(npy_with_header(R"({"shape":(2L,3L,),"fortran_order":True,"descr":"i1"})",
                                     "\1\2\3\4\5\6")),
              ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST(Npy, RefusesAFileCutAnywhere) {
  const std::string whole = npy_file("<f4", "(1, 2)", raw_bytes<float>({1, 2}));
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_INPUT_ERROR(parsed(whole.substr(0, length)), "a.npy", "truncated");
  }
  EXPECT_INPUT_ERROR(parsed(whole + whole), "goes on after its array");
}

TEST(Npy, RefusesWhatIsNotASupportedMatrix) {
  EXPECT_INPUT_ERROR(parsed("1,2\n3,4\n"), "not a .npy file");
  EXPECT_INPUT_ERROR(parsed("PK\3\4"), ".npz");
  EXPECT_INPUT_ERROR(parsed(npy_file("<c8", "(1, 1)", "12345678")), "'<c8'", "astype");
  EXPECT_INPUT_ERROR(parsed(npy_file("|i1", "(1, 1)", "1", 4)), "version 4.0");
  EXPECT_INPUT_ERROR(parsed(npy_file("|i1", "(2,)", "12")), "(2)", "reshape");
  EXPECT_INPUT_ERROR(parsed(npy_file("|i1", "(0, 2)", "")), "(0, 2)");
  EXPECT_INPUT_ERROR(parsed(npy_file("|i1", "(-1, 2)", "")), "damaged");
  EXPECT_INPUT_ERROR(parsed(npy_file("|i1", "(4294967296, 4294967296)", "")), "truncated");
  EXPECT_INPUT_ERROR(parsed(npy_with_header("{'descr': [('x', '<f4')]}", "")), "structured");
  EXPECT_INPUT_ERROR(parsed(npy_with_header("{'descr': '<f4'}", "")), "fortran_order");
}

TEST(Npy, WritesWhatNumPyWrites) {
  const auto expected = [](const std::string& descr, const std::string& data) {
    std::string header = "{'descr': '" + descr + "', 'fortran_order': False, 'shape': (1, 2), }";
    header.resize(117, ' ');
    return npy_with_header(header, data);
  };
  EXPECT_EQ(format_npy({"", 1, 2, DataType::Float32, {1.5, -2}}),
            expected("<f4", raw_bytes<float>({1.5F, -2})));
  EXPECT_EQ(format_npy({"", 1, 2, DataType::Int32, {16'777'217, -2}}),
            expected("<i4", raw_bytes<int32_t>({16'777'217, -2})));
}

TEST(Operands, FollowTheSequenceThatTheStandardFixes) {
  // The C++ standard gives the 10,000th number of mt19937_64 from the seed 5489.
  const double unit = 9981545732273789042.0 * 0x1p-63 - 1;
  EXPECT_EQ(make_operands({.m = 10'000, .seed = 5489, .scale = 4}).lhs.values.back(),
            static_cast<float>(4 * unit));
}

TEST(Operands, AreWholeNumbersWithinTheScaleForInt8) {
  const Values values =
      make_operands({.m = 100, .scale = 1, .integers = DataType::Int8}).lhs.values;
  EXPECT_THAT(values, Each(testing::AnyOf(-1, 0, 1)));
  EXPECT_THAT(values, testing::IsSupersetOf({-1, 0, 1}));
}

TEST(Operands, CountTheLossesOfBothRoundings) {
  const Matrix matrix{
      "a", 1, 9, DataType::Float32, {0, 1e-8, 1e-40, 1e-300, 7e4, 3.4e38, 1e300, kInfinity, kNan}};
  const auto losses = [&](DataType stored, DataType multiplied) {
    RoundingLosses counted;
    store(matrix, stored, multiplied, counted);
    return std::pair<int, int>(counted.overflowed, counted.flushed);
  };
  EXPECT_EQ(losses(DataType::Float32, DataType::Float32), std::pair(1, 1));
  EXPECT_EQ(losses(DataType::Float32, DataType::BFloat16), std::pair(2, 2));
  EXPECT_EQ(losses(DataType::Float16, DataType::BFloat16), std::pair(3, 3));
}

TEST(Error, IsTheLargestAndTheFrobeniusRatioAtAnyMagnitude) {
  for (const double unit : {1.0, 0x1p-600, 0x1p600}) {
    const ErrorFigures error =
        measure_error(Values{9 * unit, 12 * unit}, Values{6 * unit, 8 * unit});
    EXPECT_EQ(error.max_absolute, 4 * unit);
    EXPECT_DOUBLE_EQ(error.relative, 0.5);
  }
  EXPECT_EQ(measure_error(Values{0}, Values{0}).relative, 0);
  EXPECT_EQ(measure_error(Values{1}, Values{0}).relative, kInfinity);
}

TEST(Error, IsInfiniteOnlyWhereInfinitiesOrNanDisagree) {
  const ErrorFigures same = measure_error(Values{kNan, kInfinity, 3}, Values{kNan, kInfinity, 2});
  EXPECT_EQ(same.relative, 0.5);
  EXPECT_EQ(same.not_finite, 2);
  EXPECT_EQ(measure_error(Values{kNan}, Values{1}).max_absolute, kInfinity);
  EXPECT_EQ(measure_error(Values{-kInfinity}, Values{kInfinity}).relative, kInfinity);
}

/// Sums of `fold` products at a time, added in ascending order.
template <typename Sum, typename Round>
Values plain_product(const Operands& operands, int64_t fold, Round round) {
  const auto& [lhs, rhs] = operands;
  Values product;
  for (int64_t at = 0; at < lhs.rows * rhs.cols; ++at) {
    Sum total = 0;
    for (int64_t first = 0; first < lhs.cols; first += fold) {
      Sum sum = 0;
      for (int64_t k = first; k < std::min(first + fold, lhs.cols); ++k) {
        sum += round(lhs.values[at / rhs.cols * lhs.cols + k]) *
               round(rhs.values[k * rhs.cols + at % rhs.cols]);
      }
      total += sum;
    }
    product.push_back(total);
  }
  return product;
}

float eight_bits(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return static_cast<float>(std::ldexp(std::rint(fraction * 256), exponent - 8));
}

TEST(Reference, HasTheBitsOfThreeLoops) {
  const Operands operands = make_operands({.m = 5, .n = 37, .k = 19});
  EXPECT_EQ(reference_product(operands), plain_product<double>(operands, 19, std::identity()));
}

ChipConfig small_chip(Overrides overrides = {}) {
  overrides.insert(overrides.begin(), {"mxu.model=clocked", "mxu.rows=8", "mxu.cols=4"});
  return load_chip("tpu-v3", overrides);
}

TEST(Product, HasThePlainBitsAndTheTimedCyclesUnderEveryMemory) {
  const std::vector<Overrides> memories{{},
                                        {"hbm.model=ideal"},
                                        {"vmem.capacity=32KiB"},
                                        {"vmem.capacity=48KiB", "hbm.bandwidth=20GB/s"},
                                        {"vmem.bandwidth=8B/cycle"},
                                        {"compiler.swap_operands=false"}};
  Random random(3);
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const std::string dataflow = std::array{"ws", "os", "is"}[seed % 3];
    const Operands operands = make_operands(
        {random.log_between(1, 150), random.log_between(1, 150), random.between(1, 400), seed});
    const Values expected = plain_product<float>(operands, dataflow == "os" ? 400 : 8, eight_bits);
    for (Overrides overrides : memories) {
      overrides.push_back("mxu.dataflow=" + dataflow);
      SCOPED_TRACE(testing::PrintToString(std::pair(seed, overrides)));
      ChipConfig chip = small_chip(overrides);
      const Product product = multiply(operands, chip);
      ASSERT_TRUE(product.sums.values == expected);
      chip.hardware.mxu.model = MxuModel::Timed;
      ASSERT_EQ(product.result.total.cycles,
                simulate(chip, {.workload = product.result.workload_name}).total.cycles);
    }
  }
}

TEST(Product, HasTheSameBitsWhenTheTilerSwapsTheOperands) {
  // One row against many columns leaves a weight-stationary array loading most of the time.
  const Operands operands = make_operands({.m = 2, .n = 300, .k = 50});
  const auto run = [&](const std::string& swap) {
    return multiply(operands, small_chip({"hbm.model=ideal", "compiler.swap_operands=" + swap}));
  };
  const Product swapped = run("true");
  EXPECT_LT(swapped.result.total.cycles, run("false").result.total.cycles);
  EXPECT_EQ(swapped.sums.values, plain_product<float>(operands, 8, eight_bits));
}

TEST(Product, IsExactInInt8WhetherOrNotThatIsNative) {
  const Operands operands = make_operands({.m = 9, .n = 7, .k = 50, .integers = DataType::Int8});
  for (const double rate : {0, 1, 2}) {
    ChipConfig chip = small_chip();
    chip.hardware.mxu.rate[DataType::Int8] = rate;
    const Matrix sums = multiply(operands, chip).sums;
    EXPECT_EQ(sums.type, DataType::Int32);
    EXPECT_EQ(sums.values, plain_product<double>(operands, 50, std::identity()));
  }
}

TEST(Product, GainsBitsWithEachMatmulPrecision) {
  const Operands operands = make_operands({.m = 16, .n = 16, .k = 16});
  const auto error = [&](MatmulPrecision passes) {
    return multiply(operands, small_chip(), {.compile = {Precision::Float32, passes}})
        .error.relative;
  };
  EXPECT_NEAR(std::log2(error(MatmulPrecision::Default)), -9, 1.5);
  EXPECT_NEAR(std::log2(error(MatmulPrecision::High)), -18, 1.5);
  EXPECT_LT(std::log2(error(MatmulPrecision::Highest)), -22);
}

TEST(Product, RefusesTypesThatDoNotGoTogether) {
  const Matrix floats{"f.npy", 1, 1, DataType::Float32, {0.5}};
  const Matrix integers{"i.npy", 1, 1, DataType::Int8, {3}};
  ChipConfig chip = small_chip();
  EXPECT_INPUT_ERROR(multiply({floats, integers}, chip), "i.npy holds int8", "--precision");
  EXPECT_THAT(multiply({floats, integers}, chip, {.compile = {Precision::BFloat16}}).sums.values,
              ElementsAre(1.5));
  EXPECT_INPUT_ERROR(multiply({floats, floats}, chip, {.compile = {Precision::Int8}}),
                     "f.npy: element [0, 0] is 0.5");
  chip.hardware.mxu.rate = {};
  chip.hardware.mxu.rate[DataType::Int8] = 1;
  EXPECT_INPUT_ERROR(multiply({floats, floats}, chip), "only int8");
}

}  // namespace
}  // namespace tpusim
