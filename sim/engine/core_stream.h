// One core's way through its kernels: from instructions to the hardware's commands.
#pragma once

#include <optional>
#include <vector>

#include "sim/program/cursor.h"
#include "sim/program/program.h"
#include "sim/program/semaphores.h"

namespace tpusim {

/// The start of an iteration of a repeat, within a series of iterations that are alike.
struct Iteration {
  /// Equal for all series, in any launch, that issue the same commands in each iteration.
  uint64_t kind = 0;
  /// Within the series, from 1. Some iteration has always gone before.
  int64_t index = 1;
  /// The iterations that are left in the series and in the repeat, including this one.
  int64_t left_in_series = 1;
  int64_t left_in_repeat = 1;
  /// The steps of the iteration before.
  int64_t steps = 1;
};

/// Holds up a core's arrays and vector unit, in place of iterations that are left out.
struct Pause {
  Cycles cycles;
  /// The stretches that begin with the pause, and after it.
  int during = 0;
  int after = 0;
};

/// The arguments of one call, as the hardware needs them.
struct BoundCall {
  struct Tensor {
    uint64_t address = 0;
    int number = -1;
    /// As Command::producer.
    int64_t producer = -1;
    bool is_kv_cache = false;
    /// The cores that get the tensor's loads together with this one.
    Multicast multicast;
    /// Where the argument begins in VMEM, if it lies there.
    int64_t vmem_address = 0;
  };

  std::vector<Tensor> tensors;
  /// Null for a collective that fast-forward has left out.
  std::vector<const Collective*> collectives;
  BlockValues values;
  int64_t after_kernels = 0;
  /// As Command::result.
  int result = -1;
  /// The launch's scratch, or null if commands need no addresses in VMEM.
  const ir::Addresses* scratch = nullptr;
};

class CoreStream {
 public:
  explicit CoreStream(int core) : core_(core) {}

  /// Returns the arguments for the caller to fill in.
  BoundCall& begin(const ir::Kernel& kernel);

  BoundCall& call() { return call_; }

  /// Appends the commands up to the next iteration of some repeat, or up to the kernel's end.
  void advance(std::vector<Command>& commands);
  /// Appends a wait that is no part of a kernel.
  void await(const Collective& collective, std::vector<Command>& commands);
  void pause(const Pause& pause, std::vector<Command>& commands);
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] int64_t steps() const { return cursor_->steps(); }
  [[nodiscard]] const ir::Kernel& kernel() const { return cursor_->kernel(); }

  /// The iteration that begins now, if later ones could be left out. Call it after each advance().
  std::optional<Iteration> iteration(size_t kernel_number);
  void skip(int64_t iterations) { cursor_->skip(iterations); }

 private:
  /// The iterations of one running repeat from `begin` up to `end`, which are alike.
  struct Series {
    int64_t begin = 0;
    int64_t end = 0;
    uint64_t pattern = 0;
    /// Semaphores::levels() when the iteration before began.
    size_t levels = 0;
  };

  [[nodiscard]] ir::QueueCounts counts_after(const ir::After& after) const;
  void issue(const ir::Operation& operation, std::vector<Command>& commands);
  [[nodiscard]] VmemAddresses addresses_of(const ir::Operation& operation) const;
  [[nodiscard]] BlockValues values_of(const ir::Product& product) const;

  int core_;
  ir::QueueCounts issued_;
  /// The commands of Queue::Finish up to the last pause, which the other compute queues wait for.
  int64_t paused_until_ = 0;
  BoundCall call_;
  std::optional<ir::Cursor> cursor_;
  bool has_ended_ = true;
  ir::Semaphores semaphores_;
  /// By the depth of the repeat.
  std::array<Series, ir::kMostCounters> series_;
};

}  // namespace tpusim
