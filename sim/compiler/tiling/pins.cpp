#include "sim/compiler/tiling/pins.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "sim/compiler/nests/grids.h"
#include "sim/compiler/nests/loop_names.h"
#include "sim/compiler/tiling/mapper.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// Where a core's tile spans its whole share of a loop, the size given is at least the first
/// core's, so that cores with the same tiling have equal mappings.
CoreMapping core_mapping(const MappedLayer& layer, const CoreTask& core) {
  const Tiling& tiling = core.tiling;
  CoreMapping mapping = core.task->mapping_of(tiling);
  const LoopNest* part = core.task->loops();
  if (part == nullptr) {
    return mapping;
  }
  const LoopNest& nest = *layer.task->loops();
  const std::vector<std::string> names = loop_names(nest);
  for (size_t i = 0; i < names.size(); ++i) {
    const int64_t size = tiling.tile[i];
    if (nest.axes[i].extent > 1) {
      mapping.tile.emplace_back(names[i], size < part->axes[i].extent
                                              ? size
                                              : std::max(size, layer.cores[0].tiling.tile[i]));
    }
  }
  return mapping;
}

size_t find_loop(const LoopNest& nest, const std::string& name) {
  const std::vector<std::string> names = loop_names(nest);
  const auto found = std::ranges::find(names, name);
  if (found == names.end() || name.empty()) {
    std::vector<std::string> loops;
    for (size_t i = 0; i < names.size(); ++i) {
      if (nest.axes[i].extent > 1) {
        loops.push_back(fmt::format("{} ({})", names[i], nest.axes[i].extent));
      }
    }
    refuse("it has no loop {}; its loops, with their lengths, are {}", quote(name),
           fmt::join(loops, ", "));
  }
  return static_cast<size_t>(found - names.begin());
}

bool has_tiles(const CoreMapping& core) {
  return core != CoreMapping{.buffers = core.buffers, .steps = core.steps};
}

/// `nest` is null for the vector unit.
TilingPin resolve(const CoreMapping& core, const LoopNest* nest) {
  TilingPin pin{.hold = {{core.hold[0], core.hold[1]}},
                .swapped = core.swapped,
                .buffers = core.buffers,
                .steps = core.steps};
  if (nest == nullptr) {
    require(
        !has_tiles(core),
        "work for the vector unit has no tile, outer, hold or swapped; give it steps and buffers");
    return pin;
  }
  require(!core.steps, "on the MXUs the steps follow from the tile; give a tile instead");
  if (core.outer) {
    pin.outer = static_cast<Side>(*core.outer);
  }
  for (const auto& [name, size] : core.tile) {
    pin.tile[find_loop(*nest, name)] = size;
  }
  return pin;
}

/// The grid that a split such as "m=8,n=10" names.
Cut named_grid(const LoopNest& nest, const LayerMapping& mapping, int64_t cores) {
  AxisValues sizes = nest.extents();
  for (const std::string_view item : split(mapping.split, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    const size_t axis = find_loop(nest, std::string(trim(sides.at(0))));
    require(may_divide(nest, axis), "cores cannot divide its loop {}; give another split",
            quote(trim(sides[0])));
    sizes[axis] = ceil_div(nest.axes[axis].extent,
                           sides.size() == 1 ? mapping.cores.value_or(cores)
                                             : parse_integer(sides.back(), "split", 1, cores));
  }
  const Cut grid = make_grid(nest, sizes);
  require(grid.parts <= cores && grid.parts == mapping.cores.value_or(grid.parts),
          "its split has {} parts, which do not match {} cores; change the split, or leave `cores` "
          "out",
          grid.parts, mapping.cores.value_or(cores));
  return grid;
}

std::vector<Cut> allowed_grids(const Task& task, const LayerMapping& mapping, ChipSpec chip) {
  if (!mapping.split.empty()) {
    return {named_grid(*task.loops(), mapping, chip.cores)};
  }
  chip.cores = mapping.cores.value_or(chip.cores);
  return possible_cuts(task, chip);
}

/// "m=8,n=10": the parts into which cores in lockstep divide each loop.
std::string describe_grid(const LoopNest& whole, const LoopNest& part) {
  const std::vector<std::string> names = loop_names(whole);
  std::vector<std::string> items;
  for (size_t axis = 0; axis < names.size(); ++axis) {
    if (const int64_t parts = ceil_div(whole.axes[axis].extent, part.axes[axis].extent);
        parts > 1 && may_divide(whole, axis)) {
      items.push_back(fmt::format("{}={}", names[axis], parts));
    }
  }
  return fmt::to_string(fmt::join(items, ","));
}

std::vector<Cut> allowed_cuts(const Task& task, const LayerMapping& mapping, const ChipSpec& chip) {
  const int64_t cores = chip.cores;
  require(mapping.cores.value_or(1) <= cores, "it takes {} cores, and the chip has {}",
          mapping.cores.value_or(1), cores);
  const LoopNest* nest = task.loops();
  require(nest != nullptr || mapping.split.empty(),
          "work for the vector unit has no loop to split; give only cores");
  if (chip.lockstep) {
    return allowed_grids(task, mapping, chip);
  }
  if (!mapping.cores && mapping.split.empty()) {
    return possible_cuts(task, chip);
  }
  const int64_t parts = mapping.cores.value_or(cores);
  if (nest == nullptr || parts == 1) {
    return {{.parts = parts}};
  }
  std::vector<Cut> cuts;
  for (size_t axis = 0; axis < nest->axes.size(); ++axis) {
    const Cut cut = cut_along(*nest, axis, parts).value_or(Cut());
    if ((mapping.split.empty() || axis == find_loop(*nest, mapping.split)) && cut.parts > 1 &&
        cut.parts == mapping.cores.value_or(cut.parts)) {
      cuts.push_back(cut);
    }
  }
  require(!cuts.empty(),
          "{} cannot be split among {} cores: a core takes whole sums, and whole tiles of the "
          "layout; give fewer cores or another split",
          mapping.split.empty() ? "its loops" : quote(mapping.split), parts);
  return cuts;
}

std::vector<PinnedCut> pinned_cuts(const MappedLayer& layer, const LayerMapping& mapping,
                                   const ChipSpec& chip) {
  const TaskPtr alternative = layer.task->on_vector_unit();
  const CoreMapping& first = mapping.tilings.front();
  const LoopNest* nest = layer.task->loops();
  const bool has_choice = alternative != nullptr;
  const bool stays_on_arrays =
      layer.cores[0].task->loops() != nullptr && !(first.steps && has_choice);
  const MappedUnit unit = mapping.unit.value_or(
      nest != nullptr && (has_tiles(first) || stays_on_arrays) ? MappedUnit::Mxu
                                                               : MappedUnit::Vector);
  const bool on_arrays = unit == MappedUnit::Mxu;
  require(unit != MappedUnit::Link && (has_choice || on_arrays == (nest != nullptr)),
          "it cannot run on the {} unit; leave `unit` out", kMappedUnitNames[unit]);

  PinnedCut each{.on_vector_unit = has_choice && !on_arrays};
  for (const CoreMapping& core : mapping.tilings) {
    each.pins.push_back(resolve(core, on_arrays ? nest : nullptr));
  }
  std::vector<PinnedCut> cuts;
  for (const Cut& cut :
       allowed_cuts(each.on_vector_unit ? *alternative : *layer.task, mapping, chip)) {
    cuts.emplace_back(each).cut = cut;
  }
  return cuts;
}

/// Returns false if the mapping does not fit beside the tensors that stay in VMEM during the layer.
bool pin_layer(MappedLayer& layer, const LayerMapping& mapping, const ChipConfig& chip) {
  if (layer.task->collective() != nullptr) {
    require(mapping.unit == MappedUnit::Link,
            "an exchange between chips has nothing to pin; leave it out");
    return true;
  }
  const VmemSpec& vmem = chip.hardware.vmem;
  const Mappings mappings = search_mappings(layer.task, chip, vmem.room() - layer.kept.vmem,
                                            pinned_cuts(layer, mapping, chip.hardware));
  if (!mappings.found.empty()) {
    layer.cores = mappings.found.front().apply(layer.task);
    return true;
  }
  if (!mappings.nearest) {
    refuse(
        "the MXUs cannot run this tile: sums that stay in the PEs must fit in the MXUs if k is "
        "cut, "
        "and a tile of several groups must have all of each; take k whole, or a smaller tile");
  }
  require(layer.kept.vmem != Room(), "the mapping does not fit in {}",
          describe_need(vmem, *mappings.nearest));
  return false;
}

}  // namespace

LayerMapping mapping_of(const MappedLayer& layer) {
  if (layer.task->collective() != nullptr) {
    return {.unit = MappedUnit::Link};
  }
  const LoopNest* first = layer.cores[0].task->loops();
  LayerMapping mapping{first != nullptr ? MappedUnit::Mxu : MappedUnit::Vector, layer.cores_used()};
  if (first != nullptr && layer.cores[0].copies > 1) {
    mapping.split = describe_grid(*layer.task->loops(), *first);
  } else if (first != nullptr && layer.cores.size() > 1) {
    const LoopNest& whole = *layer.task->loops();
    mapping.split =
        loop_names(whole)[std::ranges::mismatch(whole.axes, first->axes).in1 - whole.axes.begin()];
  }
  for (const CoreTask& core : layer.cores) {
    mapping.tilings.push_back(core_mapping(layer, core));
  }
  if (std::ranges::count(mapping.tilings, mapping.tilings.front()) == std::ssize(layer.cores)) {
    mapping.tilings.resize(1);
  }
  return mapping;
}

std::vector<size_t> pin_layers(std::vector<MappedLayer>& layers, const MappingFile& file,
                               const ChipConfig& chip) {
  std::map<std::string_view, std::vector<size_t>> named;
  std::vector<std::string_view> names;
  for (const MappedLayer& layer : layers) {
    named[layer.name].push_back(names.size());
    names.push_back(layer.name);
  }
  std::map<std::string_view, std::vector<const PinnedLayer*>> pins;
  for (const PinnedLayer& pin : file.layers) {
    if (!named.contains(pin.name)) {
      // Results of format 1 have copies around layer norms, and one exchange for all gradients.
      if (pin.name.ends_with("/relayout_in") || pin.name.ends_with("/relayout_out") ||
          pin.name == "gradients/exchange") {
        continue;
      }
      const std::optional<std::string_view> near = nearest_name(pin.name, names);
      refuse(
          "{}: this run has no layer {}; {}the names are in layers.csv, which 'tpusim run -o DIR' "
          "writes",
          pin.place, quote(pin.name), near ? "did you mean " + quote(*near) + "? All " : "");
    }
    pins[pin.name].push_back(&pin);
  }

  std::vector<size_t> unmet;
  for (const auto& [name, list] : pins) {
    const std::vector<size_t>& found = named[name];
    require(
        list.size() == 1 || list.size() == found.size(),
        "{}: {} is given {} times, and {} layer(s) have that name; give it once, or once for each",
        list.back()->place, quote(name), list.size(), found.size());
    for (size_t i = 0; i < found.size(); ++i) {
      const PinnedLayer& pin = *list[i % list.size()];
      if (!located([&] { return fmt::format("{}: layer {}", pin.place, quote(pin.name)); },
                   [&] { return pin_layer(layers[found[i]], pin.mapping, chip); })) {
        unmet.push_back(found[i]);
      }
    }
  }
  check_length(layers, chip);
  return unmet;
}

std::string describe_tiling(const MappedLayer& layer) {
  const CoreTask& first = layer.cores[0];
  return first.task->describe(first.tiling) +
         (layer.cores_used() > 1 ? fmt::format(", on each of {} cores", layer.cores_used()) : "");
}

std::optional<std::string> cut_folds_warning(const std::vector<MappedLayer>& layers,
                                             const ChipConfig& chip) {
  for (const MappedLayer& layer : layers) {
    const auto& [task, tiling, copies] = layer.cores[0];
    Shortlist shortlist(chip.hardware.vmem.room(), 1);
    if (const std::optional<TilingPin> whole = task->whole_folds(tiling, chip.hardware.mxu)) {
      task->search_tilings({chip, CostGuide(chip.hardware, 1), *whole, shortlist});
    }
    if (const std::optional<Room>& need = shortlist.nearest(); need && !shortlist.any_fits()) {
      return fmt::format(
          "folds are cut short, first in layer {}, and each piece fills and drains the MXU: a "
          "whole fold does not fit in {}",
          quote(layer.name), describe_need(chip.hardware.vmem, *need));
    }
  }
  return std::nullopt;
}

}  // namespace tpusim
