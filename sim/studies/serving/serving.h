// Serving a language model: one batch whose requests start together, or a server under load.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/result/metrics.h"
#include "sim/studies/serving/scheduler.h"
#include "sim/studies/serving/serving_request.h"

namespace tpusim {

struct LoadPoint {
  double rate = 0;
  ServerRun run;
};

/// What only a server under load has. The rates are in requests a second, on all devices.
struct ServerLoad {
  /// The rate that was given or that the trace has, and the most that the server can end.
  std::optional<double> rate;
  std::optional<double> saturation;
  /// The highest rate that keeps to the targets, if there are any.
  std::optional<double> max_rate;
  std::vector<LoadPoint> curve;
};

struct Serving {
  /// For a trace, it has the mean lengths.
  ServingRequest request;
  Result prefill;
  /// The last decoding step, which has the longest KV cache. Under load, that of a mean batch.
  Result last_step;
  /// The cost of that batch on one device: its prefill and all decoding steps.
  Cost total;
  /// Of all devices together.
  ServerRun run;
  /// The mean power of one device.
  double watts = 0;
  /// The memory of the step or the moment with the highest peak.
  MemoryResult memory;
  /// The largest batch that fits. Not set if memory sets no limit.
  std::optional<int64_t> max_batch;
  std::optional<Price> price;
  std::optional<ServerLoad> load;

  /// The tokens generated on all devices, over the time of prefill and decoding together.
  [[nodiscard]] double tokens_per_second() const {
    return static_cast<double>(run.tokens) / run.seconds;
  }
  /// The cost of generating a million tokens. NaN without a price, or if the model does not fit.
  [[nodiscard]] double cost_per_million_tokens() const;
  /// The devices, in replicas like these, that take the load's rate within the targets. Not set
  /// unless there are both, and some rate keeps to them.
  [[nodiscard]] std::optional<int64_t> devices_needed() const;
};

/// Throws InputError.
Serving serve(const ChipConfig& chip, RunOptions options, ServingRequest request,
              const std::function<void(double)>& progress = {});

/// Serves a request whose options include those of serving, behind a progress bar. With a folder,
/// it writes result.json and report.html there.
Serving serve_workload(RunRequest run, const std::optional<std::string>& folder);

std::string format_serving(const Serving& serving);
/// The page that plots latency against load. It is empty unless the request has `plots_load`.
std::string format_serving_page(const Serving& serving);

/// The last step's Result, with the memory of the whole request.
Result serving_result(const Serving& serving);

/// The figures under `serving` that are not options.
Metrics<Serving> serving_metrics();
/// The keys that `serving` adds to the JSON of serving_result().
std::vector<Setting> serving_figures(const Serving& serving);

}  // namespace tpusim
