// The names that waveforms and pages give to a PE's registers and control bits.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <utility>

#include "models/array/pe_grid.h"

namespace tpusim {

inline constexpr auto kPeControlBits = std::to_array<std::pair<std::string_view, PeControl>>({
    {"valid", kPeValid},
    {"last", kPeLast},
    {"latch", kPeLatch},
    {"swap", kPeSwap},
    {"clear", kPeClear},
    {"retire", kPeRetire},
    {"drain", kPeDrain},
    {"is_integer", kPeInteger},
});

inline constexpr auto kPeRegisters = std::to_array<std::pair<std::string_view, float PeState::*>>({
    {"eastbound", &PeState::eastbound},
    {"southbound", &PeState::southbound},
    {"held", &PeState::held},
    {"shadow", &PeState::shadow},
});

inline bool holds_sum(float PeState::*field, Dataflow dataflow) {
  return dataflow == Dataflow::OutputStationary
             ? field == &PeState::held || field == &PeState::shadow
             : field == &PeState::southbound;
}

/// The integer that a register holds when the arrays multiply int8 natively. A sum is stored as the
/// bits of an int32, and an operand as an ordinary float.
inline int32_t integer_value(float word, bool is_sum) {
  return is_sum ? std::bit_cast<int32_t>(word) : static_cast<int32_t>(word);
}

}  // namespace tpusim
