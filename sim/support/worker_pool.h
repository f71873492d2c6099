// SystemC's kernel is global to a process, so parallel simulations need processes.
#pragma once

#include <functional>
#include <span>
#include <string>

namespace tpusim {

struct Reply {
  /// Whether the work threw or its process died. If so, `text` describes the failure.
  bool crashed = false;
  std::string text;
};

/// Runs `work` on each task in whichever of `jobs` child processes is free, and calls `done` in
/// this process with each reply. A worker that crashes is replaced. No worker outlives this call or
/// this process. Neighbouring tasks for which `share_worker` holds run in the same process.
void run_in_workers(std::span<const size_t> tasks, size_t jobs,
                    const std::function<std::string(size_t)>& work,
                    const std::function<void(size_t, const Reply&)>& done,
                    const std::function<bool(size_t, size_t)>& share_worker = {});

}  // namespace tpusim
