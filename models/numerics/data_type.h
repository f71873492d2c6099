#pragma once

#include <cstdint>
#include <string_view>

#include "models/base/enum_array.h"
#include "models/base/integer.h"
#include "models/base/units.h"

namespace tpusim {

enum class DataType : uint8_t {
  Float32,
  BFloat16,
  Float16,
  Int32,
  Int8,
  Bool,
  Float8,
  Float8E5M2,
  Int4,
  Int64,
  Float64
};

template <typename Value>
using PerDataType = EnumArray<DataType, Value, 11>;

inline constexpr PerDataType<std::string_view> kDataTypeNames{
    {"float32", "bfloat16", "float16", "int32", "int8", "bool", "fp8", "fp8_e5m2", "int4", "int64",
     "float64"}};

constexpr int64_t element_bits(DataType type) {
  constexpr PerDataType<int64_t> kBits{{32, 16, 16, 32, 8, 8, 8, 8, 4, 64, 64}};
  return kBits[type];
}

/// The size of `elements` elements of `bits` bits each, packed without gaps. Throws
/// std::overflow_error rather than wrap.
inline Bytes packed_bytes(int64_t bits, int64_t elements) {
  return Bytes(checked_add(checked_mul(elements / 8, bits), ceil_div(elements % 8 * bits, 8)));
}

inline Bytes bytes_of(DataType type, int64_t elements) {
  return packed_bytes(element_bits(type), elements);
}

constexpr int64_t elements_in(Bytes bytes, int64_t bits) { return mul_div(bytes.count(), 8, bits); }

constexpr bool is_fp8(DataType type) {
  return type == DataType::Float8 || type == DataType::Float8E5M2;
}

constexpr bool is_floating(DataType type) {
  return type == DataType::Float32 || type == DataType::BFloat16 || type == DataType::Float16 ||
         type == DataType::Float64 || is_fp8(type);
}

constexpr bool is_index_type(DataType type) {
  return type == DataType::Int32 || type == DataType::Int64;
}

/// The size of an element in the vector unit, and of the widest sums of the arrays.
inline constexpr int64_t kAccumulatorBytes = 4;

}  // namespace tpusim
