// An operand as the user gave it, before any rounding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "models/numerics/data_type.h"

namespace tpusim {

struct Matrix {
  /// Where it came from, for messages.
  std::string name;
  int64_t rows = 0;
  int64_t cols = 0;
  /// What a chip stores it as when no precision is given.
  DataType type = DataType::Float32;
  /// Row by row.
  std::vector<double> values;
};

size_t host_memory_bytes();

/// Throws InputError at `place` unless the host can hold that many operands and results, each in
/// every form that a product keeps of it.
void check_host_holds(double elements, const std::string& place);

}  // namespace tpusim
