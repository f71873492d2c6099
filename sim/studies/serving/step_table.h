// What a server's steps cost. A few shapes of step are simulated, each once and only when it is
// needed, and the steps between them are interpolated.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/driver/run_options.h"
#include "sim/result/result.h"
#include "sim/studies/serving/scheduler.h"

namespace tpusim {

/// The extremes of the steps that the table is asked for.
struct StepRange {
  int64_t shortest_prompt = 1;
  int64_t longest_prompt = 1;
  /// The most tokens that a request has in the cache.
  int64_t longest = 1;
  int64_t most_running = 1;
  int64_t step_tokens = 1;
};

class StepTable {
 public:
  /// `options` must fix the mesh.
  StepTable(const ChipConfig& chip, RunOptions options, const StepRange& range);

  /// With sampling, and with the host's work before the next step. Throws InputError, as do the
  /// others.
  StepCost cost(const ServerStep& step);
  int64_t cache_bytes(int64_t tokens);
  /// The memory of the step with the most tokens.
  [[nodiscard]] MemoryResult largest_step() const;

 private:
  /// The seconds of a step by part, and its joules above the idle power.
  struct Sample {
    double attention = 0;
    double sampling = 0;
    double rest = 0;
    double joules = 0;

    [[nodiscard]] double seconds() const { return attention + sampling + rest; }
  };

  static Sample mix(const Sample& low, const Sample& high, double share);
  [[nodiscard]] RunOptions prefill_options(int64_t tokens) const;
  [[nodiscard]] RunOptions decode_options(int64_t batch, int64_t context) const;
  [[nodiscard]] Sample simulate_step(const RunOptions& options) const;
  Sample prefill(int64_t tokens);
  Sample decode(int64_t batch, double context);

  const ChipConfig& chip_;
  RunOptions options_;
  StepRange range_;
  /// The devices of one replica that one host drives.
  int64_t devices_of_host_;
  /// The sizes that are simulated, in ascending order.
  std::vector<int64_t> tokens_;
  std::vector<int64_t> batches_;
  std::vector<int64_t> contexts_;
  std::vector<int64_t> cache_tokens_;
  /// By the positions of their sizes in the lists above.
  std::vector<std::optional<Sample>> prefills_;
  std::vector<std::optional<Sample>> decodes_;
  std::vector<std::optional<double>> cache_bytes_;
};

}  // namespace tpusim
