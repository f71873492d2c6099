// A checked, typed chip description.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "models/chip/chip_spec.h"

namespace tpusim {

/// What the chip's compiler may do.
struct CompilerPolicy {
  /// A filter's taps share a fold, as in im2col; otherwise each tap starts a fold of its own.
  bool taps_share_fold = true;
  /// The tiler may compute the transposed product, which makes the other operand stationary.
  bool swap_operands = true;
  /// Small groups of a grouped convolution share a fold, along the array's diagonal.
  bool pack_groups = true;
};

struct ChipConfig {
  std::string name;
  std::string description;
  ChipSpec hardware;
  CompilerPolicy compiler;
};

/// A key with its value as a chip file or an option would give it; quantities carry their unit.
struct Setting {
  std::string key;
  std::variant<bool, int64_t, double, std::string> value;

  bool operator==(const Setting&) const = default;
};

/// Loads a preset by name or a chip file by path, applies `KEY=VALUE` overrides in order, and
/// checks the whole. Throws InputError.
ChipConfig load_chip(const std::string& name_or_path,
                     const std::vector<std::string>& overrides = {});

/// Every key of the chip, by its dotted name. Loading them gives the very same chip.
std::vector<Setting> chip_settings(const ChipConfig& chip);

}  // namespace tpusim
