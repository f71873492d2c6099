// Precision policies, by Keras's names.
#pragma once

#include <cstdint>
#include <string_view>

#include "sim/workload/graph.h"

namespace tpusim {

enum class Precision : uint8_t { Float32, MixedBFloat16, BFloat16, MixedFloat16, Float16, Int8 };

inline constexpr EnumArray<Precision, std::string_view, 6> kPrecisionNames{
    {"float32", "mixed_bfloat16", "bfloat16", "mixed_float16", "float16", "int8"}};

/// Gives every floating-point tensor the type that the policy sets for its kind.
void apply_precision(Graph& graph, Precision precision);

}  // namespace tpusim
