// The launches that a program repeats, as it does for the blocks of a deep network.
#pragma once

#include <vector>

#include "sim/program/counts.h"

namespace tpusim {

/// Launches from `begin` up to `end`, each of which is like the launch `period` before it: in its
/// kernels, its collectives and what it waits for.
struct RepeatedBlocks {
  size_t begin = 0;
  size_t end = 0;
  size_t period = 1;
};

/// In order, each of at least four periods.
std::vector<RepeatedBlocks> find_repeated_blocks(const ir::Program& program);

/// The launches that start and await each collective.
class CollectiveSchedule {
 public:
  CollectiveSchedule(const ir::Program& program, const ir::ProgramCounts& counts);

  [[nodiscard]] size_t starter(size_t collective) const { return starters_[collective]; }
  [[nodiscard]] size_t awaiter(size_t collective) const { return awaiters_[collective]; }
  [[nodiscard]] const std::vector<size_t>& started_by(size_t launch) const {
    return started_[launch];
  }
  /// The collective that the launch so many later, or earlier, starts in its place.
  [[nodiscard]] std::optional<size_t> counterpart(size_t collective, ptrdiff_t launches) const;

 private:
  std::vector<size_t> starters_;
  std::vector<size_t> awaiters_;
  std::vector<std::vector<size_t>> started_;
};

}  // namespace tpusim
