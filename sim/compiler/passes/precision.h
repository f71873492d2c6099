// Precision policies, by Keras's names.
#pragma once

#include <cstdint>
#include <string_view>

#include "models/array/mxu_spec.h"
#include "sim/graph/graph.h"

namespace tpusim {

enum class Precision : uint8_t { Float32, MixedBFloat16, BFloat16, MixedFloat16, Float16, Int8 };

inline constexpr EnumArray<Precision, std::string_view, 6> kPrecisionNames{
    {"float32", "mixed_bfloat16", "bfloat16", "mixed_float16", "float16", "int8"}};

/// JAX's names for multiplying fp32 operands in 1, 3 or 6 bf16 passes.
enum class MatmulPrecision : uint8_t { Default, High, Highest };

inline constexpr EnumArray<MatmulPrecision, std::string_view, 3> kMatmulPrecisionNames{
    {"default", "high", "highest"}};

/// Passes recover the bits that rounding to bf16 would lose. They apply only where the arrays
/// multiply floating-point operands in bf16.
int64_t matmul_passes(const MxuSpec& mxu, DataType operands, MatmulPrecision precision);

/// Gives every floating-point tensor the type that the policy sets for its kind, if there is one.
void apply_precision(Graph& graph, std::optional<Precision> precision);

/// Where a matmul or convolution has weights wider than its other operand, casts them first.
void cast_weights(Graph& graph);

}  // namespace tpusim
