
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "sim/config/quantity.h"
#include "sim/studies/sweep/sweep.h"

namespace tpusim {
namespace {

/// The relative tolerance at the end of a range, so that 0.1 + 2 x 0.1 counts as 0.3.
constexpr double kRounding = 1e-14;

constexpr auto kDimensions =
    std::to_array<Units>({kFrequencyUnits, kTimeUnits, kSizeUnits, kBandwidthUnits, kPortWidthUnits,
                          kEnergyUnits, kAreaUnits, kPowerUnits, kVoltageUnits});

struct Amount {
  double number = 0;
  std::string unit;
};

Amount read_amount(const YamlNode& node) {
  const std::string_view text = trim(node.text());
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number)) {
    node.fail("expected a number, with its unit if it has one, but found " + quote(text));
  }
  return {number, std::string(trim({rest, text.end()}))};
}

/// The units of the same dimension as `symbol`. Empty if `symbol` is not a unit.
Units dimension_of(std::string_view symbol) {
  for (const Units units : kDimensions) {
    for (const UnitSymbol& unit : units) {
      if (equal_ignoring_case(unit.symbol, symbol)) {
        return units;
      }
    }
  }
  return {};
}

/// The node's amount, converted to `unit`, which is the unit of the range's `from`.
double in_unit(const YamlNode& node, const std::string& unit) {
  const Amount amount = read_amount(node);
  if (amount.unit == unit) {
    return amount.number;
  }
  const Units units = dimension_of(unit);
  if (units.empty()) {
    node.fail(quote(node.text()) + " and `from` differ in their units; give both the same");
  }
  const auto count = [&](const std::string& text) {
    return static_cast<double>(
        parse_quantity(text, units, {0, kMaxInteger}, node.place() + ": " + node.key()));
  };
  return count(node.text()) / count("1 " + unit);
}

}  // namespace

std::vector<std::string> expand_range(const YamlNode& range) {
  range.check_keys({"from", "to", "step", "times"});
  const YamlNode* step = range.find("step");
  const YamlNode* times = range.find("times");
  if ((step == nullptr) == (times == nullptr)) {
    range.fail("a range needs either `step` or `times`, as in {from: 32, to: 512, times: 2}");
  }
  const Amount from = read_amount(range.at("from"));
  const double to = in_unit(range.at("to"), from.unit);
  const double increment = step != nullptr ? in_unit(*step, from.unit) : 0;
  const double factor = times != nullptr ? times->real() : 1;
  if (to < from.number) {
    range.fail("`to` is below `from`; swap them");
  }
  if (increment <= 0 && (factor <= 1 || from.number <= 0)) {
    range.fail(
        "the range never ends; give a `step` above 0, or `times` above 1 and `from` above 0");
  }
  std::vector<std::string> values;
  while (values.size() <= kMaxSweepPoints) {
    const auto steps = static_cast<double>(values.size());
    const double value = from.number * std::pow(factor, steps) + increment * steps;
    if (value > to + std::abs(to) * kRounding) {
      return values;
    }
    values.push_back(fmt::format("{:.15g}{}{}", value, from.unit.empty() ? "" : " ", from.unit));
  }
  range.fail(
      fmt::format("the range exceeds the limit of {} points; take larger steps", kMaxSweepPoints));
}

}  // namespace tpusim
