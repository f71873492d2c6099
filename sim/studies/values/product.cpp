#include "sim/studies/values/product.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "sim/support/error.h"

namespace tpusim {
namespace {

Precision chosen_precision(const Operands& operands, const RunOptions& options) {
  return options.compile.precision ? *options.compile.precision : own_precision(operands);
}

/// The number that an accumulator's word stands for. Integers wrap at 32 bits, whether the arrays
/// added them as such or as floats.
double read_accumulator(float word, OperandTypes types) {
  if (!is_floating(types.multiplied)) {
    return std::bit_cast<int32_t>(word);
  }
  if (!is_floating(types.stored)) {
    return static_cast<int32_t>(std::llround(word));
  }
  return word;
}

}  // namespace

OperandTypes operand_types(const Operands& operands, const ChipConfig& chip,
                           const RunOptions& options) {
  // Under a mixed policy the weights, too, are cast to the activations' type before they are used.
  const DataType stored = compute_type(chosen_precision(operands, options));
  const DataType multiplied = chip.hardware.mxu.multiplied_type(stored);
  if (is_floating(stored) && !is_floating(multiplied)) {
    throw InputError(chip.name,
                     fmt::format("the MXU takes only int8, and the operands are {}; quantize them "
                                 "and give --precision int8, or choose another chip",
                                 kDataTypeNames[stored]));
  }
  return {stored, multiplied};
}

Product multiply(const Operands& operands, ChipConfig chip, RunOptions options,
                 const RunObservers& observers) {
  check_shapes(operands);
  if (const Sparsity sparsity = options.compile.sparsity.value_or(Sparsity());
      sparsity.is_sparse()) {
    check_sparse(operands.rhs, sparsity);
    chip.hardware.mxu.planes = chip.hardware.mxu.skips_zeros ? sparsity.group : 1;
    check_chip(chip, fmt::format("{}, with registers for each of {} places in a group", chip.name,
                                 sparsity.group));
  }
  const int64_t m = operands.lhs.rows;
  const int64_t n = operands.rhs.cols;
  const int64_t k = operands.lhs.cols;
  options.workload = fmt::format("matmul:{}x{}x{}", m, n, k);
  options.compile.precision = chosen_precision(operands, options);

  const OperandTypes types = operand_types(operands, chip, options);
  const auto [stored, multiplied] = types;
  Product product{.sums = {"C", m, n, is_floating(stored) ? DataType::Float32 : DataType::Int32},
                  .types = types,
                  .operand_count = (m + n) * k};
  const std::vector<float> lhs = store(operands.lhs, stored, multiplied, product.losses);
  const std::vector<float> rhs = store(operands.rhs, stored, multiplied, product.losses);
  std::vector<float> words(m * n);
  const BlockValues values{{lhs.data(), k, 1}, {rhs.data(), n, 1}, {words.data(), n, 1}};
  product.result =
      simulate_values(load_workload(options.workload), values, chip, options, observers);
  if (stored == DataType::BFloat16 && options.compile.matmul_precision.value_or(
                                          MatmulPrecision::Default) != MatmulPrecision::Default) {
    product.result.warnings.emplace_back(
        "operands stored as bfloat16 have no more bits for --matmul-precision to recover; give "
        "--precision float32");
  }

  product.sums.values.reserve(words.size());
  for (const float word : words) {
    product.sums.values.push_back(read_accumulator(word, types));
  }
  product.error = measure_error(product.sums.values, reference_product(operands));
  return product;
}

}  // namespace tpusim
