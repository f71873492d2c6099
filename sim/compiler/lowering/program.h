#pragma once

#include <functional>
#include <span>

#include <map>
#include "sim/compiler/lowering/lowering.h"

namespace tpusim {

/// The commands of mapped layers, produced as the sequencer asks for them.
class Program : public CommandSource {
 public:
  /// `progress`, if set, hears now and then what fraction of the steps has been fetched.
  Program(std::span<const Layer> layers, const ChipConfig& chip,
          std::function<void(double)> progress = {});

  bool next(Command& command) override;

  [[nodiscard]] int64_t total_steps() const { return total_steps_; }

 private:
  struct Running {
    const CoreTask* task;
    std::unique_ptr<TaskSteps> steps;
    int64_t written = 0;
  };

  bool write_step();
  bool start_next_layer();
  void start(size_t index);
  void await_collectives(size_t before);
  void plan_collective_matmul(size_t index);
  [[nodiscard]] const ExchangeTask* exchange(size_t index) const;

  std::span<const Layer> layers_;
  const ChipConfig& chip_;
  std::function<void(double)> progress_;
  int64_t total_steps_ = 0;
  int64_t steps_written_ = 0;

  /// The passes through the layers still to come. A layer that runs once is in the last only.
  int64_t rounds_left_ = 1;
  size_t next_layer_ = 0;
  int64_t kernels_ = 0;
  int64_t kernels_before_round_ = 0;
  /// For each layer: up to its own kernel, and up to the one that gives its result.
  std::vector<int64_t> kernels_through_;
  std::vector<int64_t> kernels_to_result_;
  /// The layers of collectives that have not been awaited, by the layer that needs them.
  std::multimap<size_t, size_t> under_way_;
  /// Those that overlap the present layer, by the step of its first core at which they start or
  /// end.
  std::multimap<int64_t, size_t> within_;
  /// For each core.
  std::vector<CommandWriter> writers_;
  std::vector<Running> running_;
  std::vector<Command> buffer_;
  size_t taken_ = 0;
};

}  // namespace tpusim
