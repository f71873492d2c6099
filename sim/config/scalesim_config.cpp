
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

constexpr auto kSections = std::to_array<std::string_view>(
    {"general", "architecture_presets", "layout", "sparsity", "run_presets", "network_presets"});

struct Key {
  std::string_view name;
  /// What the warning calls the feature, if it is not modelled.
  std::string_view unmodelled;
};

constexpr auto kKeys = std::to_array<Key>({
    {"run_name"},
    {"ArrayHeight"},
    {"ArrayWidth"},
    {"Dataflow"},
    {"IfmapSramSzkB"},
    {"FilterSramSzkB"},
    {"OfmapSramSzkB"},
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
    {"IfmapSRAMBankBandwidth", "SRAM layout"},
    {"IfmapSRAMBankNum", "SRAM layout"},
    {"IfmapSRAMBankPort", "SRAM layout"},
    {"FilterCustomLayout", "SRAM layout"},
    {"FilterSRAMBankBandwidth", "SRAM layout"},
    {"FilterSRAMBankNum", "SRAM layout"},
    {"FilterSRAMBankPort", "SRAM layout"},
    {"SparsitySupport", "sparsity"},
    {"SparseRep", "sparsity"},
    {"OptimizedMapping", "sparsity"},
    {"BlockSize", "sparsity"},
    {"RandomNumberGeneratorSeed", "sparsity"},
    {"UseRamulatorTrace", "Ramulator traces"},
    {"TopologyCsvLoc", "the topology's path (give it as the workload)"},
});

constexpr auto kSrams =
    std::to_array<std::string_view>({"IfmapSramSzkB", "FilterSramSzkB", "OfmapSramSzkB"});
constexpr auto kInterfaces = std::to_array<std::string_view>({"CALC", "USER"});

/// SCALE-Sim's interface is a plain pipe. The nearest DRAM is one bus with the shortest bursts,
/// whose commands and refreshes take no time, behind VMEM ports that never limit it.
constexpr auto kPipe = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"hbm.model", "transfer"},
    {"hbm.stacks", "1"},
    {"hbm.channels", "1"},
    {"hbm.pseudo_channels", "1"},
    {"hbm.bus_width", "1 B"},
    {"hbm.burst_length", "2"},
    {"vmem.bandwidth", "512 MiB/cycle"},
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
    std::vector<std::string_view> names(kKeys.size());
    std::ranges::transform(kKeys, names.begin(), &Key::name);
    for (const IniLine& line : read_ini_file(path)) {
      if (line.key.empty()) {
        parse_choice(line.section, kSections, "section", line.place);
      } else if (!line.section.empty() || nearest_name(line.key, names)) {
        // Anything else above the first section is a title.
        add(kKeys[parse_choice(line.key, names, "key", line.place)], line);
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
    int64_t kibibytes = 0;
    for (const std::string_view sram : kSrams) {
      kibibytes += parse_integer(at(sram).value, place(sram), 1, kGiga);
    }
    chip_.hardware.vmem.capacity = Bytes(kibibytes * kKibi);
    read_interface();
    if (!unmodelled_.empty()) {
      chip_.warnings.push_back(
          fmt::format("{}: read but not modelled: {}", path_, fmt::join(unmodelled_, ", ")));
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

  [[nodiscard]] const IniLine& at(std::string_view key) const {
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
    if (!lines_.contains(kKey) ||
        kInterfaces[parse_choice(at(kKey).value, kInterfaces, "value", place(kKey))] == "CALC") {
      if (lines_.contains("Bandwidth")) {
        unmodelled_.insert("Bandwidth (it needs InterfaceBandwidth: USER)");
      }
      return;
    }
    const int64_t words = parse_integer(at("Bandwidth").value, place("Bandwidth"), 1, 100 * kMega);
    for (const auto& [key, value] : kPipe) {
      set_chip_key(chip_, key, value, path_);
    }
    ChipSpec& spec = chip_.hardware;
    spec.hbm.timing = kNoDelays;
    spec.hbm.bandwidth = BytesPerSecond(words * std::ssize(kSrams) * spec.clock.count());
  }

  std::string path_;
  ChipConfig chip_ = read_chip("textbook");
  std::map<std::string_view, IniLine> lines_;
  std::set<std::string_view> unmodelled_;
};

}  // namespace

bool is_scalesim_config(std::string_view path) {
  const std::string lower = lower_case(path);
  return lower.ends_with(".cfg") || lower.ends_with(".ini");
}

ChipConfig read_scalesim_config(const std::string& path) { return ConfigReader(path).read(); }

}  // namespace tpusim
