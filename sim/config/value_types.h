// How each type of chip key is read, printed and described. A field's C++ type selects its entry.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "sim/config/chip_config.h"
#include "sim/config/quantity.h"
#include "sim/support/text.h"

namespace tpusim {

/// What a key accepts: a range for numbers and quantities, names for an enumeration.
struct Domain {
  Range range;
  /// The names of an enumeration's values, in the order of the enumerators.
  Names names;
};

/// The types that it is instantiated for are listed at the end of value_types.cpp.
template <typename Value>
struct ValueType {
  /// Throws InputError at `place`.
  static Value parse(std::string_view text, const Domain& domain, const std::string& place);
  /// The setting that parse() reads back as exactly `value`.
  static SettingValue print(const Value& value, const Domain& domain);
  /// The values allowed, in Markdown.
  static std::string describe(const Domain& domain);
};

template <>
AddressMapping ValueType<AddressMapping>::parse(std::string_view text, const Domain& domain,
                                                const std::string& place);
template <>
SettingValue ValueType<AddressMapping>::print(const AddressMapping& value, const Domain& domain);
template <>
std::string ValueType<AddressMapping>::describe(const Domain& domain);

std::string describe_names(Names names);

template <typename Enum>
requires std::is_enum_v<Enum>
struct ValueType<Enum> {
  static Enum parse(std::string_view text, const Domain& domain, const std::string& place) {
    return static_cast<Enum>(parse_choice(text, domain.names, "value", place));
  }
  static SettingValue print(Enum value, const Domain& domain) {
    return std::string(domain.names[static_cast<size_t>(value)]);
  }
  static std::string describe(const Domain& domain) { return describe_names(domain.names); }
};

}  // namespace tpusim
