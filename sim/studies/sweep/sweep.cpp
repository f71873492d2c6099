#include "sim/studies/sweep/sweep.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "sim/config/chip_keys.h"
#include "sim/driver/option_table.h"
#include "sim/studies/fit/fit.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

Assignments swept_assignments(const Sweep& sweep, size_t design) {
  Assignments swept;
  for (size_t i = sweep.axes.size(); i-- > 0;) {
    const AxisChoices& axis = sweep.axes[i];
    const Assignments& step = axis[design % axis.size()];
    swept.insert(swept.begin(), step.begin(), step.end());
    design /= axis.size();
  }
  return swept;
}

/// The value of a swept key at a point whose axis step does not set it.
std::string value_in_effect(const std::string& key, const Point& point, const SweepChip& chip) {
  if (key == kChipAxis) {
    return chip.name;
  }
  if (const ServingOption* option = find_serving_option(key)) {
    const std::optional<SettingValue> value =
        point.serving ? option->print(*point.serving) : std::nullopt;
    return value ? setting_text(*value) : "";
  }
  if (const Option* option = find_option(key)) {
    const std::optional<SettingValue> value = option->print(point.options);
    return value ? setting_text(*value) : "";
  }
  return setting_text(find_chip_key(key, "").value(point.chip));
}

}  // namespace

size_t Sweep::designs() const {
  size_t count = 1;
  for (const AxisChoices& axis : axes) {
    count *= axis.size();
  }
  return count;
}

void assign(const Assignments& assignments, Point& point) {
  std::vector<GivenKey> keys;
  for (const Assignment& assignment : assignments) {
    if (assignment.key == "batch") {
      point.seeks_batch = equal_ignoring_case(assignment.text, "max");
      point.options.shapes.batch.reset();
      if (point.seeks_batch) {
        continue;
      }
    }
    const auto parse = [&](const auto& option, auto& target) {
      option.parse(option.placeholder == kFilePlaceholder
                       ? (assignment.folder / assignment.text).string()
                       : assignment.text,
                   assignment.place + ": " + assignment.key, target);
    };
    if (const Option* option = find_option(assignment.key)) {
      parse(*option, point.options);
    } else if (const ServingOption* of_serving = find_serving_option(assignment.key)) {
      parse(*of_serving,
            point.serving.emplace(point.serving.value_or(ServingRequest{.is_swept = true})));
    } else if (assignment.key != kChipAxis) {
      keys.push_back({assignment.key, assignment.text, assignment.place});
    }
  }
  change_chip(point.chip, keys);
}

Point make_point(const Sweep& sweep, size_t index) {
  const Assignments swept = swept_assignments(sweep, index % sweep.designs());
  const auto named = std::ranges::find(swept, kChipAxis, &Assignment::key);
  const SweepChip& chip = named == swept.end()
                              ? sweep.chips.front()
                              : *std::ranges::find(sweep.chips, named->text, &SweepChip::name);
  Point point{.workload = index / sweep.designs(), .chip = chip.config};
  const SweepWorkload& workload = sweep.workloads[point.workload];
  point.options = default_options(workload.source, chip.name);
  Assignments all = sweep.fixed;
  all.insert(all.end(), workload.options.begin(), workload.options.end());
  all.insert(all.end(), swept.begin(), swept.end());
  assign(all, point);
  if (sweep.compiles_with_best && !point.options.compile.compiler &&
      std::ranges::count(all, "compiler.mode", &Assignment::key) == 0) {
    point.options.compile.compiler = CompilerMode::Best;
  }
  for (const std::string& key : sweep.keys) {
    const auto given = std::ranges::find(swept, key, &Assignment::key);
    point.values.push_back(given != swept.end() ? given->text : value_in_effect(key, point, chip));
  }
  if (point.serving) {
    point.serving->price = std::exchange(point.options.job.price, std::nullopt);
  }
  return point;
}

size_t first_alike_point(const Sweep& sweep, size_t index) {
  const auto changes_costs = [](const Assignments& step) {
    return std::ranges::all_of(
        step, [](const Assignment& own) { return own.key == "price" || is_cost_key(own.key); });
  };
  size_t first = index;
  size_t stride = 1;
  for (auto axis = sweep.axes.rbegin(); !sweep.serves && axis != sweep.axes.rend(); ++axis) {
    const size_t step = index / stride % axis->size();
    first -= changes_costs(axis->front()) && changes_costs((*axis)[step]) ? step * stride : 0;
    stride *= axis->size();
  }
  return first;
}

RunOptions options_to_run(const Point& point) {
  RunOptions options = point.options;
  if (point.seeks_batch) {
    options.shapes.batch = largest_runnable_batch(point.chip, options);
  }
  return options;
}

std::vector<size_t> checked_designs(const Sweep& sweep) {
  constexpr size_t kSampled = 2000;
  const size_t all = sweep.designs();
  std::vector<size_t> designs(sweep.search ? std::min(all, kSampled) : all);
  std::iota(designs.begin(), designs.end(), 0);
  if (designs.size() == all) {
    return designs;
  }
  // Multiples of the golden ratio spread evenly, and fall in step with no axis.
  for (size_t& design : designs) {
    const double share = std::fmod(static_cast<double>(design) * std::numbers::phi, 1);
    design = static_cast<size_t>(share * static_cast<double>(all - 1));
  }
  size_t stride = all;
  for (const AxisChoices& axis : sweep.axes) {
    stride /= axis.size();
    for (size_t step = 1; step < axis.size(); ++step) {
      designs.push_back(step * stride);
    }
  }
  return designs;
}

std::vector<size_t> designs_of_options(const Sweep& sweep) {
  const auto sets_option = [](const Assignments& step) {
    return std::ranges::any_of(step, [](const Assignment& one) {
      return find_option(one.key) != nullptr || one.key == kChipAxis;
    });
  };
  std::vector<size_t> designs{0};
  size_t stride = sweep.designs();
  for (const AxisChoices& axis : sweep.axes) {
    stride /= axis.size();
    if (std::ranges::any_of(axis, sets_option)) {
      const size_t earlier = designs.size();
      require(earlier * axis.size() <= kMaxSweepPoints,
              "the axes have more than {} combinations of options; sweep fewer values",
              kMaxSweepPoints);
      for (size_t at = earlier; at < earlier * axis.size(); ++at) {
        designs.push_back(designs[at - earlier] + stride);
      }
    }
  }
  return designs;
}

void check_point(const Point& point) {
  check_chip(point.chip, point.chip.name);
  check_options(point.options);
  require(!point.seeks_batch || !point.options.job.global_batch,
          "global-batch takes the place of a batch of max; give only one of the two");
  if (!point.serving) {
    return;
  }
  require(!point.seeks_batch, "a batch of max does not apply to serving; give a number");
  check_serving(*point.serving, "");
  for (const Option& option : all_options()) {
    require(applies_to_serving(option.name) || !option.print(point.options),
            "{} does not apply to serving; give it only to the workloads that are not served",
            option.name);
  }
}

}  // namespace tpusim
