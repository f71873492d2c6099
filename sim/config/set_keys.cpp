// Sets chip keys, and derives the dependent keys that are not given from the keys that are.
#include <algorithm>
#include <initializer_list>
#include <set>

#include "models/base/integer.h"
#include "sim/config/chip_keys.h"
#include "sim/config/memory_standards.h"

namespace tpusim {
namespace {

/// The names of the keys that one file, command or sweep point gives.
class GivenNames {
 public:
  void add(std::string_view name) { names_.insert(name); }
  [[nodiscard]] bool has_any(std::initializer_list<std::string_view> names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return names_.contains(name); });
  }
  [[nodiscard]] bool has(std::string_view name) const { return names_.contains(name); }

 private:
  std::set<std::string_view> names_;
};

/// Scales `value` by `now` / `before`. A result that is too large for any key is clamped to
/// kMaxInteger, which check_chip then refuses as out of range.
int64_t scaled(int64_t value, int64_t now, int64_t before) {
  return static_cast<int64_t>(std::min<Int128>(Int128{value} * now / before, kMaxInteger));
}

/// Updates the memory keys that were not given, so that each pin keeps its data rate and each stack
/// keeps its capacity.
void follow_memory(ChipConfig& chip, const HbmSpec& before, const GivenNames& given) {
  HbmSpec& hbm = chip.hardware.hbm;
  const bool gives_pins =
      given.has_any({"hbm.stacks", "hbm.channels", "hbm.pseudo_channels", "hbm.bus_width"});
  chip.has_own_pins |= gives_pins;
  if (!given.has("hbm.capacity") && hbm.capacity != kUnlimitedBytes) {
    hbm.capacity = Bytes(scaled(before.capacity.count(), hbm.stacks, before.stacks));
  }
  if (!given.has("hbm.bandwidth")) {
    hbm.bandwidth = BytesPerSecond(scaled(before.bandwidth.count(), hbm.pins(), before.pins()));
  } else if (!gives_pins) {
    add_pins_for_bandwidth(chip);
  }
  if (!given.has("hbm.model") && !transfer_warning(before) && transfer_warning(hbm)) {
    hbm.model = HbmModel::Command;
  }
}

/// Turns `compiler.swap_operands` off where it would undo the chosen dataflow: swapping the
/// operands turns a weight-stationary array into an input-stationary one, and the reverse.
void follow_dataflow(ChipConfig& chip, const GivenNames& given) {
  const Dataflow dataflow = chip.hardware.mxu.dataflow;
  if (dataflow == Dataflow::InputStationary ||
      (dataflow == Dataflow::WeightStationary && given.has("mxu.dataflow") &&
       !given.has("compiler.swap_operands"))) {
    chip.compiler.swap_operands = false;
  }
}

}  // namespace

void set_chip_keys(ChipConfig& chip, std::span<const GivenKey> keys) {
  GivenNames given;
  const auto set_keys = [&](bool standard) {
    for (const auto& [name, value, place] : keys) {
      const ChipKey& key = find_chip_key(name, place);
      if ((key.name == "hbm.standard") == standard) {
        given.add(key.name);
        key.set(chip, value, place);
      }
    }
  };
  // A standard sets many keys, so it goes first, and the keys given beside it override it.
  const MemoryStandard earlier = chip.memory_standard;
  set_keys(/*standard=*/true);
  if (given.has("hbm.standard")) {
    apply_memory_standard(chip, earlier);
  }
  const HbmSpec before = chip.hardware.hbm;
  set_keys(/*standard=*/false);
  follow_memory(chip, before, given);
  follow_dataflow(chip, given);
}

void set_chip_key(ChipConfig& chip, std::string_view key, std::string_view value,
                  const std::string& place) {
  const GivenKey given{std::string(key), std::string(value), place};
  set_chip_keys(chip, {&given, 1});
}

void change_chip(ChipConfig& chip, std::span<const GivenKey> keys) {
  set_chip_keys(chip, keys);
  for (const auto& [name, value, place] : keys) {
    chip.changes.push_back({std::string(find_chip_key(name, place).name), value, place});
  }
}

}  // namespace tpusim
