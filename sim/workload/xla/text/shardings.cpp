// Meshes and shardings, which both formats spell alike.
#include "models/base/integer.h"
#include "sim/support/text.h"
#include "sim/workload/xla/text/parsers.h"

namespace tpusim::xla {
namespace {

/// Drops white space, quotes, their escapes, and the `?` of an open dimension.
std::string bare(std::string_view text) {
  std::string out(text);
  std::erase_if(out, [](char c) {
    return std::string_view(" \t\r\n\"\\?").find(c) != std::string_view::npos;
  });
  return out;
}

/// The text between the first `open` and the next `close`.
std::string_view between(std::string_view text, char open, char close) {
  text.remove_prefix(std::min(text.size(), text.find(open)));
  return text.empty() ? text : text.substr(1, text.find(close) - 1);
}

/// Spells "{data},{},{model}" as "data,;;model,". An axis of size 1 divides nothing, and is left
/// out.
Sharding shardy_sharding(std::string_view dimensions, const Module& module) {
  Sharding sharding;
  for (const std::string_view dimension : split(dimensions, '}')) {
    for (const std::string_view axis : split(between(dimension, '{', '}'), ',')) {
      const auto size = module.mesh_axes.find(axis);
      if (!axis.empty() && (size == module.mesh_axes.end() || size->second > 1)) {
        sharding.append(axis).append(",");
      }
    }
    sharding += ';';
  }
  sharding.erase(sharding.find_last_not_of(';') + 1);
  return sharding;
}

}  // namespace

void read_meshes(std::string_view text, Module& module) {
  const std::string all = bare(text);
  for (const std::string_view mesh : split(all, '<')) {
    int64_t devices = 1;
    for (const std::string_view axis :
         split(mesh.starts_with('[') ? between(mesh, '[', ']') : "", ',')) {
      const std::vector<std::string_view> sides = split(axis, '=');
      if (const Shape size = integers_in(sides.back()); sides.size() == 2 && size.size() == 1) {
        module.mesh_axes[std::string(sides[0])] = size[0];
        devices = checked_mul(devices, size[0]);
      }
    }
    module.devices_named = std::max(module.devices_named, devices);
  }
}

std::vector<Sharding> read_shardings(std::string_view text, Module& module) {
  const std::string all = bare(text);
  std::vector<Sharding> shardings;
  if (all.find("devices=") != std::string::npos) {
    shardings.push_back(all);
    module.devices_named =
        std::max(module.devices_named, element_count(integers_in(between(all, '[', ']'))));
  } else if (all == "{replicated}") {
    shardings.emplace_back();
  }
  const std::vector<std::string_view> entries = split(all, '@');
  for (const std::string_view entry : std::span(entries).subspan(1)) {
    shardings.push_back(shardy_sharding(between(entry, '[', ']'), module));
  }
  module.splits_arrays |=
      std::ranges::any_of(shardings, [](const Sharding& each) { return !each.empty(); });
  return shardings;
}

void read_manual_axes(std::string_view text, const Module& module, Instruction& op) {
  const std::string all = bare(text);
  for (const std::string_view axis : split(between(all, '{', '}'), ',')) {
    if (const auto size = module.mesh_axes.find(axis); size != module.mesh_axes.end()) {
      op.numbers[Key::ManualDevices].push_back(size->second);
    }
  }
}

void read_device_pairs(std::string_view text, Module& module) {
  for (const int64_t device : integers_in(text)) {
    module.devices_named = std::max(module.devices_named, checked_add(device, 1));
  }
}

}  // namespace tpusim::xla
