// What a program asks of the chip.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "models/array/matrix_block.h"
#include "models/chip/vector_work.h"
#include "models/link/collective.h"
#include "models/memory/copy.h"

namespace tpusim {

/// Each queue issues its commands in order, and keeps a count of finished commands, which also
/// advances in order. Commands wait on these counts, as a TPU's instructions wait on its
/// synchronisation flags.
enum class Queue : uint8_t { Load, LoadShared, Prefetch, Prepare, Matrix, Finish, Store };
inline constexpr size_t kQueues = 7;
template <typename Value>
using PerQueue = EnumArray<Queue, Value, kQueues>;

inline constexpr PerQueue<std::string_view> kQueueNames{
    {"load", "load_shared", "prefetch", "prepare", "matrix", "finish", "store"}};

constexpr bool computes(Queue queue) { return queue >= Queue::Prepare && queue <= Queue::Finish; }

/// Starts a kernel, which consists of the commands up to the next KernelStart. A kernel finishes
/// when all of its commands have, except its prefetches. A KernelStart takes no time and is not a
/// barrier: kernels compute one after another, but their transfers overlap.
struct KernelStart {
  /// The layer to which its cycles are booked.
  int layer = 0;
  /// Set if the host issues this kernel on its own, to the time at which it does. The kernel then
  /// starts ChipSpec::launch after that time, or after the end of all earlier kernels.
  std::optional<Cycles> issued;
};

/// A block for the arrays, and what its operands are.
struct Multiply {
  MatrixBlock block;
  Payload lhs = Payload::Activations;
  Payload rhs = Payload::Weights;
};

/// Holds the vector unit for some cycles, in which it does nothing.
struct Delay {
  Cycles cycles;
};

/// Where a command's data begins in VMEM. Only the clocked banks look at it.
struct VmemAddresses {
  /// A block's left and right operands, or the first two inputs of a vector loop. A store uses the
  /// first.
  std::array<int64_t, 2> reads{};
  int64_t write = 0;
};

/// The loads of several consecutive cores that one transfer serves. It starts when all of them have
/// been issued.
struct Multicast {
  /// The transfer is named by its kernel, by the kernel's operand and the count of that operand's
  /// earlier loads, and by its cores.
  int64_t kernel = 0;
  size_t operand = 0;
  int64_t load = 0;
  int first_core = 0;
  int cores = 1;

  auto operator<=>(const Multicast&) const = default;
};

struct Command {
  std::variant<KernelStart, Copy, Multiply, VectorWork, Delay, StartCollective, AwaitCollective>
      work;
  int core = 0;
  Queue queue = Queue::Load;
  /// The command waits until this many commands of each of its core's queues have finished.
  PerQueue<int64_t> after;
  /// The command waits until this many kernels have finished, on all cores.
  int64_t after_kernels = 0;
  /// The command also waits for this kernel, whose result it reads. Kernels are counted from 0, and
  /// -1 means none.
  int64_t producer = -1;
  /// When this command finishes, the rest of its kernel's cycles are booked to this layer. -1 means
  /// no change.
  int next_layer = -1;
  /// For observers only: the program's number for the largest tensor that the kernel writes, or -1,
  /// and the step of the kernel whose tile this command works on.
  int result = -1;
  int64_t step = 0;
  VmemAddresses addresses;
  Multicast multicast;
};

class Ledger;

/// Produces commands on demand, so that host memory does not grow with their number.
class CommandSource {
 public:
  virtual ~CommandSource() = default;
  /// Fills in the next command, or returns false at the end. The first command must be a
  /// KernelStart.
  virtual bool next(Command& command) = 0;
  /// Called before the first command. The source may use what the ledger has booked so far to
  /// choose later commands.
  virtual void watch(const Ledger& /*ledger*/) {}
  /// The time on the host's clock when the ledger has just begun to book `layer`, in the cycle
  /// `now`. It is later than `now` if the source has left out some work.
  virtual Cycles host_time(int /*layer*/, Cycles now) { return now; }
};

}  // namespace tpusim
