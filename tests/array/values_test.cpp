#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "models/numerics/bfloat16.h"
#include "tests/array/array_driver.h"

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

/// Row-major matrices. The sums start as a value that no test expects.
struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  std::vector<float> lhs = std::vector<float>(m * k);
  std::vector<float> rhs = std::vector<float>(k * n);
  std::vector<float> sums = std::vector<float>(m * n, -12345.0F);

  /// The block that covers k from `begin` to `end`.
  MatrixBlock block(int64_t begin, int64_t end) {
    return {.m = m,
            .n = n,
            .k = end - begin,
            .accumulate = begin > 0,
            .last = end == k,
            .values = {{&lhs[begin], k, 1}, {&rhs[begin * n], n, 1}, {sums.data(), n, 1}}};
  }

  [[nodiscard]] float reference(int64_t row, int64_t col, int64_t fold_depth) const {
    float total = 0;
    for (int64_t fold = 0; fold < k; fold += fold_depth) {
      float sum = 0;
      for (int64_t i = fold; i < std::min(k, fold + fold_depth); ++i) {
        sum += reference_bfloat16(lhs[row * k + i]) * reference_bfloat16(rhs[i * n + col]);
      }
      total += sum;
    }
    return std::isnan(total) ? Limits::quiet_NaN() : total;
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
  // Products that are ordinary, that are subnormal, and that overflow.
  const int exponent = std::array{0, 0, -68, 61}[draw(random, 0, 3)];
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
                      .min_period = Cycles(draw(random, 0, 1) * draw(random, 0, 12)),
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
    const int64_t depth = mxu.dataflow == Dataflow::OutputStationary ? product.k : mxu.rows;
    for (int64_t i = 0; i < product.m * product.n; ++i) {
      ASSERT_EQ(bits(product.sums[i]), bits(product.reference(i / product.n, i % product.n, depth)))
          << "seed " << seed << ", element " << i;
    }
  }
}

TEST(ClockedValues, MatchAPlainReferenceBitForBitOnEverySimdTarget) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 250 && !HasFailure(); ++seed) {
      expect_reference_values(seed);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ClockedValues, OutputStationary4x4x4WritesItsSixteenOutputs) {
  Product product{4, 4, 4, std::vector<float>(16, 2), std::vector<float>(16, 3)};
  run_blocks({.rows = 4, .cols = 4, .dataflow = Dataflow::OutputStationary}, MxuModel::Clocked,
             {{product.block(0, 4)}});
  EXPECT_EQ(product.sums, std::vector<float>(16, 24));
}

TEST(ClockedValues, ASinglePeMultipliesUnderEveryDataflow) {
  for (const Dataflow dataflow :
       {Dataflow::WeightStationary, Dataflow::OutputStationary, Dataflow::InputStationary}) {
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
