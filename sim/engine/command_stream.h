// Feeds the chip: turns a program's launches into commands as the sequencer asks for them, so that
// host memory does not grow with their number.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <vector>

#include "sim/engine/core_stream.h"
#include "sim/engine/fast_forward.h"

namespace tpusim {

class CommandStream : public CommandSource {
 public:
  /// With `skips`, the run is fast-forwarded, and the chip books stretches and not layers.
  /// `only_layers` is as in EngineOptions, and `progress` may be empty.
  CommandStream(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
                const SkipPolicy* skips, const std::vector<bool>& only_layers,
                std::function<void(double)> progress);

  /// Null unless it skips.
  FastForward* fast_forward() { return fast_forward_ ? &*fast_forward_ : nullptr; }

 private:
  /// A core that has steps left, after the share of its steps that it has done.
  using QueuedCore = std::pair<double, size_t>;

  bool next(Command& command) override;
  void watch(const Ledger& ledger) override;
  Cycles host_time(int layer, Cycles now) override;

  [[nodiscard]] const ir::KernelCounts& counts_of(size_t core) const {
    return counts_.kernels[launch_->calls[core].kernel];
  }
  bool advance_a_core();
  void queue_core(size_t core);
  std::optional<Iteration> common_iteration();
  void skip_iterations();
  void add_progress(int64_t steps);

  bool start_next_launch();
  void begin_kernel(size_t launch, std::optional<Cycles> issued = {});
  std::optional<Cycles> dispatch(const ir::Launch& launch);
  void skip_rounds(int64_t rounds);
  void start(size_t index);
  void bind_addresses();
  void end(size_t index);
  const Collective* bind_collective(size_t collective, bool is_start);
  void skip_blocks();
  void hand_over_collectives(size_t first_skipped);

  const ir::Program& program_;
  const ir::ProgramCounts& counts_;
  const ChipSpec& chip_;
  const SkipPolicy* skips_;
  const std::vector<bool>& only_layers_;
  std::optional<FastForward> fast_forward_;
  std::function<void(double)> progress_;
  double total_steps_ = 0;
  int64_t steps_done_ = 0;
  int64_t next_report_ = 0;

  int64_t rounds_left_;
  size_t next_launch_ = 0;
  const ir::Launch* launch_ = nullptr;
  /// The operators that the host has dispatched so far, those of skipped launches included.
  int64_t dispatches_ = 0;
  /// The hardware's kernels so far, and those of the rounds before this one.
  int64_t kernels_ = 0;
  int64_t kernels_before_round_ = 0;
  /// Entry n is the number of the hardware's kernels up to the end of this round's first n
  /// launches.
  std::vector<int64_t> kernels_through_;
  /// For each tensor, the number of launches up to its last writer.
  std::vector<size_t> written_;
  /// On a clocked chip, where each tensor last lay in VMEM.
  std::map<size_t, const ir::Addresses*> residences_;
  /// The collectives that the chip has been told to start and not yet to await. Once blocks have
  /// been skipped, each stands for the collective that is at its position in `stands_for_`.
  std::vector<size_t> pending_;
  std::vector<size_t> stands_for_;

  std::vector<CoreStream> cores_;
  /// For each core: the iteration that it is about to begin.
  std::vector<std::optional<Iteration>> iterations_;
  std::priority_queue<QueuedCore, std::vector<QueuedCore>, std::greater<>> queued_;
  /// The stretch that begins when the first core's next block or vector loop ends.
  std::optional<int> next_stretch_;
  std::vector<Command> commands_;
  size_t taken_ = 0;
};

}  // namespace tpusim
