#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace tpusim {

/// Seeded draws for property tests. The standard fixes the engine's sequence but not that of its
/// distributions, so none is used and a seed means the same everywhere. Draw in only one argument
/// of a call, since compilers evaluate arguments in different orders.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(engine_() % (static_cast<uint64_t>(max - min) + 1));
  }

  /// The same, with every order of magnitude about as likely.
  int64_t log_between(int64_t min, int64_t max) {
    const auto span = static_cast<uint64_t>(max - min);
    const int64_t shift = between(0, static_cast<int64_t>(std::bit_width(span)));
    return between(min, min + static_cast<int64_t>(span >> shift));
  }

  double real(double min, double max) {
    return min + (max - min) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }

  bool coin() { return between(0, 1) == 1; }

  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[between(0, static_cast<int64_t>(values.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tpusim
