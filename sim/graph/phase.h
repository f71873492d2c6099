#pragma once

#include <cstdint>
#include <string_view>

#include "models/base/enum_array.h"

namespace tpusim {

/// The parts of a training step. Inference is all forward.
enum class Phase : uint8_t { Forward, Backward, Update, Exchange };
template <typename Value>
using PerPhase = EnumArray<Phase, Value, 4>;
inline constexpr PerPhase<std::string_view> kPhaseNames{
    {"forward", "backward", "update", "exchange"}};

}  // namespace tpusim
