// An operand as the user gave it, before any rounding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "models/numerics/data_type.h"

namespace tpusim {

struct Matrix {
  /// The matrix's file or other origin, for messages.
  std::string name;
  int64_t rows = 0;
  int64_t cols = 0;
  /// The type in which a chip stores the matrix if no precision is given.
  DataType type = DataType::Float32;
  /// The elements, row by row.
  std::vector<double> values;
};

size_t host_memory_bytes();

/// Throws InputError at `place` unless the host has memory for this many elements of operands and
/// results, counting every copy that a product keeps.
void check_host_holds(double elements, const std::string& place);

}  // namespace tpusim
