#pragma once

#include <cstdint>
#include <string_view>

#include "models/base/enum_array.h"

namespace tpusim {

enum class DataType : uint8_t { Float32, BFloat16, Float16, Int32, Int8, Bool };

template <typename Value>
using PerDataType = EnumArray<DataType, Value, 6>;

inline constexpr PerDataType<std::string_view> kDataTypeNames{
    {"float32", "bfloat16", "float16", "int32", "int8", "bool"}};

constexpr int64_t element_bytes(DataType type) {
  constexpr PerDataType<int64_t> kBytes{{4, 2, 2, 4, 1, 1}};
  return kBytes[type];
}

constexpr bool is_floating(DataType type) {
  return type == DataType::Float32 || type == DataType::BFloat16 || type == DataType::Float16;
}

/// Partial sums are fp32 or int32.
inline constexpr int64_t kAccumulatorBytes = 4;

}  // namespace tpusim
