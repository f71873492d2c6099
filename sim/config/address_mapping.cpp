// Parses and prints the value of the key `hbm.mapping`.
#include <algorithm>

#include "sim/config/value_types.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr EnumArray<AddressField, std::string_view, 4> kFieldNames{
    {"channel", "group", "bank", "column"}};

std::string spell(const AddressMapping& mapping) {
  std::string text = "row";
  for (const AddressField field : mapping.fields) {
    text.append("-").append(kFieldNames[field]);
  }
  return text;
}

}  // namespace

template <>
AddressMapping ValueType<AddressMapping>::parse(std::string_view text, const Domain& /*domain*/,
                                                const std::string& place) {
  AddressMapping mapping;
  std::ranges::sort(mapping.fields);
  do {
    if (equal_ignoring_case(spell(mapping), trim(text))) {
      return mapping;
    }
  } while (std::next_permutation(mapping.fields.begin(), mapping.fields.end()));
  throw InputError(place,
                   "expected row and then each of channel, group, bank and column once, as in " +
                       spell({}) + ", not " + quote(text));
}

template <>
SettingValue ValueType<AddressMapping>::print(const AddressMapping& value,
                                              const Domain& /*domain*/) {
  return spell(value);
}

template <>
std::string ValueType<AddressMapping>::describe(const Domain& /*domain*/) {
  return "`row`, then `channel`, `group`, `bank` and `column` in any order, joined by `-`";
}

}  // namespace tpusim
