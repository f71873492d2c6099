// Whole-number quantities that do not mix with one another.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>

namespace tpusim {

template <typename Unit>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(int64_t count) : count_(count) {}

  [[nodiscard]] constexpr int64_t count() const { return count_; }
  [[nodiscard]] constexpr double real() const { return static_cast<double>(count_); }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) {
    return Quantity(a.count_ + b.count_);
  }
  friend constexpr Quantity operator-(Quantity a, Quantity b) {
    return Quantity(a.count_ - b.count_);
  }
  friend constexpr Quantity operator*(Quantity a, int64_t n) { return Quantity(a.count_ * n); }
  friend constexpr auto operator<=>(const Quantity&, const Quantity&) = default;

 private:
  int64_t count_ = 0;
};

using Cycles = Quantity<struct CycleUnit>;
using Bytes = Quantity<struct ByteUnit>;
using Hertz = Quantity<struct HertzUnit>;
using Picoseconds = Quantity<struct PicosecondUnit>;
using BytesPerSecond = Quantity<struct BytesPerSecondUnit>;

inline constexpr int64_t kPicosecondsPerSecond = 1'000'000'000'000;

/// Stands for an unlimited capacity. The sum of a few such values still fits in 64 bits.
inline constexpr Bytes kUnlimitedBytes{int64_t{1} << 60};

/// The width of an on-chip port. It follows the core clock unless it is given in bytes a second.
struct PortBandwidth {
  int64_t bytes = 0;
  bool per_cycle = true;

  [[nodiscard]] constexpr bool is_unlimited() const { return bytes == kUnlimitedBytes.count(); }
  [[nodiscard]] constexpr double bytes_per_cycle(Hertz clock) const {
    return is_unlimited() ? std::numeric_limits<double>::infinity()
                          : static_cast<double>(bytes) / (per_cycle ? 1.0 : clock.real());
  }

  bool operator==(const PortBandwidth&) const = default;
};

/// An on-chip delay. It follows the core clock unless it is given as a time.
struct Latency {
  int64_t count = 1;
  bool in_cycles = true;

  bool operator==(const Latency&) const = default;
};

inline constexpr PortBandwidth kUnlimitedPort{kUnlimitedBytes.count()};

}  // namespace tpusim
