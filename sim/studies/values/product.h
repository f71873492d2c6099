// Real values through the whole chip.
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
  /// That of `matmul:MxNxK` with the same options.
  Result result;
  /// The accumulators: float32, or int32 for int8 operands.
  Matrix sums;
  OperandTypes types;
  int64_t operand_count = 0;
  RoundingLosses losses;
  /// Against the fp64 product of the operands as given.
  ErrorFigures error;
};

/// Throws InputError if the chip cannot multiply the operands.
OperandTypes operand_types(const Operands& operands, const ChipConfig& chip,
                           const RunOptions& options);

/// Is shown the operands as stored and the accumulators, before the run that fills those in.
using ValuesObserver = std::function<void(const MatrixBlock&)>;

/// The operands decide `options.workload`, and the precision if none is set. `mxu.model` must be
/// one that has values. Throws InputError.
Product multiply(const Operands& operands, ChipConfig chip, RunOptions options = {},
                 const RunObservers& observers = {}, const ValuesObserver& watch = {});

/// The very bits of `multiply(...).sums`, from adding in the grids' order without clocking them.
Matrix multiply_unclocked(const Operands& operands, const ChipConfig& chip,
                          const RunOptions& options);

std::string format_summary(const Product& product);

/// The Result's keys, and `values`. An infinite error is null.
std::string format_json(const Product& product);

}  // namespace tpusim
