#pragma once

#include <algorithm>
#include <numeric>

#include "models/base/integer.h"

namespace tpusim {

/// N:M sparsity: of every `group` weights along the summed loop, at most `kept` are not zero.
struct Sparsity {
  int64_t kept = 1;
  int64_t group = 1;

  [[nodiscard]] bool is_sparse() const { return kept < group; }
  [[nodiscard]] double density() const { return real(kept) / real(group); }
  [[nodiscard]] int64_t kept_of(int64_t count) const {
    return is_sparse() ? count / group * kept + std::min(count % group, kept) : count;
  }
  /// A bound on the weights that are not zero in any aligned run of `length`.
  [[nodiscard]] int64_t most_kept_in(int64_t length) const {
    return std::min(length, kept * (ceil_div(length - std::gcd(length, group), group) + 1));
  }

  bool operator==(const Sparsity&) const = default;
};

}  // namespace tpusim
