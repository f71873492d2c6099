#pragma once

#include <algorithm>
#include <bit>

#include "models/base/integer.h"
#include "models/base/units.h"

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

  /// Each kept element is stored with its place in the group, unless that would save nothing.
  [[nodiscard]] Bytes compress(Bytes dense, int64_t element_bits) const {
    if (!is_sparse()) {
      return dense;
    }
    const auto index_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(group - 1)));
    const int64_t whole = group * element_bits;
    const int64_t stored = std::min(whole, kept * (element_bits + index_bits));
    return Bytes(static_cast<int64_t>((Int128{dense.count()} * stored + whole - 1) / whole));
  }

  bool operator==(const Sparsity&) const = default;
};

}  // namespace tpusim
