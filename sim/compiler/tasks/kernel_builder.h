// Writes the code of one core's kernel. Each kind of kernel states its work here, once.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "models/memory/memory_spec.h"
#include "sim/compiler/tasks/stage.h"
#include "sim/program/kernel.h"

namespace tpusim {

using ir::Affine;
using ir::After;
using Places = std::vector<ir::Place>;

Places operator+(Places a, const Places& b);

/// For each parameter of a kernel, the stream that the first call passes as its argument.
struct KernelTensors {
  std::vector<Stream> streams;

  /// A kernel has one parameter for each tensor that it reads, and one for each that it writes.
  [[nodiscard]] std::optional<size_t> find(const Stream& stream) const;
};

/// The prefetches and collectives that a kernel overlaps with its own steps, for other layers.
struct OverlappedWork {
  struct Collective {
    /// The collective is started, or else awaited, as this step begins.
    int64_t step = 0;
    bool is_start = false;
  };

  /// The number of parameters, at the end of the kernel's list, that are prefetched whole and in
  /// order.
  size_t prefetches = 0;
  std::vector<Collective> collectives;
};

/// A ring of slots in VMEM, or nothing where no data needs one.
struct SlotRing {
  std::optional<size_t> buffer;
  int64_t slots = 1;

  Places operator[](const Affine& slot) const;
};

/// The VMEM that the largest of a stage's equal pieces takes.
struct PieceBytes {
  PieceBytes() = default;
  PieceBytes(const Stage& stage, int64_t pieces)
      : read(Stage{.reads = stage.reads}.buffer_bytes(1, pieces)),
        written(stage.buffer_bytes(1, pieces) - read) {}

  Bytes read;
  Bytes written;
};

/// The rings that hold the pieces of a stage's streams.
struct StageRings {
  SlotRing reads;
  SlotRing writes;
};

struct SemaphoreId {
  size_t index = 0;

  /// Waits for the token that was acquired last.
  operator After() const {
    After after;
    after.semaphores.set(index);
    return after;
  }
};

class KernelBuilder {
 public:
  struct Extent {
    /// The number of times that the code runs step(), and the cores that run it in lockstep.
    int64_t steps = 1;
    int64_t cores = 1;
  };

  /// `scratch` is the VMEM of the launch, with its parts laid end to end.
  KernelBuilder(const KernelTensors& tensors, const OverlappedWork& overlapped,
                const ChipSpec& chip, const Room& scratch, Extent extent);

  /// `part` is where the ring lies if VMEM is divided. `bytes` is the size of all the slots
  /// together.
  SlotRing ring(std::string name, Payload part, Bytes bytes, int64_t slots);
  StageRings rings(const std::string& name, const PieceBytes& each, int64_t slots);
  SemaphoreId semaphore(std::string name, int64_t tokens);
  /// `values[counter]`, which takes a table unless the values are evenly spaced.
  Affine look_up(std::string name, std::vector<int64_t> values, const Affine& counter);

  /// Calls `body` with the counter. A loop of one iteration leaves no trace in the code.
  template <typename Body>
  void repeat(std::string counter, const Affine& from, const Affine& to, const Body& body) {
    if (const Affine trips = to - from; trips.terms.empty() && trips.constant == 1) {
      body(from);
      return;
    }
    const size_t position = kernel_.code.size();
    body(begin_repeat(std::move(counter), from, to));
    end_repeat(position);
  }

  /// Conditions that always hold are left out, and so is a body that never runs.
  template <typename Body>
  void when(std::vector<ir::Condition> conditions, const Body& body) {
    const size_t position = kernel_.code.size();
    if (const std::optional<bool> is_guarded = begin_guard(std::move(conditions))) {
      body();
      end_guard(position, *is_guarded);
    }
  }

  /// Calls `body` with the size of tile number `index` of an axis, once for the whole tiles and
  /// once for a shorter last one.
  template <typename Body>
  void by_tile_size(const Affine& index, int64_t extent, int64_t tile, const Body& body) {
    if (extent % tile == 0) {
      body(tile);
      return;
    }
    when({ir::less(index, extent / tile)}, [&] { body(tile); });
    when({ir::equal(index, extent / tile)}, [&] { body(extent % tile); });
  }

  /// Wraps the commands of step number `index`, and adds that step's share of the overlapped work.
  template <typename Body>
  void step(const Affine& index, const Body& body) {
    begin_step(index);
    body();
    end_step(index);
  }

  void acquire(SemaphoreId semaphore) { add(ir::Acquire{semaphore.index}); }
  void release(SemaphoreId semaphore, const After& after) {
    add(ir::Release{semaphore.index, after});
  }
  /// A product of a type that the arrays lack becomes work for the vector unit.
  void operation(ir::Operation operation);

  /// Copies `pattern` from or to `place`, unless the stream lies in VMEM. The pattern starts
  /// `offset` bytes into the stream.
  void copy(const Stream& stream, const AccessPattern& pattern, const Affine& offset, Places place,
            const After& after);
  /// Copies piece `index` of `count` of each stream. A short stream has only the first pieces.
  void copy_pieces(const std::vector<Stream>& streams, const Affine& index, int64_t count,
                   const Places& place, const After& after);
  /// Adds `operation`. It also reads `place` in the steps in which some stream has a piece `index`.
  void read_pieces(ir::Operation operation, const std::vector<Stream>& streams, const Affine& index,
                   const Places& place);
  /// Adds `bytes` to the address of every later copy of this Stream object. A grouped matmul uses
  /// it to run the same code for each expert.
  void shift(const Stream& stream, Affine bytes) {
    shifts_.emplace_back(&stream, std::move(bytes));
  }
  void forget_shifts() { shifts_.clear(); }

  /// The places of the streams that stay in VMEM, and so are used without a copy.
  [[nodiscard]] Places in_place(std::span<const Stream> streams) const;
  /// Waits for every load so far.
  [[nodiscard]] const After& loads() const { return loads_; }

  ir::Kernel finish() {
    kernel_.code.shrink_to_fit();
    return std::move(kernel_);
  }

 private:
  template <typename Action>
  void add(Action action) {
    kernel_.code.emplace_back().action = std::move(action);
  }
  Affine begin_repeat(std::string counter, const Affine& from, const Affine& to);
  void end_repeat(size_t position);
  /// Nothing if the conditions never hold; otherwise whether a guard was needed.
  std::optional<bool> begin_guard(std::vector<ir::Condition> conditions);
  void end_guard(size_t position, bool is_guarded);
  void begin_step(const Affine& index);
  void end_step(const Affine& index);

  const KernelTensors& tensors_;
  const OverlappedWork& overlapped_;
  const ChipSpec& chip_;
  int64_t steps_;
  ir::Kernel kernel_;
  After loads_{Queue::Load};
  /// Where the next ring of each part of the scratch begins.
  Room next_offset_;
  ir::CounterRanges ranges_;
  size_t depth_ = 0;
  std::vector<std::pair<const Stream*, Affine>> shifts_;
  /// A semaphore that is released when the steps before the present one have finished.
  SemaphoreId earlier_steps_;
};

}  // namespace tpusim
