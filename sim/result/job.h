// Estimates the time and cost of a whole job from the time of one step.
#pragma once

#include <cstdint>
#include <optional>

namespace tpusim {

struct JobOptions {
  /// The number of examples in one epoch.
  std::optional<int64_t> examples;
  std::optional<int64_t> epochs;
  /// Examples a second that the host delivers to all replicas together.
  std::optional<double> input_rate;
  /// The price of one device for an hour.
  std::optional<double> price;
};

struct StepTime {
  double seconds = 0;
  /// The examples that one replica takes in a step.
  int64_t examples = 1;
  int64_t replicas = 1;
  int64_t devices = replicas;
};

struct JobEstimate {
  JobOptions given;
  int64_t global_batch = 0;
  /// The least input rate at which the devices never wait.
  double needed_input_rate = 0;
  bool input_bound = false;
  /// The remaining fields are 0 unless `given.examples` is set.
  int64_t steps_per_epoch = 0;
  double epoch_seconds = 0;
  double total_seconds = 0;
  double device_hours = 0;
  double cost = 0;
};

/// Returns nothing unless the options give examples or an input rate. The host prefetches input, so
/// the job runs at the rate of the host or of the devices, whichever is slower. Shapes are static,
/// so a short final batch takes a whole step.
std::optional<JobEstimate> estimate_job(const StepTime& step, const JobOptions& options);

}  // namespace tpusim
