#include "sim/config/chip_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "sim/config/chip_fields.h"
#include "sim/config/chip_keys.h"
#include "sim/config/slices.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/result_format.h"
#include "sim/support/yaml.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPresetFolder = "configs";
constexpr std::string_view kProfileFolder = "configs/profiles";
constexpr int64_t kChipFormat = 1;
constexpr size_t kMaxExtends = 32;
/// Keys that describe the file and not the chip.
constexpr std::array<std::string_view, 3> kFileKeys{"extends", "format", "profile"};

struct Source {
  std::string path;
  /// Identifies the file when looking for cycles. It is the same for every spelling of the path.
  std::string identity;
  YamlNode root;
  bool is_preset = true;
};

/// The map of chip keys in a file: the root of a chip file, or the "chip" entry of a result.json.
YamlNode chip_map(const YamlNode& root) {
  const bool is_result = root.find("chip") != nullptr && root.find("total") != nullptr;
  check_format(root, is_result ? kResultFormat : kChipFormat);
  return is_result ? root.at("chip") : root;
}

/// A preset takes precedence over a file of the same name, so that no result depends on the working
/// folder.
Source open_source(const std::string& name, const fs::path& folder, const std::string& place) {
  if (const BundledFile* preset = find_bundled(kPresetFolder, name)) {
    const std::string path(preset->path);
    return {path, std::string(preset->name), chip_map(parse_yaml(preset->text, path))};
  }
  if (const std::optional<std::string> text = retired_preset(name)) {
    return {name, name, parse_yaml(*text, name)};
  }
  const fs::path path = folder / name;
  std::error_code error;
  if (name.empty() || fs::status(path, error).type() == fs::file_type::not_found) {
    if (const std::optional<std::string> text = slice_file(name, place)) {
      return {name, name, parse_yaml(*text, name)};
    }
    throw InputError(
        place,
        fmt::format("there is no file '{}', and it is an {}; or name a slice, such as v5e-256",
                    path.string(), unknown_name("preset", name, bundled_names(kPresetFolder))));
  }
  const fs::path canonical = fs::canonical(path, error);
  return {path, error ? path : canonical, chip_map(read_yaml_file(path)), /*is_preset=*/false};
}

/// Opens the chip's own file, then the file that it extends, and so on down the chain.
std::vector<Source> open_chain(const std::string& name_or_path) {
  std::vector<Source> chain{open_source(name_or_path, "", "--chip")};
  std::string trail = chain.back().path;
  while (const YamlNode* extends = chain.back().root.find("extends")) {
    if (is_scalesim_config(extends->text())) {
      extends->fail(
          "a SCALE-Sim configuration cannot be extended; use it with --set, or make a chip file of "
          "it with 'tpusim show'");
    }
    Source base = open_source(extends->text(), fs::path(chain.back().path).parent_path(),
                              extends->place() + ": extends");
    trail += " -> " + base.path;
    if (std::any_of(chain.begin(), chain.end(),
                    [&](const Source& source) { return source.identity == base.identity; })) {
      extends->fail("the files form a cycle, " + trail + "; extend a preset or another file");
    }
    if (chain.size() > kMaxExtends) {
      extends->fail(fmt::format("the chain has more than {} 'extends'", kMaxExtends));
    }
    chain.push_back(std::move(base));
  }
  return chain;
}

using KeyValues = std::map<const ChipKey*, YamlNode>;

bool holds_keys(const std::string& name, const YamlNode& node) {
  return is_chip_section(name) || (node.is_map() && !node.entries().empty());
}

void add_values(const std::string& name, const YamlNode& node, KeyValues& values) {
  if (holds_keys(name, node)) {
    for (const YamlNode& member : node.entries()) {
      add_values(name + "." + member.key(), member, values);
    }
    return;
  }
  const std::string place = node.place();
  const ChipKey& key = find_chip_key(name, place);
  const auto [first, is_new] = values.emplace(&key, node);
  if (!is_new) {
    throw InputError(
        place, fmt::format("{} is already set at {}; keep one", key.name, first->second.place()));
  }
}

/// The value that a file gives each key, whether nested or dotted, in the order of the table.
KeyValues values_in(const YamlNode& root) {
  KeyValues values;
  for (const YamlNode& entry : root.entries()) {
    const auto file_key = nearest_name(entry.key(), kFileKeys);
    if (!file_key || holds_keys(entry.key(), entry)) {
      add_values(entry.key(), entry, values);
    } else if (!equal_ignoring_case(entry.key(), *file_key)) {
      throw InputError(entry.place(), unknown_name("key", entry.key(), kFileKeys));
    }
  }
  return values;
}

/// The keys of the bundled profile that `name` names, after those of the profile that it extends.
std::vector<GivenKey> profile_keys(const YamlNode& name) {
  const BundledFile* file = find_bundled(kProfileFolder, name.text());
  if (file == nullptr) {
    name.fail(unknown_name("profile", name.text(), bundled_names(kProfileFolder)));
  }
  const YamlNode root = parse_yaml(file->text, std::string(file->path));
  const YamlNode* base = root.find("extends");
  std::vector<GivenKey> keys = base == nullptr ? std::vector<GivenKey>() : profile_keys(*base);
  for (const auto& [key, node] : values_in(root)) {
    keys.push_back({std::string(key->name), node.text(), node.place()});
  }
  return keys;
}

/// Applies a profile, which replaces every `compiler.*` key that the file does not give itself. No
/// such key is inherited from an extended chip.
void apply_profile(ChipConfig& chip, const YamlNode& name, std::span<const GivenKey> own_keys) {
  std::vector<GivenKey> keys = profile_keys(name);
  keys.insert(keys.end(), own_keys.begin(), own_keys.end());
  chip.compiler = {};
  set_chip_keys(chip, keys);
  // A kernel's tiles lie in the scoped VMEM, so `compiler.vmem_percent` follows from
  // `compiler.scoped_vmem` unless it is given.
  const auto gives_share = [](const GivenKey& key) { return key.key == "compiler.vmem_percent"; };
  const Bytes scoped = chip.compiler.scoped_vmem;
  const Bytes capacity = chip.hardware.vmem.room().total();
  if (Bytes(0) < scoped && scoped < capacity && std::ranges::none_of(keys, gives_share)) {
    chip.compiler.vmem_percent = std::max<int64_t>(1, 100 * scoped.count() / capacity.count());
  }
}

void apply(ChipConfig& chip, const Source& source) {
  // A derived chip gets its own name and description, so that it is not mistaken for its base.
  chip.description = chip.name.empty() ? "" : "Based on " + chip.name;
  chip.name = fs::path(source.path).stem();
  std::vector<GivenKey> keys;
  for (const auto& [key, node] : values_in(source.root)) {
    keys.push_back({std::string(key->name), node.text(), node.place()});
  }
  // A file that extends nothing describes a whole chip, and no run uses every part of a chip. Its
  // keys are therefore not recorded as changes, which get a warning if they have no effect.
  const bool is_change = !source.is_preset && source.root.find("extends") != nullptr;
  const ChipConfig base = chip;
  (is_change ? change_chip : set_chip_keys)(chip, keys);
  // Nor is a key a change if it only repeats the value that it inherits.
  const auto repeats = std::remove_if(chip.changes.begin() + std::ssize(base.changes),
                                      chip.changes.end(), [&](const GivenKey& given) {
                                        const ChipKey& key = find_chip_key(given.key, given.place);
                                        return key.value(chip) == key.value(base);
                                      });
  chip.changes.erase(repeats, chip.changes.end());
  if (source.is_preset) {
    chip.preset = source.identity;
  }
  if (const YamlNode* profile = source.root.find("profile")) {
    std::erase_if(keys, [](const GivenKey& key) { return !key.key.starts_with("compiler."); });
    apply_profile(chip, *profile, keys);
  }
}

}  // namespace

ChipConfig read_chip(const std::string& name_or_path) {
  // Every run reads a preset to see whether its chip is one that was measured.
  static thread_local std::map<std::string, ChipConfig> presets;
  if (const auto known = presets.find(name_or_path); known != presets.end()) {
    return known->second;
  }
  const std::vector<Source> chain = open_chain(name_or_path);
  ChipConfig chip;
  std::for_each(chain.rbegin(), chain.rend(), [&](const Source& source) { apply(chip, source); });
  if (find_bundled(kPresetFolder, name_or_path) != nullptr) {
    presets.emplace(name_or_path, chip);
  }
  return chip;
}

}  // namespace tpusim
