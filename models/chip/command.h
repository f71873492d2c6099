// What the compiler asks of the chip.
#pragma once

#include <cstdint>
#include <variant>

#include "models/array/matrix_block.h"
#include "models/chip/vector_work.h"
#include "models/link/link_spec.h"
#include "models/memory/copy.h"

namespace tpusim {

/// Each queue issues its commands in order, and counts them as they finish, in order. Commands
/// wait on those counts, as a TPU's instructions wait on its synchronisation flags.
enum class Queue : uint8_t { Load, Prepare, Matrix, Finish, Store };
inline constexpr size_t kQueues = 5;
template <typename Value>
using PerQueue = EnumArray<Queue, Value, kQueues>;

/// Starts a layer, once every earlier command has finished. It belongs to no queue.
struct Launch {
  /// The first so many cores take part.
  int cores = 1;
};

/// A block for the arrays, and what its operands are.
struct Multiply {
  MatrixBlock block;
  Payload lhs = Payload::Activations;
  Payload rhs = Payload::Weights;
};

struct Command {
  std::variant<Launch, Copy, Multiply, VectorWork, Send> work;
  int layer = 0;
  int core = 0;
  Queue queue = Queue::Load;
  /// How many commands of each of the core's queues must have finished, since the last launch.
  PerQueue<int64_t> after;
  /// VMEM that the command takes when it issues, and that it gives back when it finishes.
  Bytes claims;
  Bytes releases;
};

/// Produces commands on demand, so that host memory does not grow with their number.
class CommandSource {
 public:
  virtual ~CommandSource() = default;
  /// Fills in the next command, or returns false at the end. The first is a launch.
  virtual bool next(Command& command) = 0;
};

}  // namespace tpusim
