// From the time of one step to the time and cost of a whole job.
#pragma once

#include <cstdint>
#include <optional>

namespace tpusim {

struct JobOptions {
  /// In one epoch.
  std::optional<int64_t> examples;
  std::optional<int64_t> epochs;
  /// Examples a second that the host delivers to all replicas together.
  std::optional<double> input_rate;
  /// Of one device for an hour.
  std::optional<double> price;
};

struct StepTime {
  double seconds = 0;
  /// On one replica.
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
  /// These are 0 without `given.examples`.
  int64_t steps_per_epoch = 0;
  double epoch_seconds = 0;
  double total_seconds = 0;
  double device_hours = 0;
  double cost = 0;
};

/// Nothing unless the options give examples or an input rate. The host prefetches, so the slower
/// of it and the devices sets the pace. Shapes are static, so a last, short batch takes a whole
/// step.
std::optional<JobEstimate> estimate_job(const StepTime& step, const JobOptions& options);

}  // namespace tpusim
