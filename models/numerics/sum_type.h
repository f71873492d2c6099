// The types in which an array adds up its products.
#pragma once

#include <bit>
#include <cstdint>

#include "models/numerics/bfloat16.h"
#include "models/numerics/data_type.h"
#include "models/numerics/float16.h"

namespace tpusim {

/// Every sum is held in a float: a floating-point sum as its value, and an integer sum as the bits
/// of an int32.
enum class SumType : uint8_t { Float32, BFloat16, Float16, Int32, Int16 };

constexpr bool is_floating(SumType type) { return type <= SumType::Float16; }

constexpr int64_t sum_bytes(SumType type) {
  return type == SumType::Float32 || type == SumType::Int32 ? 4 : 2;
}

/// Narrows the result of an fp32 or int32 addition. Floats round to nearest, and int16 wraps.
constexpr float narrow_sum(SumType type, float sum) {
  switch (type) {
    case SumType::BFloat16:
      return round_to_bfloat16(sum);
    case SumType::Float16:
      return round_to_float16(sum);
    case SumType::Int16:
      return std::bit_cast<float>(int32_t{static_cast<int16_t>(std::bit_cast<int32_t>(sum))});
    default:
      return sum;
  }
}

}  // namespace tpusim
