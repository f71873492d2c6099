#pragma once

#include <functional>
#include <span>

#include <map>
#include <optional>
#include <queue>
#include "models/chip/chip.h"
#include "sim/compiler/lowering/fast_forward.h"
#include "sim/compiler/lowering/lowering.h"

namespace tpusim {

enum class Pace : uint8_t { EveryStep, FastForward };

/// The steps of all cores and the chunks of all collectives. Each is some four commands.
int64_t count_steps(std::span<const Layer> layers);

/// Every step, if that takes the host no more than about 0.1 s.
inline Pace pace_for(std::span<const Layer> layers) {
  constexpr int64_t kMostSteps = 50'000;
  return count_steps(layers) > kMostSteps ? Pace::FastForward : Pace::EveryStep;
}

/// The commands of mapped layers, produced as the sequencer asks for them.
class Program : public CommandSource {
 public:
  /// `progress`, if set, hears now and then what fraction of the steps has been fetched.
  Program(std::span<const Layer> layers, const ChipConfig& chip, Pace pace,
          std::function<void(double)> progress = {});

  /// Runs it, once. The chip may have more cores than the one that it was compiled for.
  /// `moments` are times that the probes note, to which the skipped time is then added.
  std::vector<Activity> run(const ChipSpec& hardware, const Probes& probes = {},
                            std::span<Cycles* const> moments = {});
  [[nodiscard]] bool has_skipped() const { return fast_forward_ && fast_forward_->has_skipped(); }

 private:
  struct Running {
    const CoreTask* task;
    std::unique_ptr<TaskSteps> steps;
    /// Skipped ones included.
    int64_t written = 0;
  };

  /// A collective's layer, and the one that it stands for once blocks have been skipped.
  struct UnderWay {
    size_t layer;
    size_t stands_for;
  };

  bool next(Command& command) override;
  void watch(const Ledger& ledger) override;
  void begin_kernel(const KernelStart& kernel, size_t layer);
  void queue_core(size_t core);
  [[nodiscard]] std::optional<Iteration> common_iteration() const;
  int skip_steps();
  void skip_blocks();
  void write_collectives_within(CommandWriter& writer, int64_t step);
  bool write_step();
  bool start_next_layer();
  void start(size_t index);
  void await_collectives(size_t before);
  void plan_collective_matmul(size_t index);
  [[nodiscard]] const ExchangeTask* exchange(size_t index) const;

  std::span<const Layer> layers_;
  const ChipConfig& chip_;
  Pace pace_;
  std::optional<FastForward> fast_forward_;
  std::function<void(double)> progress_;
  int64_t total_steps_ = 0;
  int64_t steps_written_ = 0;

  /// The passes through the layers still to come. A layer that runs once is in the last only.
  int64_t rounds_left_ = 1;
  size_t next_layer_ = 0;
  int64_t kernels_ = 0;
  /// No later command starts before so many have ended: those of the round before, or up to a skip.
  int64_t barrier_ = 0;
  /// For each layer: up to its own kernel, and up to the one that gives its result.
  std::vector<int64_t> kernels_through_;
  std::vector<int64_t> kernels_to_result_;
  /// The layers of collectives that have not been awaited, by the layer that needs them.
  std::multimap<size_t, UnderWay> under_way_;
  /// Those that overlap the present layer, by the step of its first core at which they start or
  /// end.
  std::multimap<int64_t, size_t> within_;
  /// For each core.
  std::vector<CommandWriter> writers_;
  std::vector<Running> running_;
  /// The cores that have steps left, by the share that they have done.
  using Turn = std::pair<double, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<Command> buffer_;
  size_t taken_ = 0;
};

}  // namespace tpusim
