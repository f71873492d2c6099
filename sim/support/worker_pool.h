// SystemC's kernel is global to a process, so parallel simulations need processes.
#pragma once

#include <functional>
#include <span>
#include <string>

namespace tpusim {

struct Reply {
  /// The work threw, or its process died. Then `text` says how.
  bool crashed = false;
  std::string text;
};

/// Calls `work` on each task in one of `jobs` child processes, whichever is free, and `done` here
/// with each reply. A worker that crashes is replaced. None outlives this call or this process.
void run_in_workers(std::span<const size_t> tasks, size_t jobs,
                    const std::function<std::string(size_t)>& work,
                    const std::function<void(size_t, const Reply&)>& done);

}  // namespace tpusim
