#include "sim/program/semaphores.h"

#include <boost/container_hash/hash.hpp>

#include "sim/program/fault.h"
#include "sim/support/text.h"

namespace tpusim::ir {

void Semaphores::reset(const Kernel& kernel) {
  kernel_ = &kernel;
  used_ = kernel.semaphores.size();
  states_.resize(std::max(states_.size(), used_));
  for (size_t at = 0; at < used_; ++at) {
    states_[at].acquired = {};
    states_[at].tokens.clear();
    for (int64_t token = 0; token < kernel.semaphores[at].tokens; ++token) {
      release(at, {}, 0);
    }
  }
}

void Semaphores::acquire(size_t semaphore, int line) {
  State& state = states_[semaphore];
  if (state.tokens.empty()) {
    fault(line,
          "this wait never ends: the semaphore {} has no token left; release one earlier, or give "
          "the semaphore more tokens to start with",
          quote(kernel_->semaphores[semaphore].name));
  }
  state.acquired = state.tokens.front();
  state.tokens.pop_front();
}

void Semaphores::release(size_t semaphore, const QueueCounts& token, int line) {
  boost::circular_buffer<QueueCounts>& tokens = states_[semaphore].tokens;
  if (std::ssize(tokens) == kMostTokens) {
    fault(line, "the semaphore {} would hold more than {} tokens; acquire those that are released",
          quote(kernel_->semaphores[semaphore].name), kMostTokens);
  }
  if (tokens.full()) {
    tokens.set_capacity(2 * tokens.size() + 4);
  }
  tokens.push_back(token);
}

size_t Semaphores::levels() const {
  size_t hash = 0;
  for (size_t at = 0; at < used_; ++at) {
    boost::hash_combine(hash, states_[at].tokens.size());
  }
  return hash;
}

}  // namespace tpusim::ir
