#include "sim/result/job.h"

#include <fmt/core.h>

#include <algorithm>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Every core of every host prepares examples, and each device has a link of its own.
void derive_input_rate(JobEstimate& job, const StepTime& step, const HostSpec& host,
                       Picoseconds host_time) {
  const int64_t cores = host.cores * ceil_div(step.devices, host.devices);
  const double of_cores = real(cores) * kPicosecondsPerSecond / host_time.real();
  const double of_links = real(job.global_batch) * host.bandwidth.real() / step.input_bytes;
  job.input_rate = std::min(of_cores, of_links);
  job.input_source =
      of_cores <= of_links ? fmt::format("{} core{}", cores, cores > 1 ? "s" : "") : "the link";
}

}  // namespace

std::optional<Price> price_of(const ChipConfig& chip, std::optional<double> given) {
  if (given) {
    return Price{*given};
  }
  return chip.price.per_hour > 0 ? std::optional(chip.price) : std::nullopt;
}

std::optional<JobEstimate> estimate_job(const StepTime& step, JobOptions options,
                                        const ChipConfig& chip) {
  constexpr double kSecondsAnHour = 3600;
  if (options.tokens) {
    require(step.tokens > 0,
            "--tokens needs a workload whose examples are tokens; give --examples");
    options.examples = ceil_div(*options.tokens, step.tokens);
  }
  if (!options.examples && !options.input_rate && !options.host_time) {
    return std::nullopt;
  }
  JobEstimate job{.given = options,
                  .global_batch = checked_mul(step.examples, step.replicas),
                  .input_rate = options.input_rate,
                  .price = price_of(chip, options.price)};
  if (options.host_time && !options.input_rate) {
    derive_input_rate(job, step, chip.hardware.host, *options.host_time);
  }
  const int64_t examples = options.examples.value_or(job.global_batch);
  const int64_t steps = ceil_div(examples, job.global_batch);
  const double device_seconds = real(steps) * step.seconds;
  const double input_seconds = job.input_rate ? real(examples) / *job.input_rate : 0;
  job.needed_input_rate = real(examples) / device_seconds;
  job.input_bound = job.input_rate && *job.input_rate < job.needed_input_rate;
  if (options.examples) {
    job.steps_per_epoch = steps;
    job.epoch_seconds = std::max(device_seconds, input_seconds);
    job.total_seconds = job.epoch_seconds * real(options.epochs.value_or(1));
    job.device_hours = job.total_seconds / kSecondsAnHour * real(step.devices);
    job.cost = job.price ? job.device_hours * job.price->per_hour : job.cost;
  }
  return job;
}

}  // namespace tpusim
