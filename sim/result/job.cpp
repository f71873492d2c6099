#include "sim/result/job.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim {

std::optional<JobEstimate> estimate_job(const StepTime& step, const JobOptions& options) {
  constexpr double kSecondsAnHour = 3600;
  if (!options.examples && !options.input_rate) {
    return std::nullopt;
  }
  JobEstimate job{.given = options, .global_batch = checked_mul(step.examples, step.replicas)};
  const int64_t examples = options.examples.value_or(job.global_batch);
  const int64_t steps = ceil_div(examples, job.global_batch);
  const double device_seconds = real(steps) * step.seconds;
  const double input_seconds = options.input_rate ? real(examples) / *options.input_rate : 0;
  job.needed_input_rate = real(examples) / device_seconds;
  job.input_bound = options.input_rate && *options.input_rate < job.needed_input_rate;
  if (options.examples) {
    job.steps_per_epoch = steps;
    job.epoch_seconds = std::max(device_seconds, input_seconds);
    job.total_seconds = job.epoch_seconds * real(options.epochs.value_or(1));
    job.device_hours = job.total_seconds / kSecondsAnHour * real(step.devices);
    job.cost = job.device_hours * options.price.value_or(0);
  }
  return job;
}

}  // namespace tpusim
