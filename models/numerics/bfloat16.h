// bfloat16 is the upper half of an fp32, so its values are held as floats.
#pragma once

#include <bit>
#include <cstdint>

namespace tpusim {

constexpr float bfloat16_from_bits(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

/// Rounds to nearest, with ties to even. Subnormals become zeros of the same sign; infinities and
/// NaN survive.
constexpr float round_to_bfloat16(float value) {
  constexpr uint32_t kSign = 0x8000'0000;
  constexpr uint32_t kExponent = 0x7f80'0000;
  constexpr uint32_t kQuiet = 0x0040'0000;
  constexpr uint32_t kKept = 0xffff'0000;
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & kExponent) == 0) {
    return std::bit_cast<float>(bits & kSign);
  }
  if ((bits & ~kSign) > kExponent) {
    // A NaN whose payload lies in the lower half would otherwise turn into an infinity.
    return std::bit_cast<float>((bits | kQuiet) & kKept);
  }
  const uint32_t odd = (bits >> 16) & 1;
  return std::bit_cast<float>((bits + 0x7fff + odd) & kKept);
}

}  // namespace tpusim
