#include <filesystem>

#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/support/files.h"
#include "sim/support/result_format.h"
#include "sim/support/yaml.h"

namespace tpusim {
namespace {

constexpr int64_t kMappingFormat = 1;
constexpr size_t kMaxResultBytes = size_t{1} << 30;
constexpr auto kLayerKeys = std::to_array<std::string_view>(
    {"tile", "outer", "hold", "swapped", "buffers", "steps", "unit", "cores", "split", "by_core"});
constexpr Names kCoreKeys = Names(kLayerKeys).first(6);

void read_holds(const YamlNode& node, CoreMapping& core) {
  node.check_keys(kInputNames);
  for (size_t input = 0; input < kInputNames.size(); ++input) {
    if (const YamlNode* hold = node.find(kInputNames[input])) {
      core.hold[input] = static_cast<Hold>(hold->choice(kHoldNames.values));
      if (core.hold[input] == Hold::Panel && core.outer.value_or(input) != input) {
        hold->fail("only the input of the outer loop can be held by the panel; give tile or whole");
      }
      core.outer = core.hold[input] == Hold::Panel ? input : core.outer;
    }
  }
}

CoreMapping read_core(const YamlNode& node) {
  CoreMapping core;
  if (const YamlNode* tile = node.find("tile")) {
    for (const YamlNode& loop : tile->entries()) {
      core.tile.emplace_back(lower_case(loop.key()), loop.integer(1));
    }
  }
  if (const YamlNode* outer = node.find("outer")) {
    core.outer = outer->choice(kOuterNames);
  }
  if (const YamlNode* hold = node.find("hold")) {
    read_holds(*hold, core);
  }
  if (const YamlNode* swapped = node.find("swapped")) {
    core.swapped = swapped->boolean();
  }
  if (const YamlNode* buffers = node.find("buffers")) {
    core.buffers = buffers->integer(1, 2);
  }
  if (const YamlNode* steps = node.find("steps")) {
    core.steps = steps->integer(1);
  }
  return core;
}

LayerMapping read_mapping(const YamlNode& node) {
  node.check_keys(kLayerKeys);
  LayerMapping mapping{.tilings = {read_core(node)}};
  if (const YamlNode* unit = node.find("unit")) {
    mapping.unit = static_cast<MappedUnit>(unit->choice(kMappedUnitNames.values));
  }
  if (const YamlNode* cores = node.find("cores")) {
    mapping.cores = cores->integer(1);
  }
  if (const YamlNode* split = node.find("split")) {
    mapping.split = lower_case(split->text());
  }
  if (const YamlNode* list = node.find("by_core")) {
    const int64_t count = std::ssize(list->items());
    if (mapping.tilings[0] != CoreMapping() || count == 0 ||
        mapping.cores.value_or(count) != count) {
      list->fail("give one tiling here for each of `cores`, and none outside the list");
    }
    mapping.cores = count;
    mapping.tilings.clear();
    for (const YamlNode& item : list->items()) {
      item.check_keys(kCoreKeys);
      mapping.tilings.push_back(read_core(item));
    }
  }
  return mapping;
}

}  // namespace

MappingFile read_mapping_file(const std::string& path) {
  std::error_code reported_on_reading;
  MappingFile file{std::filesystem::is_directory(path, reported_on_reading)
                       ? (std::filesystem::path(path) / "result.json").string()
                       : path};
  const YamlNode root = lower_case(file.path).ends_with(".json")
                            ? parse_json(read_text_file(file.path, kMaxResultBytes), file.path)
                            : read_yaml_file(file.path);
  check_format(root, root.find("total") != nullptr ? kResultFormat : kMappingFormat);
  const YamlNode& layers = root.at("layers");
  for (const YamlNode& layer : layers.is_map() ? layers.entries() : layers.items()) {
    if (!layers.is_map() && layer.find("mapping") == nullptr) {
      layer.fail(
          "this layer has no `mapping`; add one or, if an older tpusim wrote the file, run it "
          "again");
    }
    file.layers.push_back({layers.is_map() ? layer.key() : layer.at("name").text(), layer.place(),
                           read_mapping(layers.is_map() ? layer : layer.at("mapping"))});
  }
  return file;
}

}  // namespace tpusim
