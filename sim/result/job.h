// Estimates the time and cost of a whole job from the time of one step.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "sim/config/chip_config.h"

namespace tpusim {

struct JobOptions {
  /// The number of examples in one epoch.
  std::optional<int64_t> examples;
  std::optional<int64_t> epochs;
  /// Examples a second that the host delivers to all replicas together.
  std::optional<double> input_rate;
  /// The price of one device for an hour. The default is the chip's.
  std::optional<double> price;
  /// What one of the host's cores takes to read and prepare one example.
  std::optional<Picoseconds> host_time;
  /// The processes on each host that hold a whole copy of the model.
  std::optional<int64_t> processes;
  /// The tokens in one epoch, in place of `examples`.
  std::optional<int64_t> tokens;
  /// The examples in one step of all devices, in place of the batch of one replica.
  std::optional<int64_t> global_batch;
};

/// The price that the user gave, or else the chip's, if it has one.
std::optional<Price> price_of(const ChipConfig& chip, std::optional<double> given);

struct StepTime {
  double seconds = 0;
  /// The examples that one replica takes in a step.
  int64_t examples = 1;
  int64_t replicas = 1;
  int64_t devices = replicas;
  /// The bytes of those examples that reach one device.
  double input_bytes = 0;
  /// The tokens of one example, or 0 if it has none.
  int64_t tokens = 0;
};

struct JobEstimate {
  /// The options, with the examples that any `tokens` come to.
  JobOptions given;
  int64_t global_batch = 0;
  /// The least input rate at which the devices never wait.
  double needed_input_rate = 0;
  bool input_bound = false;
  /// The examples a second that the hosts deliver, if the options say, and what sets that rate
  /// unless it was given.
  std::optional<double> input_rate;
  std::string input_source;
  std::optional<Price> price;
  /// The remaining fields are 0 unless `given.examples` is set.
  int64_t steps_per_epoch = 0;
  double epoch_seconds = 0;
  double total_seconds = 0;
  double device_hours = 0;
  /// NaN without a price, or if the run does not fit.
  double cost = std::numeric_limits<double>::quiet_NaN();
};

/// Returns nothing unless the options give examples, tokens, an input rate or a host's time. The
/// host prefetches input, so the job runs at the rate of the host or of the devices, whichever is
/// slower. Shapes are static, so a short final batch takes a whole step.
std::optional<JobEstimate> estimate_job(const StepTime& step, JobOptions options,
                                        const ChipConfig& chip);

}  // namespace tpusim
