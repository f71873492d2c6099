#pragma once

#include <algorithm>

#include <functional>
#include "models/base/units.h"
#include "models/memory/copy.h"

namespace tpusim {

/// A number of bytes for each buffer of an on-chip memory. A unified memory uses only the first
/// entry.
struct Room {
  PerPayload<Bytes> of{};

  static constexpr Room undivided(Bytes bytes) { return {{{bytes}}}; }

  template <typename Combine>
  [[nodiscard]] constexpr Room with(const Room& other, Combine combine) const {
    const auto& [a, b, c] = of.values;
    const auto& [x, y, z] = other.of.values;
    return {{{combine(a, x), combine(b, y), combine(c, z)}}};
  }
  template <typename Change>
  [[nodiscard]] constexpr Room each(Change change) const {
    return with({}, [&](Bytes own, Bytes /*unused*/) { return change(own); });
  }

  friend constexpr Room operator+(const Room& a, const Room& b) { return a.with(b, std::plus()); }
  friend constexpr Room operator-(const Room& a, const Room& b) { return a.with(b, std::minus()); }
  friend constexpr Room operator*(const Room& a, int64_t n) {
    return a.each([n](Bytes bytes) { return bytes * n; });
  }
  friend constexpr Room most(const Room& a, const Room& b) { return a.with(b, std::ranges::max); }
  friend constexpr Room least(const Room& a, const Room& b) { return a.with(b, std::ranges::min); }
  constexpr Room& operator+=(const Room& other) { return *this = *this + other; }
  constexpr Room& operator-=(const Room& other) { return *this = *this - other; }
  bool operator==(const Room&) const = default;

  [[nodiscard]] constexpr bool fits_in(const Room& other) const {
    const auto& [a, b, c] = of.values;
    const auto& [x, y, z] = other.of.values;
    return a <= x && b <= y && c <= z;
  }
  [[nodiscard]] constexpr Bytes total() const { return of.values[0] + of.values[1] + of.values[2]; }
};

}  // namespace tpusim
