#include "sim/studies/sweep/sweep.h"

#include <algorithm>

#include "sim/config/chip_keys.h"
#include "sim/driver/option_table.h"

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
    if (const Option* option = find_option(assignment.key)) {
      option->parse(option->placeholder == kFilePlaceholder
                        ? (assignment.folder / assignment.text).string()
                        : assignment.text,
                    assignment.place + ": " + assignment.key, point.options);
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
  return point;
}

void check_point(const Point& point) {
  check_chip(point.chip, point.chip.name);
  check_options(point.options);
}

}  // namespace tpusim
