// Precision policies, named as in Keras.
#pragma once

#include <cstdint>
#include <string_view>

#include "models/array/mxu_spec.h"
#include "sim/graph/graph.h"

namespace tpusim {

enum class Precision : uint8_t {
  Float32,
  MixedBFloat16,
  BFloat16,
  MixedFloat16,
  Float16,
  Int8,
  Float8,
  Float8E5M2,
  Int4
};

inline constexpr EnumArray<Precision, std::string_view, 9> kPrecisionNames{
    {"float32", "mixed_bfloat16", "bfloat16", "mixed_float16", "float16", "int8", "fp8", "fp8_e5m2",
     "int4"}};

inline bool is_mixed(std::optional<Precision> precision) {
  return precision == Precision::MixedBFloat16 || precision == Precision::MixedFloat16;
}

/// The type of activations.
DataType compute_type(Precision precision);

/// How weights, or a KV cache, may be stored.
enum class Storage : uint8_t { BFloat16, Float8, Int8, Int4 };
inline constexpr EnumArray<Storage, std::string_view, 4> kStorageNames{
    {"bfloat16", "fp8", "int8", "int4"}};

/// JAX's names for multiplying fp32 operands in 1, 3 or 6 bf16 passes.
enum class MatmulPrecision : uint8_t { Default, High, Highest };

inline constexpr EnumArray<MatmulPrecision, std::string_view, 3> kMatmulPrecisionNames{
    {"default", "high", "highest"}};

/// The number of MXU passes for one matmul. Extra passes recover the bits that rounding to bf16
/// would lose, and apply only where the arrays multiply floating-point operands in bf16.
int64_t matmul_passes(const MxuSpec& mxu, DataType operands, MatmulPrecision precision);

/// Gives every floating-point tensor the type that `precision`, if it is set, chooses for the
/// tensor's kind. Quantized weights keep their type, and attention's scores have at least 16 bits.
void apply_precision(Graph& graph, std::optional<Precision> precision);

/// Sets the storage types and scales of weight matrices, embedding tables and the KV cache. In
/// training, only frozen weights can have a narrow type. Throws InputError.
void apply_storage(Graph& graph, std::optional<Storage> weights, std::optional<Storage> kv_cache,
                   bool train);

/// Throws InputError if the graph has a type that the chip cannot convert.
void check_types(const Graph& graph, const MxuSpec& mxu);

/// Inserts a cast of the weights before each matmul or convolution whose weights are wider than its
/// other operand.
void cast_weights(Graph& graph);

/// Undoes a checkpoint's quantization of activations and of the KV cache, which only inference
/// uses.
void keep_activations_wide(Graph& graph);

}  // namespace tpusim
