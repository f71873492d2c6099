#include "sim/studies/values/product.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "models/array/unclocked.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

Precision chosen_precision(const Operands& operands, const RunOptions& options) {
  return options.compile.precision ? *options.compile.precision : own_precision(operands);
}

/// The value of an accumulator's word. Integer sums wrap at 32 bits, whether the arrays added them
/// as integers or as floats.
double read_accumulator(float word, OperandTypes types) {
  if (!is_floating(types.multiplied)) {
    return std::bit_cast<int32_t>(word);
  }
  if (!is_floating(types.stored)) {
    return static_cast<int32_t>(std::llround(word));
  }
  return word;
}

Matrix read_sums(const std::vector<float>& words, int64_t m, int64_t n, OperandTypes types) {
  Matrix sums{"C", m, n, is_floating(types.stored) ? DataType::Float32 : DataType::Int32};
  sums.values.reserve(words.size());
  for (const float word : words) {
    sums.values.push_back(read_accumulator(word, types));
  }
  return sums;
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
  require(!chip.hardware.lockstep && !chip.hardware.mxu.leaves_to_vector(multiplied) &&
              !(chip.hardware.mxu.tf32 && multiplied == DataType::Float32),
          "{}: values are not computed on cores in lockstep, on the vector unit or in TF32; choose "
          "a chip such as tpu-v3",
          chip.name);
  return {stored, multiplied};
}

Matrix multiply_unclocked(const Operands& operands, const ChipConfig& chip,
                          const RunOptions& options) {
  check_shapes(operands);
  const OperandTypes types = operand_types(operands, chip, options);
  const auto [stored, multiplied] = types;
  const MxuSpec& mxu = chip.hardware.mxu;
  MatrixBlock block{
      .m = operands.lhs.rows,
      .n = operands.rhs.cols,
      .k = operands.lhs.cols,
      .type = multiplied,
      .passes = matmul_passes(mxu, stored,
                              options.compile.matmul_precision.value_or(MatmulPrecision::Default))};
  RoundingLosses losses;
  const std::vector<float> lhs = store(operands.lhs, stored, multiplied, losses);
  const std::vector<float> rhs = store(operands.rhs, stored, multiplied, losses);
  std::vector<float> words(block.m * block.n);
  block.values = {{lhs.data(), block.k, 1}, {rhs.data(), block.n, 1}, {words.data(), block.n, 1}};
  sum_unclocked(mxu, block);
  return read_sums(words, block.m, block.n, types);
}

Product multiply(const Operands& operands, ChipConfig chip, RunOptions options,
                 const RunObservers& observers, const ValuesObserver& watch) {
  check_shapes(operands);
  if (const Sparsity sparsity = options.compile.sparsity.value_or(Sparsity());
      sparsity.is_sparse()) {
    check_sparse(operands.rhs, sparsity);
    MxuSpec& mxu = chip.hardware.mxu;
    mxu.planes = mxu.skipped_of(sparsity).group;
    check_chip(chip, fmt::format("{}, with registers for each of {} places in a group", chip.name,
                                 mxu.planes));
  }
  const int64_t m = operands.lhs.rows;
  const int64_t n = operands.rhs.cols;
  const int64_t k = operands.lhs.cols;
  options.workload = fmt::format("matmul:{}x{}x{}", m, n, k);
  options.compile.precision = chosen_precision(operands, options);

  const OperandTypes types = operand_types(operands, chip, options);
  const auto [stored, multiplied] = types;
  Product product{.types = types,
                  .operand_count = (m + n) * k,
                  .summed = chip.hardware.mxu.sum_type(is_floating(multiplied))};
  const std::vector<float> lhs = store(operands.lhs, stored, multiplied, product.losses);
  const std::vector<float> rhs = store(operands.rhs, stored, multiplied, product.losses);
  std::vector<float> words(m * n);
  const BlockValues values{{lhs.data(), k, 1}, {rhs.data(), n, 1}, {words.data(), n, 1}};
  if (watch) {
    watch({.m = m, .n = n, .k = k, .values = values});
  }
  product.result =
      simulate_values(load_workload(options.workload), values, chip, options, observers);
  if (stored == DataType::BFloat16 && options.compile.matmul_precision.value_or(
                                          MatmulPrecision::Default) != MatmulPrecision::Default) {
    product.result.warnings.emplace_back(
        "operands stored as bfloat16 have no more bits for --matmul-precision to recover; give "
        "--precision float32");
  }

  product.sums = read_sums(words, m, n, types);
  product.error = measure_error(product.sums.values, reference_product(operands));
  return product;
}

}  // namespace tpusim
