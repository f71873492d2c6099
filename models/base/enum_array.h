#pragma once

#include <array>
#include <cstddef>

namespace tpusim {

/// An array with one element for each of an enumeration's first `Size` values.
template <typename Enum, typename Value, size_t Size>
struct EnumArray {
  std::array<Value, Size> values{};

  constexpr Value& operator[](Enum key) { return values[static_cast<size_t>(key)]; }
  constexpr const Value& operator[](Enum key) const { return values[static_cast<size_t>(key)]; }
  constexpr EnumArray& operator+=(const EnumArray& other) {
    for (size_t i = 0; i < Size; ++i) {
      values[i] += other.values[i];
    }
    return *this;
  }
  bool operator==(const EnumArray&) const = default;
};

}  // namespace tpusim
