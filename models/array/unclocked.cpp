#include "models/array/unclocked.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "models/array/fold_plan.h"
#include "models/base/integer.h"
#include "models/numerics/passes.h"
#include "models/numerics/rounding.h"

namespace tpusim {
namespace {

/// A patch of sums stays in the host's vector registers while a fold runs.
constexpr int64_t kPatchRows = 6;
constexpr int64_t kPatchCols = 16;
using PatchSums = std::array<float, kPatchRows * kPatchCols>;
/// The number of products of 8-bit integers whose sum an fp32 holds exactly.
constexpr int64_t kExactIntegerTerms = 1024;

/// One term of a dot product: its index along k, and its bf16 pass.
struct Term {
  int64_t k;
  int64_t pass;
};

/// The terms of a sum in the order in which the arrays add them, divided into folds. Each fold's
/// partial sum starts from zero.
struct SumOrder {
  std::vector<Term> terms;
  std::vector<int64_t> fold_ends;
};

SumOrder sum_order(const MxuSpec& mxu, const MatrixBlock& block) {
  const bool sums_stay = loop_mapping(mxu.dataflow).sums_stay() && is_floating(block.type);
  const int64_t run = sums_stay ? 1 : (is_floating(block.type) ? mxu.rows : kExactIntegerTerms);
  SumOrder order;
  for (int64_t first = 0; first < block.k; first += run) {
    for (int64_t pass = 0; pass < block.passes; ++pass) {
      for (int64_t k = first; k < std::min(block.k, first + run); ++k) {
        order.terms.push_back({k, pass});
      }
      order.fold_ends.push_back(std::ssize(order.terms));
    }
  }
  if (sums_stay) {
    order.fold_ends = {order.fold_ends.back()};
  }
  return order;
}

/// The operand's values as they enter the array, in strips of `width` rows, each laid out term by
/// term.
std::vector<float> fed_strips(MatrixView<const float> operand, int64_t rows, int64_t width,
                              const std::vector<Term>& terms, DataType type, int PassParts::*part) {
  std::vector<float> strips(round_up(rows, width) * terms.size());
  for (int64_t first = 0; first < rows; first += width) {
    float* next = &strips[first * terms.size()];
    for (const auto& [k, pass] : terms) {
      for (int64_t row = first; row < std::min(rows, first + width); ++row) {
        const float value = operand.at(row, k);
        next[row - first] =
            pass == 0 ? round_to(type, value) : correction_part(value, kPasses[pass].*part);
      }
      next += width;
    }
  }
  return strips;
}

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("avx2", "default")))
#endif
void sum_fold(const float* lhs, const float* rhs, int64_t terms, PatchSums& sums) {
  using Half = float __attribute__((vector_size(kPatchCols / 2 * sizeof(float))));
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template argument would lose the vector's size.
  Half held[kPatchRows][2]{};
  for (int64_t term = 0; term < terms; ++term, lhs += kPatchRows, rhs += kPatchCols) {
    Half left;
    Half right;
    std::memcpy(&left, rhs, sizeof left);
    std::memcpy(&right, rhs + kPatchCols / 2, sizeof right);
#pragma GCC unroll 6
    for (int64_t row = 0; row < kPatchRows; ++row) {
      held[row][0] += lhs[row] * left;
      held[row][1] += lhs[row] * right;
    }
  }
#pragma GCC unroll 6
  for (int64_t row = 0; row < kPatchRows; ++row) {
    const Half left = held[row][0];
    const Half right = held[row][1];
    std::memcpy(&sums[row * kPatchCols], &left, sizeof left);
    std::memcpy(&sums[row * kPatchCols + kPatchCols / 2], &right, sizeof right);
  }
}

/// sum_fold() for sums that are rounded to 16 bits after each addition.
void sum_fold_in(SumType type, const float* lhs, const float* rhs, int64_t terms, PatchSums& sums) {
  sums = {};
  for (int64_t term = 0; term < terms; ++term, lhs += kPatchRows, rhs += kPatchCols) {
    for (size_t at = 0; at < sums.size(); ++at) {
      sums[at] = narrow_sum(type, sums[at] + lhs[at / kPatchCols] * rhs[at % kPatchCols]);
    }
  }
}

PatchSums sum_patch(const float* lhs, const float* rhs, const SumOrder& order, SumType type) {
  const bool is_integer = !is_floating(type);
  PatchSums total{};
  PatchSums fold;
  int64_t first = 0;
  for (const int64_t end : order.fold_ends) {
    if (is_integer || type == SumType::Float32) {
      sum_fold(lhs + first * kPatchRows, rhs + first * kPatchCols, end - first, fold);
    } else {
      sum_fold_in(type, lhs + first * kPatchRows, rhs + first * kPatchCols, end - first, fold);
    }
    first = end;
    if (is_integer) {
      std::ranges::transform(total, fold, total.begin(), [](float word, float more) {
        return std::bit_cast<float>(std::bit_cast<uint32_t>(word) +
                                    static_cast<uint32_t>(static_cast<int32_t>(more)));
      });
    } else {
      std::ranges::transform(total, fold, total.begin(), std::plus());
    }
    if (sum_bytes(type) < kAccumulatorBytes) {
      std::ranges::transform(total, total.begin(),
                             [type](float sum) { return narrow_sum(type, sum); });
    }
  }
  for (float& sum : total) {
    sum = !is_integer && std::isnan(sum) ? std::numeric_limits<float>::quiet_NaN() : sum;
  }
  return total;
}

}  // namespace

void sum_unclocked(const MxuSpec& mxu, const MatrixBlock& block) {
  const SumOrder order = sum_order(mxu, block);
  const BlockValues& values = block.values;
  const std::vector<float> left =
      fed_strips(values.lhs, block.m, kPatchRows, order.terms, block.type, &PassParts::lhs);
  const std::vector<float> right = fed_strips(values.rhs.transposed(), block.n, kPatchCols,
                                              order.terms, block.type, &PassParts::rhs);
  // A band of the left operand stays in the host's cache while it is multiplied with the whole
  // right operand.
  constexpr int64_t kBand = 16 * kPatchRows;
  for (int64_t band = 0; band < block.m; band += kBand) {
    for (int64_t col = 0; col < block.n; col += kPatchCols) {
      for (int64_t row = band; row < std::min(block.m, band + kBand); row += kPatchRows) {
        const PatchSums patch =
            sum_patch(&left[row * order.terms.size()], &right[col * order.terms.size()], order,
                      mxu.sum_type(is_floating(block.type)));
        for (int64_t i = 0; i < std::min(kPatchRows, block.m - row); ++i) {
          for (int64_t j = 0; j < std::min(kPatchCols, block.n - col); ++j) {
            values.sums.at(row + i, col + j) = patch[i * kPatchCols + j];
          }
        }
      }
    }
  }
}

}  // namespace tpusim
