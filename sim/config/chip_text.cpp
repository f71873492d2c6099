#include "sim/config/chip_text.h"

#include <fmt/format.h>

#include "sim/config/chip_keys.h"
#include "sim/support/yaml.h"

namespace tpusim {

std::string chip_yaml(const ChipConfig& chip) {
  std::string yaml;
  std::string_view section;
  for (const ChipKey& key : chip_keys()) {
    if (key.section() != section) {
      section = key.section();
      yaml += fmt::format("\n{}:\n", section);
    }
    const std::string line = fmt::format("{}{}: {}", section.empty() ? "" : "  ",
                                         key.name.substr(section.empty() ? 0 : section.size() + 1),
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
