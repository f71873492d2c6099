// What a sweep file asks of its numeric columns: the limits, and the goal of a search.
#include "sim/studies/sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sim/config/quantity.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr auto kLargeEnergyUnits =
    std::to_array<UnitSymbol>({{"nJ", 1}, {"uJ", kKilo}, {"mJ", kMega}, {"J", kGiga}});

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
    if (unit == "W" || unit == "J") {
      return count(unit == "W" ? Units(kPowerUnits) : Units(kLargeEnergyUnits)) / kGiga;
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

/// Finds a numeric column, which may be a swept key. Throws InputError at `place`.
SweepColumn find_column(const std::string& name, const Sweep& sweep, const std::string& place) {
  std::vector<SweepColumn> columns = sweep_columns(sweep.serves);
  std::erase_if(columns, [](const SweepColumn& column) { return column.unit.empty(); });
  // The sweep's own columns come last, and are the likeliest, so a message lists them first.
  std::ranges::reverse(columns);
  const size_t figures = columns.size();
  for (const std::string& key : sweep.keys) {
    columns.push_back({key});
  }
  std::vector<std::string_view> names(columns.size());
  std::ranges::transform(columns, names.begin(), &SweepColumn::key);
  const size_t index = parse_choice(name, names, "numeric column", place);
  if (index >= figures) {
    for (const size_t design : checked_designs(sweep)) {
      parse_real(make_point(sweep, design).values[index - figures],
                 fmt::format("{}: {}: a limit or a search needs a column of plain numbers", place,
                             names[index]));
    }
  }
  const bool of_serving = columns[index].key.starts_with("serving.");
  const auto has_price = [&](size_t workload) {
    const Point point = make_point(sweep, workload * sweep.designs());
    return of_serving ? point.serving && price_of(point.chip, point.serving->price)
                      : (point.options.job.examples || point.options.job.tokens) &&
                            price_of(point.chip, point.options.job.price);
  };
  std::vector<size_t> workloads(sweep.workloads.size());
  std::iota(workloads.begin(), workloads.end(), 0);
  require(columns[index].unit != "currency" || std::ranges::any_of(workloads, has_price),
          "{}: {} needs the option price; add it to a {}", place, names[index],
          of_serving ? "served workload" : "workload, with the option examples");
  return columns[index];
}

SweepLimit read_limit(const YamlNode& node, const Sweep& sweep) {
  const SweepColumn column = find_column(node.key(), sweep, node.place());
  SweepLimit limit{.column = column.key};
  const std::string place = node.place() + ": " + limit.column;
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
    limit.min = read_bound(*min, column.unit, place);
    limit.text += fmt::format(" at least {}{}", trim(min->text()), max != nullptr ? " and" : "");
  }
  if (max != nullptr) {
    limit.max = read_bound(*max, column.unit, place);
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

SweepSearch read_search(const YamlNode& map, const Sweep& sweep) {
  constexpr std::string_view kExample = "as in search: {minimize: seconds, points: 300}";
  constexpr size_t kUsualDesigns = 100;
  if (!map.is_map()) {
    map.fail(fmt::format("give a goal, {}", kExample));
  }
  map.check_keys({"minimize", "maximize", "points", "seed"});
  const YamlNode* most = map.find("maximize");
  if ((most == nullptr) == (map.find("minimize") == nullptr)) {
    map.fail(fmt::format("give either `minimize` or `maximize`, {}", kExample));
  }
  const YamlNode& goal = most != nullptr ? *most : map.at("minimize");
  const size_t workloads = sweep.workloads.size();
  SweepSearch search{.column = find_column(goal.text(), sweep, goal.place()).key,
                     .maximizes = most != nullptr,
                     .points = std::min(kUsualDesigns * workloads, kMaxSweepPoints)};
  if (const YamlNode* points = map.find("points")) {
    search.points = static_cast<size_t>(parse_integer(
        points->text(), points->place() + ": points, of which a design takes one for each workload",
        static_cast<int64_t>(workloads), kMaxSweepPoints));
  }
  if (const YamlNode* seed = map.find("seed")) {
    search.seed = static_cast<uint64_t>(
        parse_integer(seed->text(), seed->place() + ": seed", 0, kMaxInteger));
  }
  search.points = std::min(search.points, sweep.points());
  return search;
}

}  // namespace tpusim
