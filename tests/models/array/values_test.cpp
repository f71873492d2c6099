#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "models/array/pe_grid.h"
#include "models/array/unclocked.h"
#include "models/numerics/rounding.h"
#include "tests/models/array/array_driver.h"

namespace tpusim {
namespace {

using Limits = std::numeric_limits<float>;

uint32_t bits(float value) { return std::bit_cast<uint32_t>(value); }

/// Rounds to 8 significant bits by arithmetic, where the product works on the bits.
float reference_bfloat16(float value) {
  if (!std::isfinite(value)) {
    return value;
  }
  if (std::fabs(value) < Limits::min()) {
    return std::copysign(0.0F, value);
  }
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

TEST(BFloat16, RoundsEveryValueAndEveryTieToNearestEven) {
  for (uint32_t upper = 0; upper <= 0xffff; ++upper) {
    for (const uint32_t lower : {0x0000, 0x0001, 0x7fff, 0x8000, 0x8001, 0xffff}) {
      const auto value = std::bit_cast<float>(upper << 16 | lower);
      const float rounded = round_to_bfloat16(value);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(rounded) && (bits(rounded) & 0xffff) == 0
                                    : bits(rounded) == bits(reference_bfloat16(value)))
          << std::hex << bits(value) << " became " << bits(rounded);
    }
  }
}

/// The magnitude of an fp16 encoding by the standard's formula, which gives 2^16 for infinity's.
float float16_magnitude(int code) {
  const int exponent = code / 1024;
  return std::ldexp(static_cast<float>(code % 1024 + (exponent > 0 ? 1024 : 0)),
                    std::max(exponent, 1) - 25);
}

TEST(Float16, DecodesAndRoundsEveryValueAndEveryTieToNearestEven) {
  constexpr int kInfinity = 0x7c00;
  for (int encoding = 0; encoding <= 0xffff; ++encoding) {
    const int code = encoding % 0x8000;
    const float sign = encoding == code ? 1 : -1;
    const auto value_of = [&](int other) {
      return sign * (other >= kInfinity ? Limits::infinity() : float16_magnitude(other));
    };
    const float decoded = float16_from_bits(static_cast<uint16_t>(encoding));
    ASSERT_EQ(std::isnan(decoded), code > kInfinity) << encoding;
    ASSERT_EQ(std::isnan(round_to_float16(decoded)), code > kInfinity) << encoding;
    if (code > kInfinity) {
      continue;
    }
    ASSERT_EQ(bits(decoded), bits(value_of(code))) << encoding;
    const float tie = sign * (float16_magnitude(code) + float16_magnitude(code + 1)) / 2;
    for (const auto& [value, nearest] : {std::pair{decoded, code},
                                         {std::nextafter(tie, 0.0F), code},
                                         {tie, code + code % 2},
                                         {std::nextafter(tie, 2 * tie), code + 1}}) {
      ASSERT_EQ(bits(round_to_float16(value)), bits(value_of(nearest))) << value;
    }
  }
}

TEST(Int8, RoundsToNearestEvenAndSaturates) {
  for (const auto& [value, expected] : {std::pair{2.5F, 2.0F},
                                        {3.5F, 4.0F},
                                        {-0.4F, 0.0F},
                                        {127.5F, 127.0F},
                                        {-Limits::infinity(), -128.0F},
                                        {Limits::quiet_NaN(), 0.0F}}) {
    EXPECT_EQ(bits(round_to(DataType::Int8, value)), bits(expected)) << value;
  }
}

float reference_float16(float value) {
  if (!std::isfinite(value)) {
    return value;
  }
  const int spacing = std::max(std::ilogb(value), -14) - 10;
  const float rounded = std::ldexp(std::nearbyint(std::ldexp(value, -spacing)), spacing);
  return std::fabs(rounded) > 65504 ? value * Limits::infinity() : rounded;
}

/// The product that each of six passes adds.
std::array<float, 6> reference_terms(DataType type, float a, float b) {
  if (type != DataType::BFloat16) {
    return {type == DataType::Float16 ? reference_float16(a) * reference_float16(b) : a * b};
  }
  const auto split = [](float x) {
    const float high = reference_bfloat16(x);
    const float middle = reference_bfloat16(x - high);
    return std::isfinite(high) ? std::array{high, middle, reference_bfloat16(x - high - middle)}
                               : std::array<float, 3>{};
  };
  const std::array x = split(a);
  const std::array y = split(b);
  return {reference_bfloat16(a) * reference_bfloat16(b),
          x[0] * y[1],
          x[1] * y[0],
          x[1] * y[1],
          x[0] * y[2],
          x[2] * y[0]};
}

/// Row-major matrices. The sums start as a value that no test expects.
struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  std::vector<float> lhs = std::vector<float>(m * k);
  std::vector<float> rhs = std::vector<float>(k * n);
  std::vector<float> sums = std::vector<float>(m * n, -12345.0F);
  Arithmetic arithmetic;

  /// The block that covers k from `begin` to `end`.
  MatrixBlock block(int64_t begin, int64_t end) {
    return {.m = m,
            .n = n,
            .k = end - begin,
            .type = arithmetic.type,
            .passes = arithmetic.passes,
            .accumulate = begin > 0,
            .last = end == k,
            .values = {{&lhs[begin], k, 1}, {&rhs[begin * n], n, 1}, {sums.data(), n, 1}}};
  }

  [[nodiscard]] float term(int64_t row, int64_t col, int64_t i, int64_t pass) const {
    return reference_terms(arithmetic.type, lhs[row * k + i], rhs[i * n + col])[pass];
  }

  static float add(const MxuSpec& mxu, float sum, float more) {
    if (mxu.accumulator == SumType::BFloat16) {
      return reference_bfloat16(sum + more);
    }
    return mxu.accumulator == SumType::Float16 ? reference_float16(sum + more) : sum + more;
  }

  [[nodiscard]] float sum_in_place(int64_t row, int64_t col, const MxuSpec& mxu) const {
    float sum = 0;
    for (int64_t step = 0; step < k * arithmetic.passes; ++step) {
      sum = add(mxu, sum, term(row, col, step / arithmetic.passes, step % arithmetic.passes));
    }
    return add(mxu, 0, sum);
  }

  [[nodiscard]] float sum_of_folds(int64_t row, int64_t col, const MxuSpec& mxu) const {
    float total = 0;
    for (int64_t fold = 0; fold < k; fold += mxu.rows) {
      for (int64_t pass = 0; pass < arithmetic.passes; ++pass) {
        float sum = 0;
        for (int64_t i = fold; i < std::min(k, fold + mxu.rows); ++i) {
          sum = add(mxu, sum, term(row, col, i, pass));
        }
        total = add(mxu, total, sum);
      }
    }
    return total;
  }

  [[nodiscard]] uint32_t reference_bits(int64_t row, int64_t col, const MxuSpec& mxu) const {
    if (arithmetic.type == DataType::Int8) {
      int64_t sum = 0;
      for (int64_t i = 0; i < k; ++i) {
        sum += static_cast<int64_t>(term(row, col, i, 0));
      }
      return static_cast<uint32_t>(mxu.accumulator == SumType::Int16 ? static_cast<int16_t>(sum)
                                                                     : sum);
    }
    const float sum = mxu.dataflow == Dataflow::OutputStationary ? sum_in_place(row, col, mxu)
                                                                 : sum_of_folds(row, col, mxu);
    return bits(std::isnan(sum) ? Limits::quiet_NaN() : sum);
  }
};

void fill_randomly(std::mt19937& random, std::vector<float>& matrix, int exponent, bool specials) {
  const std::array kSpecials{Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                             Limits::max(),      Limits::min() / 2,   -0.0F};
  for (float& value : matrix) {
    const auto significand = static_cast<float>(draw(random, -(1 << 20), 1 << 20));
    value = std::ldexp(significand, exponent - static_cast<int>(draw(random, 16, 24)));
    if (specials && draw(random, 0, 30) == 0) {
      value = kSpecials[draw(random, 0, kSpecials.size() - 1)];
    }
  }
}

Product random_product(std::mt19937& random, const MxuSpec& mxu) {
  Product product{draw(random, 1, 2 * mxu.rows + 2), draw(random, 1, 2 * mxu.cols + 2),
                  draw(random, 1, 3 * mxu.rows + 2)};
  product.arithmetic = random_arithmetic(random);
  if (product.arithmetic.type == DataType::Int8) {
    const auto whole = [&] { return static_cast<float>(draw(random, -128, 127)); };
    std::ranges::generate(product.lhs, whole);
    std::ranges::generate(product.rhs, whole);
    return product;
  }
  // Ordinary values, those at the bottom of the range, and those that overflow.
  const int exponent = (product.arithmetic.type == DataType::Float16
                            ? std::array{0, 0, -18, 12}
                            : std::array{0, 0, -68, 61})[draw(random, 0, 3)];
  const bool specials = draw(random, 0, 1) == 0;
  fill_randomly(random, product.lhs, exponent, specials);
  fill_randomly(random, product.rhs, exponent, specials);
  return product;
}

/// Cuts k into blocks at random, wherever that leaves the order of the additions alone.
void submit_in_pieces(std::mt19937& random, const MxuSpec& mxu, Product& product,
                      std::vector<Submission>& blocks) {
  const bool sums_stay = mxu.dataflow == Dataflow::OutputStationary;
  const bool one_wave = product.m <= mxu.rows && product.n <= mxu.cols * mxu.count;
  const int64_t grain = !sums_stay ? mxu.rows : one_wave ? 1 : product.k;
  for (int64_t begin = 0; begin < product.k;) {
    const int64_t end = std::min(product.k, begin + grain * draw(random, 1, 4));
    MatrixBlock block = product.block(begin, end);
    block.slices = sums_stay ? 1 : draw(random, 1, 4);
    blocks.push_back({.block = block,
                      .stalls = Cycles(draw(random, 0, 1) * draw(random, 0, 12)),
                      .delay = Cycles(draw(random, 0, 1) * draw(random, 0, 40)),
                      .when_idle = draw(random, 0, 5) == 0});
    begin = end;
  }
}

void expect_reference_values(int seed) {
  std::mt19937 random(seed);
  const MxuSpec mxu = random_mxu(random);
  std::array products{random_product(random, mxu), random_product(random, mxu),
                      random_product(random, mxu)};
  std::vector<Submission> blocks;
  for (Product& product : products) {
    submit_in_pieces(random, mxu, product, blocks);
  }
  ASSERT_EQ(run_blocks(mxu, MxuModel::Clocked, blocks), run_blocks(mxu, MxuModel::Timed, blocks))
      << "seed " << seed;
  for (const Product& product : products) {
    Product unclocked = product;
    sum_unclocked(mxu, unclocked.block(0, product.k));
    for (int64_t i = 0; i < product.m * product.n; ++i) {
      ASSERT_EQ(bits(unclocked.sums[i]), bits(product.sums[i])) << "seed " << seed;
      ASSERT_EQ(bits(product.sums[i]), product.reference_bits(i / product.n, i % product.n, mxu))
          << "seed " << seed << ", element " << i;
    }
  }
}

TEST(ClockedValues, MatchAPlainReferenceBitForBitOnEverySimdTarget) {
  for (const std::string_view target : simd_targets()) {
    SCOPED_TRACE(target);
    use_simd_target(target);
    for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
      expect_reference_values(seed);
    }
  }
  use_simd_target(simd_targets().front());
}

constexpr std::array kDataflows{Dataflow::WeightStationary, Dataflow::OutputStationary,
                                Dataflow::InputStationary};

float dot_product(Dataflow dataflow, Arithmetic arithmetic, int64_t k, float a, float b) {
  Product product{1, 1, k, std::vector<float>(k, a), std::vector<float>(k, b)};
  product.arithmetic = arithmetic;
  MxuSpec mxu{.rows = 4, .cols = 1, .dataflow = dataflow};
  mxu.rate[arithmetic.type] = 1;
  run_blocks(mxu, MxuModel::Clocked, {{product.block(0, k)}});
  return product.sums[0];
}

TEST(ClockedValues, Int8SumsAreExactBeyond24BitsAndWrapAt32) {
  for (const Dataflow dataflow : kDataflows) {
    const auto sum = [&](int64_t k, float value) {
      return std::bit_cast<int32_t>(dot_product(dataflow, {DataType::Int8}, k, value, value));
    };
    EXPECT_EQ(sum(2001, 127), 32'274'129);
    EXPECT_EQ(sum(131'072, -128), std::numeric_limits<int32_t>::min());
  }
}

TEST(ClockedValues, MorePassesKeepMoreBitsAndInfinitiesSurviveThem) {
  constexpr float kValue = 1 + 0x1p-9F + 0x1p-20F;
  for (const Dataflow dataflow : kDataflows) {
    for (const auto& [passes, kept] : {std::pair{1, 1.0F}, {3, 1 + 0x1p-9F}, {6, kValue}}) {
      const Arithmetic arithmetic{DataType::BFloat16, passes};
      EXPECT_EQ(dot_product(dataflow, arithmetic, 1, kValue, 1), kept);
      EXPECT_EQ(dot_product(dataflow, arithmetic, 1, 1, kValue), kept);
      EXPECT_EQ(dot_product(dataflow, arithmetic, 1, Limits::infinity(), 2 - kValue),
                Limits::infinity());
      EXPECT_EQ(dot_product(dataflow, arithmetic, 1, 1, -Limits::infinity()), -Limits::infinity());
    }
  }
}

TEST(ClockedValues, OutputStationary4x4x4WritesItsSixteenOutputs) {
  Product product{4, 4, 4, std::vector<float>(16, 2), std::vector<float>(16, 3)};
  run_blocks({.rows = 4, .cols = 4, .dataflow = Dataflow::OutputStationary}, MxuModel::Clocked,
             {{product.block(0, 4)}});
  EXPECT_EQ(product.sums, std::vector<float>(16, 24));
}

TEST(ClockedValues, ASinglePeMultipliesUnderEveryDataflow) {
  for (const Dataflow dataflow : kDataflows) {
    Product product{2, 2, 2, {1, 2, 3, 4}, {5, 6, 7, 8}};
    run_blocks({.rows = 1, .cols = 1, .dataflow = dataflow}, MxuModel::Clocked,
               {{product.block(0, 2)}});
    EXPECT_EQ(product.sums, (std::vector<float>{19, 22, 43, 50}));
  }
}

TEST(ClockedValues, SumsThatCannotStayInThePesAreRefused) {
  Product product{8, 8, 8};
  EXPECT_THROW(run_blocks({.rows = 4, .cols = 4, .dataflow = Dataflow::OutputStationary},
                          MxuModel::Clocked, {{product.block(0, 4)}}),
               std::invalid_argument);
}

}  // namespace
}  // namespace tpusim
