#include "sim/studies/values/operands.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <random>

#include <algorithm>
#include "models/numerics/rounding.h"
#include "sim/graph/graph.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

double largest_integer(DataType type) { return real((int64_t{1} << (element_bits(type) - 1)) - 1); }

void check_host_holds_product(int64_t m, int64_t n, int64_t k) {
  const auto area = [](int64_t rows, int64_t cols) {
    return static_cast<double>(rows) * static_cast<double>(cols);
  };
  check_host_holds(area(m, k) + area(k, n) + area(m, n), fmt::format("matmul:{}x{}x{}", m, n, k));
}

void check_integers(const Matrix& matrix, DataType type) {
  const double most = largest_integer(type);
  for (size_t i = 0; i < matrix.values.size(); ++i) {
    const double value = matrix.values[i];
    if (value != std::trunc(value) || value < -most - 1 || value > most) {
      throw InputError(matrix.name,
                       fmt::format("element [{}, {}] is {}, and {} holds whole numbers from {} to "
                                   "{}; quantize the matrix, or give --precision bfloat16",
                                   i / matrix.cols, i % matrix.cols, value, kDataTypeNames[type],
                                   fmt::format("{:g}", -most - 1), fmt::format("{:g}", most)));
    }
  }
}

}  // namespace

Operands make_operands(const RandomOperands& recipe) {
  check_host_holds_product(recipe.m, recipe.n, recipe.k);
  const double scale =
      recipe.scale.value_or(recipe.integers ? largest_integer(*recipe.integers) : 1);
  const double least = recipe.integers ? 1 : std::numeric_limits<float>::denorm_min();
  const double most =
      recipe.integers ? largest_integer(*recipe.integers) : std::numeric_limits<float>::max();
  if (scale < least || scale > most) {
    throw InputError("--scale", fmt::format("{} is out of range; expected {:.3g} to {:.3g}", scale,
                                            least, most));
  }
  // The C++ standard fixes this engine's sequence but not the output of its distributions, so the
  // values are scaled by hand.
  std::mt19937_64 engine(recipe.seed);
  const auto make = [&](const char* name, int64_t rows, int64_t cols) {
    Matrix matrix{name, rows, cols, recipe.integers.value_or(DataType::BFloat16),
                  std::vector<double>(rows * cols)};
    for (double& value : matrix.values) {
      const double unit = static_cast<double>(engine() >> 11) * 0x1p-52 - 1;
      value = recipe.integers ? std::floor(unit * (std::floor(scale) + 0.5) + 0.5)
                              : static_cast<float>(unit * scale);
    }
    return matrix;
  };
  return {make("random A", recipe.m, recipe.k), make("random B", recipe.k, recipe.n)};
}

void prune(Matrix& weights, Sparsity sparsity) {
  std::vector<double*> group;
  for (int64_t first = 0; first < weights.rows; first += sparsity.group) {
    for (int64_t col = 0; col < weights.cols; ++col) {
      group.clear();
      for (int64_t row = first; row < std::min(weights.rows, first + sparsity.group); ++row) {
        group.push_back(&weights.values[row * weights.cols + col]);
      }
      std::ranges::stable_sort(group, std::greater(),
                               [](const double* value) { return std::abs(*value); });
      for (int64_t rank = sparsity.kept; rank < std::ssize(group); ++rank) {
        *group[rank] = 0;
      }
    }
  }
}

void check_sparse(const Matrix& weights, Sparsity sparsity) {
  for (int64_t first = 0; first < weights.rows; first += sparsity.group) {
    const int64_t end = std::min(weights.rows, first + sparsity.group);
    for (int64_t col = 0; col < weights.cols; ++col) {
      int64_t count = 0;
      for (int64_t row = first; row < end; ++row) {
        count += weights.values[row * weights.cols + col] != 0 ? 1 : 0;
      }
      require(count <= sparsity.kept,
              "{}: column {} has {} weights that are not zero in rows {} to {}, and --sparsity {} "
              "allows {}; prune the matrix, or leave --sparsity out",
              weights.name, col, count, first, end - 1, format_sparsity(sparsity), sparsity.kept);
    }
  }
}

void check_shapes(const Operands& operands) {
  const auto& [lhs, rhs] = operands;
  if (lhs.cols != rhs.rows) {
    refuse(
        "the shapes do not match: {} is {}x{} and {} is {}x{}; the second needs {} "
        "rows, one for each column of the first",
        lhs.name, lhs.rows, lhs.cols, rhs.name, rhs.rows, rhs.cols, lhs.cols);
  }
  check_host_holds_product(lhs.rows, rhs.cols, lhs.cols);
}

Precision own_precision(const Operands& operands) {
  const auto& [lhs, rhs] = operands;
  if (is_floating(lhs.type) != is_floating(rhs.type)) {
    refuse(
        "{} holds {} and {} holds {}; save both alike, or choose one type with "
        "--precision",
        lhs.name, is_floating(lhs.type) ? "floats" : "int8", rhs.name,
        is_floating(rhs.type) ? "floats" : "int8");
  }
  constexpr PerDataType<Precision> kPolicies{{Precision::Float32, Precision::BFloat16,
                                              Precision::Float16, Precision::Int8, Precision::Int8,
                                              Precision::Int8, Precision::Float8,
                                              Precision::Float8E5M2, Precision::Int4}};
  return lhs.type == rhs.type ? kPolicies[lhs.type] : Precision::Float32;
}

std::vector<float> store(const Matrix& matrix, DataType stored, DataType multiplied,
                         RoundingLosses& losses) {
  if (!is_floating(stored)) {
    check_integers(matrix, stored);
    return {matrix.values.begin(), matrix.values.end()};
  }
  std::vector<float> words;
  words.reserve(matrix.values.size());
  for (const double value : matrix.values) {
    words.push_back(round_to(stored, static_cast<float>(value)));
    const float fed = round_to(multiplied, words.back());
    losses.overflowed += !std::isfinite(fed) && std::isfinite(value) ? 1 : 0;
    losses.flushed += fed == 0 && value != 0 ? 1 : 0;
  }
  return words;
}

}  // namespace tpusim
