#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "models/chip/command.h"
#include "models/memory/memory_spec.h"
#include "sim/compiler/kernels/task.h"

namespace tpusim {

/// The values that a command waits for: each queue has a semaphore, which counts its finished
/// commands.
using Semaphores = PerQueue<int64_t>;

/// Both sets of waits.
Semaphores operator|(Semaphores a, const Semaphores& b);

/// Appends one core's commands to a buffer, and counts them by queue.
class CommandWriter {
 public:
  /// `kernels_through` has, for each layer, the number of kernels up to the one that ends it.
  CommandWriter(std::vector<Command>& buffer, const std::vector<int64_t>& kernels_through,
                const VmemSpec& vmem, int core)
      : buffer_(buffer), kernels_through_(kernels_through), vmem_(vmem), core_(core) {}

  /// The commands that follow are this layer's, and wait for so many kernels.
  void begin(int layer, int64_t after_kernels) {
    layer_ = layer;
    after_kernels_ = after_kernels;
  }

  template <typename Work>
  Command& add(Queue queue, const Work& work, const Semaphores& after, const Room& claims = {}) {
    ++written_[queue];
    return buffer_.emplace_back(
        Command{work, layer_, core_, queue, after, after_kernels_, -1, claims});
  }

  /// Loads or stores a part of a stream, unless it is empty or in VMEM. Returns the bytes copied; a
  /// load claims them in `buffer`.
  Bytes copy(const Stream& stream, const AccessPattern& part, const Semaphores& after,
             Payload buffer = Payload::Activations);

  /// Copies piece `index` of `count` of every stream, and returns their bytes.
  Bytes copy_pieces(const std::vector<Stream>& streams, int64_t index, int64_t count,
                    const Semaphores& after);

  /// Piece `index` of `count` of a stage: its reads after `reads_after`, its work once they and
  /// `work_after` are done, then its writes. Returns the VMEM that all of it claims.
  Bytes stage(const Stage& stage, int64_t index, int64_t count, Queue queue,
              const Semaphores& reads_after, const Semaphores& work_after);

  /// The last command takes, or gives back, this much more VMEM.
  void claim(const Room& room) { buffer_.back().claims += room; }
  void release(const Room& room) { buffer_.back().releases += room; }
  [[nodiscard]] Room room(Bytes bytes, Payload buffer = Payload::Activations) const {
    return vmem_.room_for(buffer, bytes);
  }

  /// Those that must have finished for a layer's result to exist; 0 for the layer -1.
  [[nodiscard]] int64_t kernels_through(int layer) const {
    return layer < 0 ? 0 : kernels_through_[layer];
  }

  /// Waits for all that these queues have been given so far.
  [[nodiscard]] Semaphores issued(std::initializer_list<Queue> queues) const;
  [[nodiscard]] Semaphores loads() const { return issued({Queue::Load, Queue::LoadShared}); }

 private:
  std::vector<Command>& buffer_;
  const std::vector<int64_t>& kernels_through_;
  const VmemSpec& vmem_;
  int core_;
  int layer_ = 0;
  int64_t after_kernels_ = 0;
  Semaphores written_;
};

/// The waits that free a buffer, for each of the last `buffers` users of one.
class BufferRing {
 public:
  explicit BufferRing(int64_t buffers) : double_(buffers == 2) {}

  /// What the next user must wait for.
  [[nodiscard]] const Semaphores& next_free() const { return double_ ? older_ : newer_; }
  void used_until(const Semaphores& waits) { older_ = std::exchange(newer_, waits); }

 private:
  bool double_;
  Semaphores older_;
  Semaphores newer_;
};

}  // namespace tpusim
