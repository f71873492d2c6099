// IEEE 754 binary16. An fp32 holds each of its values exactly, so they are held as floats.
#pragma once

#include <bit>
#include <cstdint>

namespace tpusim {

/// The value of an encoding: a sign, 5 bits of exponent and 10 of fraction.
constexpr float float16_from_bits(uint16_t bits) {
  const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
  const uint32_t exponent = (bits >> 10) & 0x1fU;
  const uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -magnitude : magnitude;
  }
  const uint32_t rebiased = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  return std::bit_cast<float>(sign | rebiased << 23 | fraction << 13);
}

/// Rounds to nearest, with ties to even. Subnormals are kept, so only magnitudes up to 2^-25 become
/// zero. Magnitudes of 65520 and above become infinite, and NaN stays NaN.
constexpr float round_to_float16(float value) {
  constexpr uint32_t kSign = 0x8000'0000;
  constexpr uint32_t kInfinity = 0x7f80'0000;
  constexpr uint32_t kQuiet = 0x0040'0000;
  constexpr uint32_t kKept = 0xffff'e000;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits & kSign;
  const auto magnitude = std::bit_cast<float>(bits & ~kSign);
  if ((bits & ~kSign) > kInfinity) {
    return std::bit_cast<float>((bits | kQuiet) & kKept);
  }
  if (magnitude >= 65520.0F) {
    return std::bit_cast<float>(sign | kInfinity);
  }
  if (magnitude < 0x1p-14F) {
    // Floats just above 0.5 are 2^-24 apart, as fp16's subnormals are, so adding 0.5 does the
    // rounding.
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>((magnitude + 0.5F) - 0.5F));
  }
  const uint32_t odd = (bits >> 13) & 1;
  return std::bit_cast<float>((bits + 0xfff + odd) & kKept);
}

}  // namespace tpusim
