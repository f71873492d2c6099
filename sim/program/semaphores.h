// Turns a kernel's semaphores into what the hardware waits on: counts of finished commands.
#pragma once

#include <bit>
#include <boost/circular_buffer.hpp>
#include <vector>

#include "sim/program/kernel.h"

namespace tpusim::ir {

/// A number of commands for each queue: those that have finished, or those that must finish before
/// some command starts.
using QueueCounts = PerQueue<int64_t>;

inline void raise_to(QueueCounts& counts, const QueueCounts& other) {
  for (size_t queue = 0; queue < kQueues; ++queue) {
    counts.values[queue] = std::max(counts.values[queue], other.values[queue]);
  }
}

/// The most tokens that a semaphore may hold.
inline constexpr int64_t kMostTokens = 4096;

/// The semaphores of one core, during one launch.
class Semaphores {
 public:
  /// Gives each semaphore of the kernel its initial tokens.
  void reset(const Kernel& kernel);

  /// acquire() throws Fault at `line` if the semaphore is empty, and release() does if it is full.
  void acquire(size_t semaphore, int line);
  void release(size_t semaphore, const QueueCounts& token, int line);

  /// Raises `counts` to at least the counts of the token last acquired from each semaphore in
  /// `after`.
  void add_tokens(const After& after, QueueCounts& counts) const {
    for (auto bits = after.semaphores.to_ulong(); bits != 0; bits &= bits - 1) {
      raise_to(counts, states_[static_cast<size_t>(std::countr_zero(bits))].acquired);
    }
  }

  /// A hash of the number of tokens in each semaphore. Comparing two hashes shows whether any
  /// semaphore gained or lost tokens in between.
  [[nodiscard]] size_t levels() const;

 private:
  struct State {
    boost::circular_buffer<QueueCounts> tokens;
    QueueCounts acquired;
  };

  const Kernel* kernel_ = nullptr;
  /// The first `used_` states belong to the current kernel. The others are kept so that a later
  /// kernel can reuse their memory.
  std::vector<State> states_;
  size_t used_ = 0;
};

}  // namespace tpusim::ir
