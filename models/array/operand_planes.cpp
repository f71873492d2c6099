#include "models/array/operand_planes.h"

#include <stdexcept>

namespace tpusim {

OperandPlanes::OperandPlanes(const MatrixBlock& block) : block_(block) {
  const auto [kept, group] = block.skipped;
  const bool left = block.lhs_is_sparse;
  const MatrixView<const float> sparse = left ? block.values.lhs.transposed() : block.values.rhs;
  const MatrixView<const float> dense = left ? block.values.rhs : block.values.lhs.transposed();
  const int64_t sparse_width = left ? block.m : block.n;
  const int64_t dense_width = left ? block.n : block.m;
  const int64_t depth = block.depth();
  weights_.resize(group * depth * sparse_width);
  picked_.resize(group * depth * dense_width);

  std::vector<int64_t> slots_used(sparse_width);
  for (int64_t k = 0; k < block.k; ++k) {
    const int64_t place = k % group;
    const int64_t first = place * depth + k / group * kept;
    const int64_t slots = std::min(kept, depth - k / group * kept);
    for (int64_t at = 0; at < slots * dense_width; ++at) {
      picked_[first * dense_width + at] = dense.at(k, at % dense_width);
    }
    if (place == 0) {
      std::ranges::fill(slots_used, 0);
    }
    for (int64_t col = 0; col < sparse_width; ++col) {
      if (const float weight = sparse.at(k, col); weight != 0) {
        if (slots_used[col] == slots) {
          throw std::invalid_argument("a block's weights are not as sparse as it says");
        }
        weights_[(first + slots_used[col]++) * sparse_width + col] = weight;
      }
    }
  }
}

MatrixBlock OperandPlanes::plane(int64_t index) const {
  MatrixBlock block = block_;
  block.k = block_.depth();
  block.skipped = {};
  const bool left = block.lhs_is_sparse;
  block.values.lhs = {&(left ? weights_ : picked_)[index * block.k * block.m], 1, block.m};
  block.values.rhs = {&(left ? picked_ : weights_)[index * block.k * block.n], block.n, 1};
  return block;
}

}  // namespace tpusim
