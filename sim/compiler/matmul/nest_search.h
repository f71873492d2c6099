// The search over the tilings of a matmul or a convolution.
#pragma once

#include <deque>
#include <map>

#include "sim/compiler/matmul/fused_matmul.h"
#include "sim/compiler/tasks/tiling.h"

namespace tpusim {

/// Offers the shortlist every tiling that could get on it. If all the data that the matmul copies
/// fits in VMEM at once, only tilings that move each byte once are considered.
void search_matmul(const FusedMatmul& matmul, const TilingSearch& search);

/// The outcomes of searches on one chip. Every layer of experts has its own routing, but their
/// tilings are chosen for the longest visit to an expert, which many have in common.
class MatmulSearches {
 public:
  /// The best tiling, on a shortlist of `capacity`, for `search`'s chip, cores and pin.
  const Shortlist& best(const FusedMatmul& matmul, const Room& capacity,
                        const TilingSearch& search);

 private:
  struct Outcome {
    FusedMatmul matmul;
    int cores = 1;
    TilingPin pin;
    Shortlist shortlist;
  };

  /// By the extents of the matmul's loops.
  std::map<AxisValues, std::deque<Outcome>> outcomes_;
};

}  // namespace tpusim
