// A kernel is the code of one core: commands inside nested repeats and guards.
//
//   repeat k 8
//     acquire free
//     load to=tile[k] from=x + 4096*k bytes=4096 after=free
//     multiply m=128 n=128 k=16 reads=tile[k] after=load
//     release free after=matrix
//   end
//
// The core reads its code in order and appends each command to a queue. A command starts once it is
// at the head of its queue and every command that its `after` refers to has finished.
#pragma once

#include <bitset>
#include <string>
#include <variant>
#include <vector>

#include "models/chip/command.h"
#include "sim/program/affine.h"

namespace tpusim::ir {

/// A tensor that each launch of the kernel supplies.
struct Parameter {
  std::string name;
  /// The kind of data that the tensor holds, or Payload::WriteBack if the kernel writes the tensor.
  Payload payload = Payload::Activations;
  DataType type = DataType::BFloat16;
  Space space = Space::Hbm;
  /// The size of what all of Kernel::cores use of the tensor, as a multiple of one core's part.
  double parts = 1;

  [[nodiscard]] bool is_output() const { return payload == Payload::WriteBack; }
};

/// A part of the launch's scratch in VMEM, used as a ring of slots.
struct Buffer {
  std::string name;
  int64_t offset = 0;
  /// The total size of all slots.
  Bytes bytes;
  int64_t slots = 1;
  int line = 0;
};

/// A FIFO of tokens. `release` adds a token that represents the completion of some earlier
/// commands, and `acquire` takes the oldest token. The initial tokens represent no commands, so
/// waiting on one causes no delay.
struct Semaphore {
  std::string name;
  int64_t tokens = 0;
};

inline constexpr size_t kMostSemaphores = 16;

/// A set of earlier commands: the dependencies of a command, or the commands whose completion a
/// token represents.
struct After {
  /// The set includes every command issued earlier to these queues.
  std::bitset<kQueues> queues;
  /// The set includes the commands represented by the token last acquired from each of these
  /// semaphores.
  std::bitset<kMostSemaphores> semaphores;

  After() = default;
  After(std::initializer_list<Queue> some) {
    for (const Queue queue : some) {
      queues.set(static_cast<size_t>(queue));
    }
  }

  friend After operator|(After a, const After& b) {
    a.queues |= b.queues;
    a.semaphores |= b.semaphores;
    return a;
  }
};

/// Data on the chip: a slot of a buffer, or a parameter that lies in an on-chip memory.
struct Place {
  bool is_parameter = false;
  size_t index = 0;
  /// The slot's index, taken modulo the buffer's number of slots.
  Affine slot;
};

/// A copy between a parameter and a place on the chip.
struct Transfer {
  /// The copy's address and tensor are filled in from the launch's argument for `parameter`.
  Copy copy;
  size_t parameter = 0;
  Affine offset;
};

struct Product {
  Multiply multiply;
  /// The block's offsets along m, n and k in the whole matmul. Used only if the launch has real
  /// values to multiply.
  std::vector<Affine> origin;
  /// The block computes the transposed product: its lhs is the transpose of the matmul's rhs, and
  /// its rhs the transpose of the matmul's lhs.
  bool is_swapped = false;
};

/// Starts or awaits one of the launch's collectives.
struct Exchange {
  size_t collective = 0;
  bool is_start = true;
};

/// One command for a unit of the core.
struct Operation {
  std::variant<Transfer, Product, VectorWork, Exchange> work;
  Queue queue = Queue::Load;
  After after;
  std::vector<Place> reads;
  std::vector<Place> writes;
};

struct Acquire {
  size_t semaphore = 0;
};

struct Release {
  size_t semaphore = 0;
  After after;
};

/// A loop over the instructions up to the matching EndRepeat. The counter runs from `from` up to,
/// but not including, `to`.
struct Repeat {
  std::string counter;
  Affine from;
  Affine to;
  /// The position of the matching EndRepeat in the kernel's code.
  size_t end = 0;
};

struct EndRepeat {};

/// Runs the instructions up to the position `end` only if all conditions hold.
struct Guard {
  std::vector<Condition> conditions;
  size_t end = 0;
};

struct Instruction {
  std::variant<Operation, Acquire, Release, Repeat, EndRepeat, Guard> action;
  /// The instruction's line in the program's file, or 0 if the program was not read from a file.
  int line = 0;

  template <typename Action>
  [[nodiscard]] const Action* as() const {
    return std::get_if<Action>(&action);
  }
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
  /// The kernel's names for the collectives that each launch supplies.
  std::vector<std::string> collectives;
  std::vector<Buffer> buffers;
  std::vector<Semaphore> semaphores;
  std::vector<Table> tables;
  std::vector<Instruction> code;
  /// The cores that run the kernel in lockstep. The code is that of the first.
  int cores = 1;
};

/// Makes a transfer of the bytes that `pattern` selects at `offset` in parameter number `index`.
/// The transfer is a store if the kernel writes the parameter, and otherwise a load into `inner`.
inline Operation make_transfer(const Kernel& kernel, size_t index, AccessPattern pattern,
                               Affine offset, Space inner = Space::Vmem) {
  const Parameter& parameter = kernel.parameters[index];
  const Queue load = parameter.space == Space::Hbm ? Queue::Load : Queue::LoadShared;
  pattern.address = 0;
  Copy copy{pattern, parameter.payload, parameter.type, parameter.space, inner};
  copy.cores = kernel.cores;
  copy.parts = parameter.parts;
  return {Transfer{copy, index, std::move(offset)}, parameter.is_output() ? Queue::Store : load};
}

}  // namespace tpusim::ir
