// The one table of chip keys. Parsing, checking, printing and the reference page all read it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "models/memory/dram/hbm_spec.h"
#include "sim/config/chip_config.h"
#include "sim/config/value_types.h"

namespace tpusim {

/// Access to one field of a chip, whatever its type.
struct ChipField {
  void (*set)(ChipConfig&, std::string_view text, const Domain&, const std::string& place);
  SettingValue (*get)(const ChipConfig&, const Domain&);
  std::string (*describe)(const Domain&);
};

struct ChipKey {
  std::string_view name;
  ChipField field;
  Domain domain;
  std::string_view description;
  /// The key affects only memory timing, so it has no effect when the memory is ideal.
  bool times_memory = false;
  /// Updates the keys that depend on this key, after it has been set.
  void (*then)(ChipConfig&) = nullptr;

  [[nodiscard]] SettingValue value(const ChipConfig& chip) const { return field.get(chip, domain); }
  /// Parses `text` and sets the key in `chip`. Throws InputError at `place`.
  void set(ChipConfig& chip, std::string_view text, const std::string& place) const;
  /// "mxu" for mxu.rows, "mxu.rate" for mxu.rate.int8, and empty for a key outside any section.
  [[nodiscard]] std::string_view section() const;
};

/// All chip keys. The keys of a section are consecutive, and the keys of its subsections follow
/// them.
std::span<const ChipKey> chip_keys();

/// Finds a key by name, ignoring case. For an unknown name, throws InputError at `place` that
/// suggests the nearest key.
const ChipKey& find_chip_key(std::string_view name, const std::string& place);

bool is_chip_section(std::string_view name);

/// Whether a key changes only what a run costs in area, energy or money.
bool is_cost_key(std::string_view name);

/// A chip file that sets every key, each with its description. Loading the file reproduces the chip
/// exactly.
std::string chip_yaml(const ChipConfig& chip);

/// A chip file that reproduces the chip by extending its preset. It has the keys that an architect
/// changes first, and any others that differ from the preset's. A chip without a preset needs every
/// key.
std::string short_chip_yaml(const ChipConfig& chip);

/// A Markdown table of every key with its default, its values and its meaning.
std::string chip_key_reference();

/// Refuses a geometry or timings that no DRAM can have. The caller must already have checked each
/// key against its own range. Throws InputError at `place`.
void check_hbm(const HbmSpec& hbm, const std::string& place);

/// A warning if the `transfer` model is known to be coarse for this memory.
std::optional<std::string> transfer_warning(const HbmSpec& hbm);

}  // namespace tpusim
