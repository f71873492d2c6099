// What the compiler asks of the chip.
#pragma once

#include <cstdint>
#include <variant>

#include "models/array/matrix_block.h"
#include "models/chip/vector_work.h"
#include "models/link/collective.h"
#include "models/memory/copy.h"
#include "models/memory/room.h"

namespace tpusim {

/// Each queue issues its commands in order, and counts them as they finish, in order. Commands
/// wait on those counts, as a TPU's instructions wait on its synchronisation flags.
enum class Queue : uint8_t { Load, LoadShared, Prefetch, Prepare, Matrix, Finish, Store };
inline constexpr size_t kQueues = 7;
template <typename Value>
using PerQueue = EnumArray<Queue, Value, kQueues>;

constexpr bool computes(Queue queue) { return queue >= Queue::Prepare && queue <= Queue::Finish; }

/// On-chip memory for tensors that outlive a kernel.
struct Allocation {
  /// In every core's.
  Room vmem;
  Bytes cmem;

  Allocation& operator+=(const Allocation& other) {
    vmem += other.vmem;
    cmem += other.cmem;
    return *this;
  }
};

/// Says that the commands up to the next such are one kernel, but for prefetches, which no kernel
/// waits to finish. It takes no time and is no barrier: kernels compute one after another, and
/// their transfers overlap.
struct KernelStart {
  /// The first so many cores take part.
  int cores = 1;
  /// Taken when the first of its commands issues, and given back when the last has finished.
  Allocation claims;
  Allocation releases;
};

/// A block for the arrays, and what its operands are.
struct Multiply {
  MatrixBlock block;
  Payload lhs = Payload::Activations;
  Payload rhs = Payload::Weights;
};

struct Command {
  std::variant<KernelStart, Copy, Multiply, VectorWork, StartCollective, AwaitCollective> work;
  int layer = 0;
  int core = 0;
  Queue queue = Queue::Load;
  /// How many commands of each of the core's queues must have finished.
  PerQueue<int64_t> after;
  /// How many kernels must have, on all cores.
  int64_t after_kernels = 0;
  /// One more that must have, whose result it reads, counted from 0; or -1.
  int64_t producer = -1;
  /// VMEM that the command takes when it issues, and that it gives back when it finishes.
  Room claims;
  Room releases;
  /// From its end on, the rest of its kernel's cycles are booked as this layer's; or -1.
  int next_layer = -1;
};

class Ledger;

/// Produces commands on demand, so that host memory does not grow with their number.
class CommandSource {
 public:
  virtual ~CommandSource() = default;
  /// Fills in the next command, or returns false at the end. The first starts a kernel.
  virtual bool next(Command& command) = 0;
  /// Called before the first command. What the run has booked so far may decide the later ones.
  virtual void watch(const Ledger& /*ledger*/) {}
};

}  // namespace tpusim
