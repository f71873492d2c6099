
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sim/config/chip_keys.h"
#include "sim/support/text.h"
#include "sim/support/yaml.h"

namespace tpusim {
namespace {

std::string_view last_word(std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); }

constexpr auto kMainKeys = std::to_array<std::string_view>(
    {"name", "description", "clock", "cores", "mxu.count", "mxu.rows", "mxu.cols", "mxu.dataflow",
     "vector.lanes", "vmem.capacity", "hbm.capacity", "hbm.bandwidth", "link.bandwidth",
     "compiler.mode"});

/// The chip's values of some keys of chip_keys(), each with its description.
std::string keys_yaml(const ChipConfig& chip, const std::set<const ChipKey*>& keys) {
  std::string yaml;
  std::vector<std::string_view> open;
  for (const ChipKey* key : keys) {
    std::vector<std::string_view> sections = split(key->name, '.');
    sections.pop_back();
    auto depth = static_cast<size_t>(std::ranges::mismatch(open, sections).in2 - sections.begin());
    for (; depth < sections.size(); ++depth) {
      yaml +=
          fmt::format("{}{}:\n", depth == 0 ? "\n" : std::string(2 * depth, ' '), sections[depth]);
    }
    const std::string line =
        fmt::format("{}{}: {}", std::string(2 * depth, ' '), last_word(key->name),
                    yaml_scalar(setting_text(key->value(chip))));
    yaml += fmt::format("{:<28}  # {}\n", line, key->description);
    open = std::move(sections);
  }
  return yaml;
}

/// Adds the keys in which `chip` differs from `preset` once `keys` have been set in that, and
/// returns whether there were any. Some keys follow from others that are given.
bool add_differences(const ChipConfig& chip, ChipConfig preset, std::set<const ChipKey*>& keys) {
  std::vector<GivenKey> given;
  given.reserve(keys.size());
  for (const ChipKey* key : keys) {
    given.push_back({std::string(key->name), setting_text(key->value(chip)), chip.name});
  }
  set_chip_keys(preset, given);
  const size_t before = keys.size();
  for (const ChipKey& key : chip_keys()) {
    if (key.value(preset) != key.value(chip)) {
      keys.insert(&key);
    }
  }
  return keys.size() > before;
}

}  // namespace

std::string chip_yaml(const ChipConfig& chip) {
  std::set<const ChipKey*> keys;
  for (const ChipKey& key : chip_keys()) {
    keys.insert(&key);
  }
  return keys_yaml(chip, keys);
}

std::string short_chip_yaml(const ChipConfig& chip) {
  if (chip.preset.empty()) {
    return chip_yaml(chip);
  }
  std::set<const ChipKey*> keys;
  for (const ChipKey& key : chip_keys()) {
    if (std::ranges::count(kMainKeys, key.name) > 0 ||
        std::ranges::count(chip.changes, key.name, &GivenKey::key) > 0) {
      keys.insert(&key);
    }
  }
  for (const ChipConfig preset = load_chip(chip.preset); add_differences(chip, preset, keys);) {
  }
  return fmt::format("{:<28}  # The source of all other keys, which 'tpusim show --all' prints\n{}",
                     "extends: " + chip.preset, keys_yaml(chip, keys));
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
