#include "sim/config/value_types.h"

#include <fmt/format.h>

#include "models/base/integer.h"
#include "sim/config/process.h"
#include "sim/graph/graph.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr std::string_view kUnlimited = "unlimited";

Units units_of(Hertz /*type*/) { return kFrequencyUnits; }
Units units_of(Picoseconds /*type*/) { return kTimeUnits; }
Units units_of(Femtojoules /*type*/) { return kEnergyUnits; }
Units units_of(SquareNanometres /*type*/) { return kAreaUnits; }
Units units_of(Nanowatts /*type*/) { return kPowerUnits; }
Units units_of(Microvolts /*type*/) { return kVoltageUnits; }
Units units_of(Bytes /*type*/) { return kSizeUnits; }
Units units_of(BytesPerSecond /*type*/) { return kBandwidthUnits; }

/// The word that leaves an optional value open.
std::string_view open_word(const std::optional<Microvolts>& /*type*/) { return "auto"; }
std::string_view open_word(const std::optional<Sparsity>& /*type*/) { return "any"; }

template <typename Value>
concept Optional = requires(Value value) {
  value.has_value();
};

template <typename Value>
concept StatedAtProcess = requires(Value value) {
  value.nanometres;
};

bool may_be_unlimited(Range range) { return range.max == kUnlimitedBytes.count(); }

std::string describe_range(Range range, Units units) {
  return fmt::format("{} to {}", format_quantity(range.min, units),
                     may_be_unlimited(range) ? fmt::format("`{}`", kUnlimited)
                                             : format_quantity(range.max, units));
}

/// Converts a port's range from bytes per cycle to bytes per second. The upper limit is the
/// greatest width at 1 GHz.
Range rate_range(Range width) { return {width.min, width.max * kGiga}; }

PortBandwidth parse_port(std::string_view text, Range range, const std::string& place) {
  const std::string lower = lower_case(trim(text));
  if (lower == kUnlimited) {
    return kUnlimitedPort;
  }
  if (lower.ends_with("/s")) {
    return {parse_quantity(text, kBandwidthUnits, rate_range(range), place), false};
  }
  if (lower.ends_with("/cycle")) {
    return {parse_quantity(text, kPortWidthUnits, range, place), true};
  }
  throw InputError(place,
                   fmt::format("{} needs a unit of bandwidth; use one of: {}, {}", quote(text),
                               unit_symbols(kPortWidthUnits), unit_symbols(kBandwidthUnits)));
}

/// A number of cycles, with or without the word, or a time.
Latency parse_latency(std::string_view text, Range range, const std::string& place) {
  const std::string lower = lower_case(trim(text));
  if (lower.ends_with("cycle") || lower.ends_with("cycles") || !lower.ends_with('s')) {
    return {parse_integer(trim(lower.substr(0, lower.find("cycle"))), place, range.min, range.max),
            true};
  }
  return {parse_quantity(text, kTimeUnits, {range.min, range.max * kKilo}, place), false};
}

/// Removes a process such as "at 45 nm" from the end of `text`. Returns 0 if there is none.
double take_process(std::string_view& text, const std::string& place) {
  const size_t at = lower_case(text).find(" at ");
  if (at == std::string::npos) {
    return 0;
  }
  const std::string_view process = text.substr(at + 4);
  text = text.substr(0, at);
  const std::optional<double> size = nanometres(process);
  if (!size) {
    refuse("{}: the process is {}; give {} nm to {} nm", place, quote(process), kFinestProcess,
           kCoarsestProcess);
  }
  return *size;
}

}  // namespace

template <typename Value>
Value ValueType<Value>::parse(std::string_view text, const Domain& domain,
                              const std::string& place) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return std::string(text);
  } else if constexpr (std::is_same_v<Value, bool>) {
    return parse_bool(text, place);
  } else if constexpr (std::is_same_v<Value, int64_t>) {
    return parse_integer(text, place, domain.range.min, domain.range.max);
  } else if constexpr (std::is_same_v<Value, double>) {
    const double value = parse_real(text, place);
    require(value >= real(domain.range.min) && value <= real(domain.range.max),
            "{}: {} is out of range; give {} to {}", place, quote(text), domain.range.min,
            domain.range.max);
    return value;
  } else if constexpr (std::is_same_v<Value, PortBandwidth>) {
    return parse_port(text, domain.range, place);
  } else if constexpr (std::is_same_v<Value, Latency>) {
    return parse_latency(text, domain.range, place);
  } else if constexpr (std::is_same_v<Value, Sparsity>) {
    return parse_sparsity(text, place);
  } else if constexpr (Optional<Value>) {
    return equal_ignoring_case(trim(text), open_word(Value()))
               ? Value()
               : ValueType<typename Value::value_type>::parse(text, domain, place);
  } else if constexpr (StatedAtProcess<Value>) {
    const double size = take_process(text, place);
    return {ValueType<decltype(Value::value)>::parse(text, domain, place), size};
  } else {
    const bool unlimited =
        may_be_unlimited(domain.range) && equal_ignoring_case(trim(text), kUnlimited);
    return Value(unlimited ? domain.range.max
                           : parse_quantity(text, units_of(Value()), domain.range, place));
  }
}

template <typename Value>
SettingValue ValueType<Value>::print(const Value& value, const Domain& domain) {
  if constexpr (std::is_constructible_v<SettingValue, Value>) {
    return value;
  } else if constexpr (std::is_same_v<Value, PortBandwidth>) {
    return value.is_unlimited()
               ? std::string(kUnlimited)
               : format_quantity(value.bytes,
                                 value.per_cycle ? Units(kPortWidthUnits) : kBandwidthUnits);
  } else if constexpr (std::is_same_v<Value, Latency>) {
    return value.in_cycles ? fmt::format("{} cycle{}", value.count, value.count == 1 ? "" : "s")
                           : format_quantity(value.count, kTimeUnits);
  } else if constexpr (std::is_same_v<Value, Sparsity>) {
    return format_sparsity(value);
  } else if constexpr (Optional<Value>) {
    return value ? ValueType<typename Value::value_type>::print(*value, domain)
                 : std::string(open_word(value));
  } else if constexpr (StatedAtProcess<Value>) {
    return format_quantity(value.value.count(), units_of(value.value)) +
           (value.nanometres > 0 ? fmt::format(" at {} nm", value.nanometres) : "");
  } else {
    const bool unlimited = may_be_unlimited(domain.range) && value.count() == domain.range.max;
    return unlimited ? std::string(kUnlimited) : format_quantity(value.count(), units_of(value));
  }
}

template <typename Value>
std::string ValueType<Value>::describe(const Domain& domain) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return "text";
  } else if constexpr (std::is_same_v<Value, bool>) {
    return "`true`, `false`";
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return fmt::format("{} to {}", domain.range.min, domain.range.max);
  } else if constexpr (std::is_same_v<Value, PortBandwidth>) {
    return describe_range(domain.range, kPortWidthUnits) + ", " +
           describe_range(rate_range(domain.range), kBandwidthUnits) + ", or `unlimited`";
  } else if constexpr (std::is_same_v<Value, Latency>) {
    return fmt::format("{} to {} cycles, or a time of up to {}", domain.range.min, domain.range.max,
                       format_quantity(domain.range.max * kKilo, kTimeUnits));
  } else if constexpr (std::is_same_v<Value, Sparsity>) {
    return "N:M";
  } else if constexpr (Optional<Value>) {
    return fmt::format("{}, or `{}`", ValueType<typename Value::value_type>::describe(domain),
                       open_word(Value()));
  } else if constexpr (StatedAtProcess<Value>) {
    return ValueType<decltype(Value::value)>::describe(domain) + ", at any process";
  } else {
    return describe_range(domain.range, units_of(Value()));
  }
}

template struct ValueType<std::string>;
template struct ValueType<bool>;
template struct ValueType<int64_t>;
template struct ValueType<double>;
template struct ValueType<PortBandwidth>;
template struct ValueType<Latency>;
template struct ValueType<Hertz>;
template struct ValueType<Picoseconds>;
template struct ValueType<Femtojoules>;
template struct ValueType<SquareNanometres>;
template struct ValueType<Nanowatts>;
template struct ValueType<std::optional<Microvolts>>;
template struct ValueType<std::optional<Sparsity>>;
template struct ValueType<AtProcess<SquareNanometres>>;
template struct ValueType<AtProcess<Nanowatts>>;
template struct ValueType<AtProcess<Microvolts>>;
template struct ValueType<AtProcess<Hertz>>;
template struct ValueType<Bytes>;
template struct ValueType<BytesPerSecond>;

std::string describe_names(Names names) { return fmt::format("`{}`", fmt::join(names, "`, `")); }

}  // namespace tpusim
