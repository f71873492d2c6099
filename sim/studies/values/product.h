// Multiplies real matrices on the simulated chip.
#pragma once

#include <string>

#include "sim/driver/simulate.h"
#include "sim/studies/values/error_figures.h"
#include "sim/studies/values/operands.h"

namespace tpusim {

struct OperandTypes {
  DataType stored = DataType::BFloat16;
  DataType multiplied = DataType::BFloat16;
};

struct Product {
  /// The same Result that `matmul:MxNxK` gives with these options.
  Result result;
  /// The accumulators: float32, or int32 for int8 operands.
  Matrix sums;
  OperandTypes types;
  int64_t operand_count = 0;
  RoundingLosses losses;
  /// The error against the fp64 product of the operands before rounding.
  ErrorFigures error;
  /// The type in which the arrays added.
  SumType summed = SumType::Float32;
};

/// Throws InputError if the chip cannot multiply the operands.
OperandTypes operand_types(const Operands& operands, const ChipConfig& chip,
                           const RunOptions& options);

/// Called before the run with the stored operands, and with the accumulators that the run will
/// fill.
using ValuesObserver = std::function<void(const MatrixBlock&)>;

/// Simulates the product. The operands' shapes set `options.workload`, and their types set the
/// precision if none is given. `mxu.model` must be a model that computes values. Throws InputError.
Product multiply(const Operands& operands, ChipConfig chip, RunOptions options = {},
                 const RunObservers& observers = {}, const ValuesObserver& watch = {});

/// Gives exactly the bits of `multiply(...).sums`. The products are added in the same order as in
/// the PE grids, but the grids are not simulated cycle by cycle.
Matrix multiply_unclocked(const Operands& operands, const ChipConfig& chip,
                          const RunOptions& options);

std::string format_summary(const Product& product);

/// The JSON of the Result, with the keys of `values` added. An infinite error is null.
std::string format_json(const Product& product);

}  // namespace tpusim
