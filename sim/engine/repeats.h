// The blocks of launches that a program repeats, as it does for the layers of a deep network.
//
// Such blocks are seldom equal. One keeps a tensor on the chip that its neighbour loads, one also
// exchanges a bucket of gradients, and each routes its tokens to the experts differently. So blocks
// count as alike if they have the same roles, and the roles do nearly the same work.
#pragma once

#include <vector>

#include "sim/program/counts.h"

namespace tpusim {

/// Consecutive blocks that are alike.
struct BlockSeries {
  size_t begin = 0;
  /// The series' last launch, which computes. The last block need not be whole.
  size_t last = 0;
  /// The role of each launch of the series. A role is a kind of launch together with the number of
  /// earlier launches of that kind in the block, so it occurs at most once in a block. Every block
  /// has all the roles that compute.
  std::vector<size_t> roles;
  size_t role_count = 0;

  [[nodiscard]] size_t role(size_t launch) const { return roles[launch - begin]; }
};

struct Repeats {
  /// In the program's order. Each series has at least four blocks.
  std::vector<BlockSeries> series;
  /// A forecast of each launch's cycles. Launches of one role take times in proportion to it.
  std::vector<double> weights;
  /// For each launch, whether it has work for the arrays or the vector unit.
  std::vector<bool> computes;
};

/// A hash that is equal for kernels that cut the same work into the same steps, wherever their
/// tensors lie. The steps of experts depend on the routing, so only their buffering is compared.
size_t kernel_kind(const ir::Kernel& kernel, const ir::KernelCounts& counts);

/// Two blocks are alike if their work differs by at most the share `tolerance`, role by role. At 0,
/// they must launch the same kernels with the same waits.
Repeats find_repeats(const ir::Program& program, const ir::ProgramCounts& counts,
                     const ChipSpec& chip, double tolerance);

/// The launches that start and await a collective.
struct CollectiveSpan {
  size_t starter = 0;
  size_t awaiter = 0;
};

/// Indexed as ir::Program::collectives.
std::vector<CollectiveSpan> find_collective_spans(const ir::Program& program,
                                                  const ir::ProgramCounts& counts);

}  // namespace tpusim
