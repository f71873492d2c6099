#pragma once

#include <bit>
#include "models/numerics/data_type.h"
#include "models/numerics/sparsity.h"

namespace tpusim {

/// How a tensor is stored beyond a dense array of elements: with N:M sparsity, or with quantization
/// scales.
struct Packing {
  static constexpr int64_t kScaleBytes = 2;

  Sparsity sparsity;
  /// The number of quantized elements that share one scale, or 0 if there are no scales.
  int64_t scale_block = 0;

  [[nodiscard]] bool is_plain() const { return !sparsity.is_sparse() && scale_block == 0; }

  /// The stored size. A sparse tensor stores each kept element with its index in the group, unless
  /// that would be no smaller than the dense form.
  [[nodiscard]] Bytes bytes(int64_t elements, int64_t element_bits) const {
    const Bytes dense = packed_bytes(element_bits, elements);
    if (is_plain()) {
      return dense;
    }
    const auto index_bits =
        static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(sparsity.group - 1)));
    const int64_t whole = sparsity.group * element_bits;
    const int64_t stored = std::min(whole, sparsity.kept * (element_bits + index_bits));
    return Bytes(static_cast<int64_t>((Int128{dense.count()} * stored + whole - 1) / whole) +
                 (scale_block > 0 ? ceil_div(elements * kScaleBytes, scale_block) : 0));
  }

  bool operator==(const Packing&) const = default;
};

}  // namespace tpusim
