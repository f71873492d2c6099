#include "sim/engine/schedule.h"

#include <algorithm>

#include "models/numerics/integer.h"

namespace tpusim {

std::optional<Schedule> make_schedule(const Step& step, const ScheduleOptions& options) {
  constexpr double kSecondsAnHour = 3600;
  if (!options.examples && !options.input_rate) {
    return std::nullopt;
  }
  Schedule schedule{.given = options, .global_batch = checked_mul(step.examples, step.replicas)};
  const int64_t examples = options.examples.value_or(schedule.global_batch);
  const int64_t steps = ceil_div(examples, schedule.global_batch);
  const double device_seconds = static_cast<double>(steps) * step.seconds;
  const double input_seconds =
      options.input_rate ? static_cast<double>(examples) / *options.input_rate : 0;
  schedule.needed_input_rate = static_cast<double>(examples) / device_seconds;
  schedule.input_bound = options.input_rate && *options.input_rate < schedule.needed_input_rate;
  if (options.examples) {
    schedule.steps_per_epoch = steps;
    schedule.epoch_seconds = std::max(device_seconds, input_seconds);
    schedule.total_seconds =
        schedule.epoch_seconds * static_cast<double>(options.epochs.value_or(1));
    schedule.device_hours =
        schedule.total_seconds / kSecondsAnHour * static_cast<double>(step.replicas);
    schedule.cost = schedule.device_hours * options.price.value_or(0);
  }
  return schedule;
}

}  // namespace tpusim
