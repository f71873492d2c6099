#include "sim/config/chip_config.h"

#include <fmt/format.h>

#include <algorithm>
#include "models/array/fold_plan.h"
#include "models/array/grid_registers.h"
#include "models/base/integer.h"
#include "sim/config/chip_keys.h"
#include "sim/config/memory_standards.h"
#include "sim/config/process.h"
#include "sim/config/slices.h"
#include "sim/config/supply.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The clocked model holds and steps the registers of every PE.
constexpr int64_t kMaxClockedPes = int64_t{1} << 24;
/// The wired model has a module for each PE, and SystemC takes time quadratic in the number of
/// modules to destroy them.
constexpr int64_t kMaxWiredPes = int64_t{1} << 16;

constexpr int64_t kMaxGridBytes = int64_t{1} << 30;

/// The host memory that the PE grids take: four registers per PE and one for each stage, in rows of
/// whole vectors, plus each array's edges and objects.
int64_t grid_bytes(const MxuSpec& mxu) {
  const int64_t bytes_per_pe = (4 + mxu.row_delay()) * int64_t{sizeof(float)};
  constexpr int64_t kBytesPerArray = 1024;
  return kBytesPerArray + bytes_per_pe * mxu.rows * round_up(mxu.cols, GridRegisters::kMaxLanes);
}

GivenKey parse_override(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError("--set", "expected KEY=VALUE, such as mxu.rows=64, not " + quote(assignment));
  }
  return {std::string(trim(assignment.substr(0, equals))),
          std::string(trim(assignment.substr(equals + 1))), "--set"};
}

}  // namespace

ChipConfig load_chip(const std::string& name_or_path, const std::vector<std::string>& overrides) {
  ChipConfig chip = is_scalesim_config(name_or_path) ? read_scalesim_config(name_or_path)
                                                     : read_chip(name_or_path);
  override_chip(chip, overrides, name_or_path);
  return chip;
}

void override_chip(ChipConfig& chip, const std::vector<std::string>& overrides,
                   const std::string& source) {
  std::vector<GivenKey> keys(overrides.size());
  std::ranges::transform(overrides, keys.begin(), parse_override);
  change_chip(chip, keys);
  check_chip(chip, overrides.empty() ? source : source + " with --set");
}

void check_chip(const ChipConfig& chip, const std::string& place) {
  // Only the parser checks ranges, and a chip built in code has bypassed it, so every key is
  // printed and parsed again.
  ChipConfig scratch;
  for (const ChipKey& key : chip_keys()) {
    key.set(scratch, setting_text(key.value(chip)), place);
  }
  check_refresh_mode(chip, place);
  check_hbm(chip.hardware.hbm, place);
  require(chip.process.empty() || nanometres(chip.process),
          "{}: process is {}; give {} nm to {} nm, such as 16 nm", place, quote(chip.process),
          kFinestProcess, kCoarsestProcess);
  check_clock(chip, place);
  slice_sides(chip, place);
  const VmemSpec& vmem = chip.hardware.vmem;
  require(vmem.has_buffers() || vmem.buffers == PerPayload<Bytes>(),
          "{}: only some of vmem.buffers have a size; give activations, weights and sums one each, "
          "or set all three to 0 B",
          place);
  const MxuSpec& mxu = chip.hardware.mxu;
  require(!chip.hardware.lockstep || chip.hardware.noc.topology == NocTopology::Crossbar,
          "{}: cores in lockstep need noc.topology crossbar, since only one of them is simulated; "
          "set that, or lockstep to false",
          place);
  require(!mxu.tf32 || mxu.vector_fallback,
          "{}: mxu.tf32 leaves true fp32 to the vector unit; set mxu.vector_fallback to true",
          place);
  if (!mxu.exist() && !mxu.vector_fallback) {
    throw InputError(place,
                     "every mxu.rate is 0, so the MXUs multiply nothing; set one, such as "
                     "mxu.rate.bfloat16, to 1");
  }
  const bool sums_floats = is_floating(mxu.accumulator);
  const bool has_products = sums_floats ? !mxu.multiplies_only_integers()
                                        : mxu.rate[DataType::Int8] + mxu.rate[DataType::Int4] > 0;
  require(has_products || mxu.accumulator == SumType::Float32,
          "{}: mxu.accumulator is {}, and the MXUs multiply no {}; set mxu.rate.{} to 1, or choose "
          "another type",
          place, setting_text(find_chip_key("mxu.accumulator", place).value(chip)),
          sums_floats ? "floats" : "integers", sums_floats ? "bfloat16" : "int8");
  const int64_t pes =
      chip.hardware.simulated_cores() * most_arrays(mxu) * mxu.planes * mxu.rows * mxu.cols;
  const bool wired = mxu.model == MxuModel::Wired;
  const int64_t most_pes = wired ? kMaxWiredPes : kMaxClockedPes;
  if (mxu.model != MxuModel::Timed && pes > most_pes) {
    throw InputError(place,
                     fmt::format("cores x mxu.count x mxu.rows x mxu.cols, times any "
                                 "mxu.rate or mxu.rows_per_cycle above 1, is {}, and mxu.model "
                                 "{} takes at most {}; timed gives the same cycles",
                                 pes, wired ? "wired" : "clocked", most_pes));
  }
  const int64_t arrays = chip.hardware.simulated_cores() * most_arrays(mxu) * mxu.planes;
  require(mxu.model == MxuModel::Timed || arrays * grid_bytes(mxu) <= kMaxGridBytes,
          "{}: {} MXUs of {}x{} would take {:.1f} GiB of the host's memory, and mxu.model clocked "
          "takes at most 1 GiB; timed gives the same cycles",
          place, arrays, mxu.rows, mxu.cols,
          real(arrays) * real(grid_bytes(mxu)) / real(kMaxGridBytes));
}

std::vector<Setting> chip_settings(const ChipConfig& chip) {
  std::vector<Setting> settings;
  for (const ChipKey& key : chip_keys()) {
    settings.push_back({std::string(key.name), key.value(chip)});
  }
  return settings;
}

std::string setting_text(const SettingValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

}  // namespace tpusim
