// A result.json read back. Keys stay text, so that results of other versions can be read.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "sim/config/chip_config.h"

namespace tpusim {

/// An integer or a real, so that counts stay exact above 2^53.
using Number = std::variant<int64_t, double>;

inline double real(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

struct SavedLayer {
  std::string name;
  std::string op;
  /// Empty if the file does not say.
  std::string bound;
  double seconds = 0;
};

struct SavedResult {
  std::string path;
  /// The chip's keys and the options, by dotted key: "chip.mxu.rows", "options.batch",
  /// "chosen.attention".
  std::map<std::string, SettingValue> settings;
  /// Every number of `total` and `memory`, by dotted key. "total.cycles" and "total.seconds" are
  /// always there.
  std::map<std::string, Number> figures;
  /// The examples in one step, or 0 if the file does not say.
  int64_t examples = 0;
  bool is_integer = false;
  /// `breakdown` and the layers' `bound` have an earlier meaning, and are comparable only with
  /// those of another such result.
  bool has_former_causes = false;
  std::vector<SavedLayer> layers;
};

/// `path` is a file, or a folder with a result.json. An older format is migrated. Throws
/// InputError, with the line or the key, if the file is not a result or has a newer format.
SavedResult read_result(const std::string& path);

}  // namespace tpusim
