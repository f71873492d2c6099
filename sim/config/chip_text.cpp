
#include <fmt/format.h>

#include <algorithm>

#include "sim/config/chip_keys.h"
#include "sim/support/yaml.h"

namespace tpusim {
namespace {

std::string_view last_word(std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); }

}  // namespace

std::string chip_yaml(const ChipConfig& chip) {
  std::string yaml;
  std::string_view section;
  for (const ChipKey& key : chip_keys()) {
    const auto indent = static_cast<size_t>(2 * std::ranges::count(key.name, '.'));
    if (key.section() != section) {
      section = key.section();
      yaml += fmt::format("{}{}:\n", indent == 2 ? "\n" : std::string(indent - 2, ' '),
                          last_word(section));
    }
    const std::string line = fmt::format("{}{}: {}", std::string(indent, ' '), last_word(key.name),
                                         yaml_scalar(setting_text(key.value(chip))));
    yaml += fmt::format("{:<28}  # {}\n", line, key.description);
  }
  return yaml;
}

std::string chip_key_reference() {
  std::string table = "| Key | Default | Values | Meaning |\n|---|---|---|---|\n";
  for (const ChipKey& key : chip_keys()) {
    table += fmt::format("| `{}`{} | {} | {} | {} |\n", key.name, key.times_memory ? " †" : "",
                         setting_text(key.value(ChipConfig())), key.field.describe(key.domain),
                         key.description);
  }
  return table;
}

}  // namespace tpusim
