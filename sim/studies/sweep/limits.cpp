#include "sim/studies/sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/config/quantity.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Reads one end of a limit. A number without a unit is in the column's own unit.
double read_bound(const YamlNode& node, std::string_view unit, const std::string& place) {
  std::string_view text = trim(node.text());
  const size_t unit_at = text.find_last_of("0123456789.") + 1;
  if (!unit.empty() && lower_case(text).ends_with(lower_case(unit)) &&
      (unit_at + unit.size() >= text.size() ||
       equal_ignoring_case(trim(text.substr(unit_at)), unit))) {
    text.remove_suffix(unit.size());
  } else if (unit_at < text.size()) {
    const auto count = [&](Units units) {
      return static_cast<double>(parse_quantity(text, units, {0, kMaxInteger}, place));
    };
    if (unit == "s") {
      return count(kTimeUnits) / kTera;
    }
    if (unit.starts_with("bytes")) {
      return count(unit == "bytes" ? Units(kSizeUnits) : Units(kBandwidthUnits));
    }
  }
  const double bound = parse_real(text, place);
  require(unit != "0 to 1" || bound <= 1, "{}: it is a share from 0 to 1; for {}%, give {}", place,
          bound, bound / 100);
  return bound;
}

void check_numeric(const Sweep& sweep, const std::string& key, const std::string& place) {
  const auto column = static_cast<size_t>(std::ranges::find(sweep.keys, key) - sweep.keys.begin());
  for (size_t design = 0; design < sweep.designs(); ++design) {
    parse_real(make_point(sweep, design).values[column],
               place + ": a limit needs a column of plain numbers");
  }
}

SweepLimit read_limit(const YamlNode& node, const Sweep& sweep) {
  std::vector<std::string_view> columns(sweep.keys.begin(), sweep.keys.end());
  std::vector<std::string_view> units(columns.size());
  for (const Metric<Result>& metric : sweep_metrics()) {
    if (!metric.unit.empty()) {
      columns.push_back(metric.key);
      units.push_back(metric.unit);
    }
  }
  const size_t index = parse_choice(node.key(), columns, "numeric column", node.place());
  SweepLimit limit{.column = std::string(columns[index])};
  const std::string place = node.place() + ": " + limit.column;
  if (index < sweep.keys.size()) {
    check_numeric(sweep, limit.column, place);
  }
  const YamlNode* min = nullptr;
  const YamlNode* max = &node;
  if (node.is_map()) {
    node.check_keys({"min", "max"});
    min = node.find("min");
    max = node.find("max");
  }
  require(min != nullptr || max != nullptr, "{}: give a number, or a min or a max", place);
  // The reports show the total energy, which may exceed a limit on the dynamic part.
  limit.text = limit.column + (limit.column == "energy_joules" ? " (dynamic only)" : "");
  if (min != nullptr) {
    limit.min = read_bound(*min, units[index], place);
    limit.text += fmt::format(" at least {}{}", trim(min->text()), max != nullptr ? " and" : "");
  }
  if (max != nullptr) {
    limit.max = read_bound(*max, units[index], place);
    limit.text += fmt::format(" at most {}", trim(max->text()));
  }
  require(limit.min <= limit.max, "{}: min is above max; swap them", place);
  return limit;
}

}  // namespace

std::vector<SweepLimit> read_limits(const YamlNode& map, const Sweep& sweep) {
  std::vector<SweepLimit> limits;
  for (const YamlNode& node : map.entries()) {
    limits.push_back(read_limit(node, sweep));
  }
  return limits;
}

}  // namespace tpusim
