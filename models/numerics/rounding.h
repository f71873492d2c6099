#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "models/numerics/bfloat16.h"
#include "models/numerics/data_type.h"
#include "models/numerics/float16.h"
#include "models/numerics/float8.h"

namespace tpusim {

/// Rounds to nearest, with ties to even, and saturates. NaN becomes zero.
inline float round_to_int8(float value) {
  // Adding zero turns -0 into +0.
  return std::isnan(value) ? 0.0F : std::rint(std::clamp(value, -128.0F, 127.0F)) + 0.0F;
}

/// The value as an operand of a type that an array can multiply, held as an ordinary float.
inline float round_to(DataType type, float value) {
  switch (type) {
    case DataType::Float32:
      return value;
    case DataType::BFloat16:
      return round_to_bfloat16(value);
    case DataType::Float16:
      return round_to_float16(value);
    case DataType::Float8:
      return round_to_float8(kE4M3, value);
    case DataType::Float8E5M2:
      return round_to_float8(kE5M2, value);
    case DataType::Int4:
      return std::clamp(round_to_int8(value), -8.0F, 7.0F);
    case DataType::Int8:
      return round_to_int8(value);
    default:
      throw std::invalid_argument("no MXU multiplies int32 or bool");
  }
}

}  // namespace tpusim
