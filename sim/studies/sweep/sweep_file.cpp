
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "sim/config/chip_config.h"
#include "sim/config/chip_keys.h"
#include "sim/driver/option_table.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/yaml.h"
#include "sim/workload/common/matmul.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSweepFormat = 1;

/// The keys that a part of the file may set.
enum class Scope : uint8_t { ChipKeys, Options, Axes };

std::string canonical_key(const std::string& name, Scope scope, const std::string& place) {
  std::vector<std::string_view> names;
  if (scope != Scope::ChipKeys) {
    std::ranges::transform(all_options(), std::back_inserter(names), &Option::name);
    std::ranges::transform(serving_options(), std::back_inserter(names), &ServingOption::name);
  }
  if (scope == Scope::Axes) {
    names.push_back(kChipAxis);
  }
  if (const std::optional<size_t> found = find_name(name, names)) {
    return std::string(names[*found]);
  }
  if (scope == Scope::Options || (nearest_name(name, names) && name.find('.') == name.npos &&
                                  std::ranges::none_of(chip_keys(), [&](const ChipKey& key) {
                                    return equal_ignoring_case(key.name, name);
                                  }))) {
    throw InputError(place, unknown_name("option", name, names));
  }
  return std::string(find_chip_key(name, place).name);
}

Assignment make_assignment(const std::string& name, const std::string& text, const YamlNode& node,
                           Scope scope) {
  Assignment assignment{canonical_key(name, scope, node.place()), std::string(trim(text)),
                        node.place(), fs::path(node.file()).parent_path()};
  Point scratch;
  assign({assignment}, scratch);
  return assignment;
}

/// Keys may be nested or dotted, as in a chip file.
void add_assignments(const YamlNode& map, const std::string& prefix, Scope scope,
                     Assignments& list) {
  for (const YamlNode& entry : map.entries()) {
    const std::string name = prefix + entry.key();
    if (entry.is_map() && is_chip_section(name)) {
      add_assignments(entry, name + ".", scope, list);
      continue;
    }
    Assignment assignment = make_assignment(name, entry.text(), entry, scope);
    if (std::ranges::count(list, assignment.key, &Assignment::key) > 0) {
      entry.fail(assignment.key + " is set twice; keep one");
    }
    list.push_back(std::move(assignment));
  }
}

void add_section(const YamlNode& parent, std::string_view name, Scope scope, Assignments& list) {
  if (const YamlNode* section = parent.find(name)) {
    add_assignments(*section, "", scope, list);
  }
}

/// The node's items. A single value counts as a list of one.
std::span<const YamlNode> as_list(const YamlNode& node) {
  if (node.is_null() || (node.is_list() && node.items().empty())) {
    node.fail("the list is empty; give at least one item");
  }
  return node.is_list() ? node.items() : std::span(&node, 1);
}

void check_size(size_t points, const YamlNode& node) {
  if (points > kMaxSweepPoints) {
    node.fail(fmt::format("this makes {} points, and the limit is {}; sweep fewer values", points,
                          kMaxSweepPoints));
  }
}

AxisChoices read_axis(const YamlNode& node) {
  AxisChoices axis;
  for (const YamlNode& item : as_list(node)) {
    if (item.is_map() && node.is_list() && item.find("from") == nullptr) {
      add_assignments(item, "", Scope::Axes, axis.emplace_back());
      continue;
    }
    for (const std::string& text : item.is_map() ? expand_range(item) : std::vector{item.text()}) {
      axis.push_back({make_assignment(node.key(), text, item, Scope::Axes)});
    }
    check_size(axis.size(), node);
  }
  return axis;
}

void add_chip(Sweep& sweep, const std::string& name, const std::string& place,
              const fs::path& folder) {
  if (std::ranges::count(sweep.chips, name, &SweepChip::name) > 0) {
    return;
  }
  std::error_code absent;
  const bool is_file = find_bundled("configs", name) == nullptr &&
                       (fs::exists(folder / name, absent) || fs::path(name).has_extension());
  const std::string source = is_file ? (folder / name).string() : name;
  sweep.chips.push_back({name, located([&] { return place; },
                                       [&] {
                                         return is_scalesim_config(source)
                                                    ? read_scalesim_config(source)
                                                    : read_chip(source);
                                       })});
}

void add_axis(Sweep& sweep, const YamlNode& node, const fs::path& folder, bool is_searched) {
  const auto earlier_keys = std::ssize(sweep.keys);
  for (const Assignments& step : sweep.axes.emplace_back(read_axis(node))) {
    for (const auto& [key, text, place, ignored] : step) {
      const auto known = std::ranges::find(sweep.keys, key);
      if (known == sweep.keys.end()) {
        sweep.keys.push_back(key);
      } else if (known - sweep.keys.begin() < earlier_keys) {
        throw InputError(place, key + " is already on another axis; keep it on one");
      }
      if (key == kChipAxis) {
        add_chip(sweep, text, place, folder);
      }
    }
  }
  if (!is_searched && sweep.points() > kMaxSweepPoints) {
    node.fail(fmt::format(
        "this makes {} points, and the limit is {}; sweep fewer values, or add a `search`",
        sweep.points(), kMaxSweepPoints));
  }
  if (sweep.designs() > kMaxSearchedDesigns) {
    node.fail(
        fmt::format("this makes {} designs, and the limit of a search is {}; give fewer values",
                    sweep.designs(), kMaxSearchedDesigns));
  }
}

bool has_serving(const Sweep& sweep) {
  const auto serves = [](const std::string& key) { return find_serving_option(key) != nullptr; };
  const auto any_serves = [&](const Assignments& list) {
    return std::ranges::any_of(list, serves, &Assignment::key);
  };
  return std::ranges::any_of(sweep.keys, serves) || any_serves(sweep.fixed) ||
         std::ranges::any_of(sweep.workloads, any_serves, &SweepWorkload::options);
}

std::string workload_source(const std::string& name, const fs::path& folder) {
  const bool is_file =
      find_bundled("traces", name) == nullptr && !lower_case(name).starts_with(kMatmulPrefix);
  return is_file && !name.empty() ? (folder / name).string() : name;
}

/// Reads a workload's name, or a map {workload, options, name} in which `name` labels the
/// workload's rows.
SweepWorkload read_workload(const YamlNode& node, const fs::path& folder) {
  if (!node.is_map()) {
    return {node.text(), workload_source(node.text(), folder)};
  }
  node.check_keys({"workload", "options", "name"});
  SweepWorkload workload = read_workload(node.at("workload"), folder);
  add_section(node, "options", Scope::Options, workload.options);
  for (const Assignment& option : workload.options) {
    workload.label += fmt::format(" {}={}", option.key, option.text);
  }
  if (const YamlNode* name = node.find("name")) {
    workload.label = name->text();
  }
  return workload;
}

bool describes_core(const std::string& key) {
  return key == "cores" || (key.starts_with("mxu.") && key != "mxu.model") ||
         key.starts_with("vmem.") || key.starts_with("cmem.");
}

YamlNode bundled_sweep(const YamlNode& name) {
  const BundledFile* file = find_bundled(kSweepFolder, name.text());
  if (file == nullptr) {
    name.fail("give a map of axes, or a bundled sweep whose axes to take; this is an " +
              unknown_name("sweep", name.text(), bundled_names(kSweepFolder)));
  }
  return parse_yaml(file->text, std::string(file->path));
}

YamlNode open_sweep(const std::string& name_or_path) {
  if (const BundledFile* file = find_bundled(kSweepFolder, name_or_path)) {
    return parse_yaml(file->text, std::string(file->path));
  }
  std::error_code absent;
  require(fs::exists(name_or_path, absent), "there is no file '{}', and it is an {}", name_or_path,
          unknown_name("sweep", name_or_path, bundled_names(kSweepFolder)));
  return read_yaml_file(name_or_path);
}

}  // namespace

Sweep load_sweep(const std::string& name_or_path) {
  const YamlNode root = open_sweep(name_or_path);
  const fs::path folder = fs::path(name_or_path).parent_path();
  check_format(root, kSweepFormat);
  root.check_keys(
      {"format", "description", "chip", "set", "workloads", "options", "axes", "limits", "search"});

  Sweep sweep;
  if (const YamlNode* description = root.find("description")) {
    sweep.description = trim(description->text());
  }
  const YamlNode* chip = root.find("chip");
  add_chip(sweep, chip != nullptr ? chip->text() : "tpu-v3",
           (chip != nullptr ? *chip : root).place(), folder);
  add_section(root, "set", Scope::ChipKeys, sweep.fixed);
  add_section(root, "options", Scope::Options, sweep.fixed);

  const std::span<const YamlNode> workloads = as_list(root.at("workloads"));
  check_size(workloads.size(), root.at("workloads"));
  for (const YamlNode& node : workloads) {
    SweepWorkload workload = read_workload(node, folder);
    if (std::ranges::count(sweep.workloads, workload.label, &SweepWorkload::label) > 0) {
      node.fail(quote(workload.label) + " is listed twice; keep one, or give each its own `name`");
    }
    sweep.workloads.push_back(std::move(workload));
  }
  const YamlNode* search = root.find("search");
  if (const YamlNode* axes = root.find("axes")) {
    const bool is_named = !axes->is_map() && !axes->is_list() && !axes->is_null();
    const YamlNode source = is_named ? bundled_sweep(*axes) : root;
    for (const YamlNode& node : source.at("axes").entries()) {
      add_axis(sweep, node, folder, search != nullptr);
    }
  }
  const auto names_compiler = [](const Assignment& fixed) {
    return fixed.key == "compiler" || fixed.key == "compiler.mode";
  };
  sweep.compiles_with_best = std::ranges::any_of(sweep.keys, describes_core) &&
                             std::ranges::none_of(sweep.fixed, names_compiler);
  sweep.serves = has_serving(sweep);

  if (search != nullptr) {
    sweep.search = SweepSearch();  // The checks of a column look at a sample of a search's designs.
    sweep.search = read_search(*search, sweep);
  }
  if (const YamlNode* limits = root.find("limits")) {
    sweep.limits = read_limits(*limits, sweep);
  }
  check_overrides(sweep);
  for (size_t i = 0; i < workloads.size(); ++i) {
    located([&] { return workloads[i].place(); }, [&] { check_workload(sweep, i); });
  }
  return sweep;
}

}  // namespace tpusim
