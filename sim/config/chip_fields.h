// What the tables of chip keys are written with.
#pragma once

#include <tuple>

#include "sim/config/chip_keys.h"

namespace tpusim {

/// The field that `member` names, in whichever of the chip's structs declares it.
template <typename Chip, typename Owner, typename Value>
auto& field_of(Chip& chip, Value Owner::*member) {
  auto& spec = chip.hardware;
  using Part = std::conditional_t<std::is_const_v<Chip>, const Owner, Owner>;
  return std::get<Part&>(std::tie(chip, chip.compiler, chip.dvfs, chip.area, chip.static_power,
                                  chip.energy, spec, spec.mxu, spec.vector, spec.vmem, spec.cmem,
                                  spec.dma, spec.hbm, spec.hbm.timing, spec.link, spec.noc,
                                  spec.dma.bus, spec.host, chip.price)).*
         member;
}

/// If an `Index` is given, `Member` is an array and the value is its element at that index.
template <auto Member, auto... Index, typename Chip>
auto& value_of(Chip& chip) {
  if constexpr (sizeof...(Index) == 0) {
    return field_of(chip, Member);
  } else {
    return field_of(chip, Member)[(Index, ...)];
  }
}

template <auto Member, auto... Index>
constexpr ChipField field() {
  using Type = ValueType<
      std::remove_reference_t<decltype(value_of<Member, Index...>(std::declval<ChipConfig&>()))>>;
  return {
      [](ChipConfig& chip, std::string_view text, const Domain& domain, const std::string& place) {
        value_of<Member, Index...>(chip) = Type::parse(text, domain, place);
      },
      [](const ChipConfig& chip, const Domain& domain) {
        return Type::print(value_of<Member, Index...>(chip), domain);
      },
      &Type::describe};
}

constexpr Domain between(int64_t min, int64_t max) { return {.range = {min, max}}; }
inline constexpr Domain kAny;

/// The keys of voltage, area, static power and energy, which end chip_keys().
std::span<const ChipKey> cost_keys();

/// A key that only earlier files have, or null. Setting it changes nothing but the chip's warnings.
const ChipKey* find_retired_key(std::string_view name);

/// The text of a preset that only earlier files name, if `name` is one.
std::optional<std::string> retired_preset(std::string_view name);

}  // namespace tpusim
