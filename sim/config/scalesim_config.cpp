// Reads SCALE-Sim's configuration files as chips.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "sim/config/chip_config.h"
#include "sim/config/ini.h"
#include "sim/config/quantity.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

struct Key {
  std::string_view name;
  /// What the warning calls the feature, if it is not modelled.
  std::string_view unmodelled;
  /// The key's name in SCALE-Sim version 1.
  std::string_view old_name;
};

constexpr auto kScaleSimKeys = std::to_array<Key>({
    {"run_name"},
    {"ArrayHeight"},
    {"ArrayWidth"},
    {"Dataflow"},
    {"IfmapSramSzkB", "", "IfmapSramSz"},
    {"FilterSramSzkB", "", "FilterSramSz"},
    {"OfmapSramSzkB", "", "OfmapSramSz"},
    {"InterfaceBandwidth"},
    {"Bandwidth"},
    {"IfmapOffset", "address offsets"},
    {"FilterOffset", "address offsets"},
    {"OfmapOffset", "address offsets"},
    {"ReadRequestBuffer", "request buffers"},
    {"WriteRequestBuffer", "request buffers"},
    {"MemoryBanks", "memory banks"},
    {"OnChipMemoryBanks", "memory banks"},
    {"OnChipMemoryBankPorts", "memory banks"},
    {"IfmapCustomLayout", "SRAM layout"},
    {"IfmapSRAMBankBandwidth"},
    {"IfmapSRAMBankNum", "SRAM layout"},
    {"IfmapSRAMBankPort", "SRAM layout"},
    {"FilterCustomLayout", "SRAM layout"},
    {"FilterSRAMBankBandwidth"},
    {"FilterSRAMBankNum", "SRAM layout"},
    {"FilterSRAMBankPort", "SRAM layout"},
    {"SparsitySupport"},
    {"SparseRep", "other sparse formats than N:M by layer"},
    {"OptimizedMapping", "other sparse formats than N:M by layer"},
    {"BlockSize", "other sparse formats than N:M by layer"},
    {"RandomNumberGeneratorSeed", "other sparse formats than N:M by layer"},
    {"UseRamulatorTrace", "Ramulator traces"},
    {"TimeLinearModel", "TimeLinearModel"},
    {"TopologyCsvLoc", "the topology's path (give it as the workload)"},
});

constexpr PerPayload<std::string_view> kSrams{{"FilterSramSzkB", "IfmapSramSzkB", "OfmapSramSzkB"}};
constexpr auto kInterfaces = std::to_array<std::string_view>({"CALC", "USER"});

/// SCALE-Sim's interface is a plain pipe for each operand. Behind them is a DRAM that never limits
/// them: one bus with the shortest bursts, whose commands and refreshes take no time.
constexpr auto kPipe = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"hbm.model", "transfer"},
    {"hbm.stacks", "1"},
    {"hbm.channels", "1"},
    {"hbm.pseudo_channels", "1"},
    {"hbm.bus_width", "1 B"},
    {"hbm.burst_length", "2"},
});
constexpr DramTimings kNoDelays{.cl{},
                                .cwl{},
                                .rcd_read{},
                                .rcd_write{},
                                .rp{},
                                .ras{},
                                .ccd_s = 1,
                                .ccd_l = 1,
                                .rrd_s{},
                                .rrd_l{},
                                .faw{},
                                .wr{},
                                .wtr_s{},
                                .wtr_l{},
                                .rtp{},
                                .rfc{},
                                .refi = Picoseconds(kGiga)};

class ConfigReader {
 public:
  explicit ConfigReader(const std::string& path) : path_(path) {
    std::vector<std::string_view> names(kScaleSimKeys.size());
    std::ranges::transform(kScaleSimKeys, names.begin(), &Key::name);
    for (const IniLine& line : read_ini_file(path)) {
      const auto* key = std::ranges::find_if(kScaleSimKeys, [&](const Key& row) {
        return equal_ignoring_case(line.key, row.name) ||
               equal_ignoring_case(line.key, row.old_name);
      });
      const std::optional<std::string_view> near = nearest_name(line.key, names);
      // An unknown line above the first section is a title, unless it resembles a key.
      if (line.key.empty() || (key == kScaleSimKeys.end() && line.section.empty() && !near)) {
        continue;
      }
      if (key != kScaleSimKeys.end()) {
        add(*key, line);
      } else {
        unknown_.push_back(quote(line.key) +
                           (near ? fmt::format(" (did you mean {}?)", *near) : ""));
        misspelt_.emplace(near.value_or(""), line);
      }
    }
  }

  ChipConfig read() {
    chip_.description = "A SCALE-Sim configuration, based on " + chip_.name;
    chip_.name = lines_.contains("run_name") && !at("run_name").value.empty()
                     ? at("run_name").value
                     : std::filesystem::path(path_).stem().string();
    set("mxu.rows", "ArrayHeight");
    set("mxu.cols", "ArrayWidth");
    set("mxu.dataflow", "Dataflow");
    VmemSpec& vmem = chip_.hardware.vmem;
    for (const Payload buffer : {Payload::Activations, Payload::Weights, Payload::WriteBack}) {
      const std::string_view sram = kSrams[buffer];
      vmem.buffers[buffer] = Bytes(parse_integer(at(sram).value, place(sram), 1, kGiga) * kKibi);
    }
    vmem.capacity = vmem.room().total();
    if (has("SparsitySupport")) {
      set("mxu.skips_zeros", "SparsitySupport");
    }
    if (chip_.hardware.mxu.skips_zeros) {
      require_off("OptimizedMapping", "a random sparsity for each row of the weights");
    }
    read_interface();
    std::vector<std::string> parts;
    if (!unmodelled_.empty()) {
      parts.push_back(fmt::format("read but not modelled: {}", fmt::join(unmodelled_, ", ")));
    }
    if (!unknown_.empty()) {
      parts.push_back(fmt::format("not known, and left out: {}", fmt::join(unknown_, ", ")));
    }
    if (!parts.empty()) {
      chip_.warnings.push_back(fmt::format("{}: {}", path_, fmt::join(parts, "; ")));
    }
    return chip_;
  }

 private:
  void add(const Key& key, const IniLine& line) {
    const auto [first, is_new] = lines_.emplace(key.name, line);
    if (!is_new) {
      throw InputError(line.place, fmt::format("{} is already set at {}; keep one", key.name,
                                               first->second.place));
    }
    if (!key.unmodelled.empty()) {
      unmodelled_.insert(key.unmodelled);
    }
  }

  /// Whether the file gives the key. A misspelt key counts as given, so that at() refuses it and
  /// the default is not silently used.
  [[nodiscard]] bool has(std::string_view key) const {
    return lines_.contains(key) || misspelt_.contains(key);
  }

  /// Refuses a switch that asks for a feature without which the cycles would be wrong.
  void require_off(std::string_view key, std::string_view feature) const {
    constexpr auto kOn = std::to_array<std::string_view>({"true", "yes", "on", "1"});
    if (lines_.contains(key) && find_name(at(key).value, kOn)) {
      throw InputError(place(key),
                       fmt::format("{} is not modelled; set the key to False to simulate "
                                   "the chip without it",
                                   feature));
    }
  }

  [[nodiscard]] const IniLine& at(std::string_view key) const {
    if (const auto typo = misspelt_.find(key); typo != misspelt_.end() && !lines_.contains(key)) {
      throw InputError(typo->second.place, fmt::format("unknown key {}; did you mean '{}'?",
                                                       quote(typo->second.key), key));
    }
    if (!lines_.contains(key)) {
      throw InputError(
          path_, fmt::format("the key '{}' is missing; add it to [architecture_presets]", key));
    }
    return lines_.at(key);
  }

  [[nodiscard]] std::string place(std::string_view key) const {
    return fmt::format("{}: {}", at(key).place, key);
  }

  void set(std::string_view chip_key, std::string_view key) {
    set_chip_key(chip_, chip_key, at(key).value, place(key));
  }

  void read_interface() {
    constexpr std::string_view kKey = "InterfaceBandwidth";
    if (!has(kKey) ||
        kInterfaces[parse_choice(at(kKey).value, kInterfaces, "value", place(kKey))] == "CALC") {
      if (lines_.contains("Bandwidth")) {
        unmodelled_.insert("Bandwidth (it needs InterfaceBandwidth: USER)");
      }
      return;
    }
    // These switches affect only SCALE-Sim's stalls. Under CALC there are no stalls, so the
    // switches are refused only under USER.
    require_off("IfmapCustomLayout", "a custom SRAM layout");
    require_off("FilterCustomLayout", "a custom SRAM layout");
    require_off("UseRamulatorTrace", "a DRAM latency from a Ramulator trace");
    // `Bandwidth` may list a value for each memory bank, and SCALE-Sim uses only the first.
    const std::vector<std::string_view> banks = split(at("Bandwidth").value, ',');
    const int64_t words = parse_integer(banks[0], place("Bandwidth"), 1, 100 * kMega);
    if (banks.size() > 1) {
      unmodelled_.insert("each Bandwidth after the first");
    }
    const auto port = [&](std::string_view key) {
      return PortBandwidth{has(key) ? parse_integer(at(key).value, place(key), 1, 100 * kMega)
                                    : words};
    };
    for (const auto& [key, value] : kPipe) {
      set_chip_key(chip_, key, value, path_);
    }
    ChipSpec& spec = chip_.hardware;
    spec.hbm.timing = kNoDelays;
    spec.dma.ports = {{port("FilterSRAMBankBandwidth"), port("IfmapSRAMBankBandwidth"), {words}}};
    spec.hbm.bandwidth = {};
    for (const PortBandwidth each : spec.dma.ports.values) {
      spec.hbm.bandwidth += BytesPerSecond(each.bytes * spec.clock.count());
    }
  }

  std::string path_;
  ChipConfig chip_ = read_chip("textbook");
  std::map<std::string_view, IniLine> lines_;
  std::set<std::string_view> unmodelled_;
  std::vector<std::string> unknown_;
  /// Lines with misspelt keys, indexed by the nearest valid key.
  std::map<std::string_view, IniLine> misspelt_;
};

}  // namespace

bool is_scalesim_config(std::string_view path) {
  const std::string lower = lower_case(path);
  return lower.ends_with(".cfg") || lower.ends_with(".ini");
}

ChipConfig read_scalesim_config(const std::string& path) { return ConfigReader(path).read(); }

}  // namespace tpusim
