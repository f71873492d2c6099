// A checked, typed chip description.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "models/chip/chip_spec.h"
#include "sim/config/costs.h"

namespace tpusim {

enum class CompilerMode : uint8_t { Xla, Best, Eager };
inline constexpr EnumArray<CompilerMode, std::string_view, 3> kCompilerModeNames{
    {"xla", "best", "eager"}};

/// What the chip's compiler may do.
struct CompilerPolicy {
  /// Under Best, the compiler ignores the keys that imitate XLA.
  CompilerMode mode = CompilerMode::Xla;
  /// The array configuration on which the keys that imitate XLA were found to hold, such as
  /// "2x128x128 ws".
  std::string xla_arrays;
  /// A filter's taps share a fold in any layout, as in im2col. Otherwise each tap starts a fold of
  /// its own if the input has its features on the lanes.
  bool taps_share_fold = true;
  /// The tiler may compute the transposed product, which makes the other operand stationary. Under
  /// the input-stationary dataflow it never does, since that is the weight-stationary one.
  bool swap_operands = true;
  /// Small groups of a convolution, or of a batched matmul, share a fold, along the array's
  /// diagonal.
  bool pack_groups = true;
  /// A depthwise convolution may run on the vector unit, where that is faster.
  bool depthwise_on_vector = true;
  /// Tiles are chosen by greedy_tiles(), weights are not stored in tile order, and no operand is
  /// kept from one step to the next.
  bool greedy_tiles = false;
  /// A convolution is issued in commands, each for at most `mxu.rows` positions of one row of the
  /// image. A command's rows are padded to this many, as no command follows sooner. 0 for no limit.
  int64_t command_cycles = 0;
  /// A core runs one instruction stream, so a block and the vector work around it never overlap,
  /// and each block is a separate loop.
  bool serial_steps = false;
  /// The share of VMEM that one layer's tiles may take.
  int64_t vmem_percent = 100;
  /// The VMEM reserved for each layer's own tiles. No tensor stays there between layers.
  Bytes scoped_vmem;
  /// Layers use the scoped VMEM one at a time, so a layer's tiles cannot load while the previous
  /// layer runs.
  bool tiles_wait = false;
  /// Vector work is not split further once a step fits in this many bytes; 0 for no such limit.
  Bytes vector_window;
  /// A matmul is not cut further once each of its tiles fits in this; 0 for no such limit.
  Bytes matmul_window;
  /// A grouped matmul takes its rows in fixed tiles of this size; 0 for a whole group at a time.
  int64_t expert_tile_rows = 0;
  /// An all-gather or reduce-scatter of tensor parallelism overlaps the matmul that it belongs to.
  bool collective_matmul = true;
  /// Under any `--timing`, the first weights are copied whole to on-chip memory, if they fit,
  /// before any computation starts.
  bool program_prefetch = false;
  bool fusion = true;
  /// One loop updates a weight and all of its optimizer's state. Otherwise each has a loop.
  bool fused_update = true;
  /// An operator that reads a reduction's result starts a new pass over memory.
  bool reduction_ends_fusion = false;
  /// The tile that pads a tensor's two most minor dimensions.
  int64_t layout_lanes = 1;
  int64_t layout_sublanes = 1;
  /// An image whose batch does not fill the sublanes may put its width there instead.
  bool space_to_batch = true;
  /// On cores in lockstep, a core's part of a matmul is padded to whole tiles of a library's
  /// kernels: squares of `matmul_tile`, or for a convolution `tile_pixels` x `tile_filters`.
  int64_t matmul_tile = 1;
  int64_t tile_pixels = 1;
  int64_t tile_filters = 1;
  /// Cores in lockstep may divide a matmul's k among them, and add up their sums in shared memory.
  bool split_k = true;
  /// If not 0, a depthwise convolution always runs on the vector unit, with this many operations
  /// for each tap.
  int64_t depthwise_ops = 0;
  /// Except under mixed precision, an eager program keeps images with their features major. A
  /// convolution on the arrays then transposes them before and after.
  bool channels_first = false;
  /// Each operator is a kernel that the host issues. The profile `eager` sets this, and no key
  /// does.
  bool is_eager = false;

  /// A copy of this policy with every key that imitates XLA at its default.
  [[nodiscard]] CompilerPolicy without_xla() const;
  bool operator==(const CompilerPolicy&) const = default;
};

// clang-format off
enum class MemoryStandard : uint8_t {
  Custom, Ddr3, Ddr4, Lpddr4, Lpddr5, Gddr6, Hbm2, Hbm2e, Hbm3, Hbm3e, Hbm4,
};
// clang-format on

/// A chip key with its value as text, and where the user wrote it.
struct GivenKey {
  std::string key;
  std::string value;
  std::string place;
};

/// What it costs to rent one device.
struct Price {
  /// For an hour; 0 if it is not known.
  double per_hour = 0;
  /// The currency and the date, such as "USD, 2025".
  std::string basis;
};

struct ChipConfig {
  std::string name;
  std::string description;
  /// The process node, such as "16 nm". If empty, `energy.process` applies.
  std::string process;
  /// If none is given, it follows the clock.
  std::optional<Microvolts> voltage;
  /// The slice's topology, such as "4x4x8"; empty if the chip does not describe a specific slice.
  std::string slice;
  MemoryStandard memory_standard = MemoryStandard::Custom;
  /// The number of stacks or channels was set for this chip and is not a default, so a new
  /// `hbm.standard` keeps that number.
  bool has_own_pins = false;
  ChipSpec hardware;
  CompilerPolicy compiler;
  Price price;
  Dvfs dvfs;
  AreaCosts area;
  StaticCosts static_power;
  EnergyCosts energy;
  /// The preset or slice that the chip is or extends, if any.
  std::string preset;
  /// The keys that the user changed in an already complete chip: by `--set`, by a sweep, or by a
  /// file that extends another chip.
  std::vector<GivenKey> changes;
  /// The warnings from reading the chip's file.
  std::vector<std::string> warnings;
};

using SettingValue = std::variant<bool, int64_t, double, std::string>;

/// A key with its value as a chip file or an option would give it; quantities carry their unit.
struct Setting {
  std::string key;
  SettingValue value;

  bool operator==(const Setting&) const = default;
};

/// Loads a preset by name or a chip file by path, applies `KEY=VALUE` overrides in order, and
/// checks the resulting chip. Throws InputError.
ChipConfig load_chip(const std::string& name_or_path,
                     const std::vector<std::string>& overrides = {});

/// Applies the overrides to a chip that came from `source`, and checks the resulting chip.
void override_chip(ChipConfig& chip, const std::vector<std::string>& overrides,
                   const std::string& source);

/// Sets the keys of one file, command or sweep point, and then updates the dependent keys that were
/// not given. Throws InputError. The rules between keys are left to check_chip.
void set_chip_keys(ChipConfig& chip, std::span<const GivenKey> keys);

/// Calls set_chip_keys() with a single key.
void set_chip_key(ChipConfig& chip, std::string_view key, std::string_view value,
                  const std::string& place);

/// Sets the keys, and notes them in `chip.changes`.
void change_chip(ChipConfig& chip, std::span<const GivenKey> keys);

/// Checks the range of every key and the rules between keys. Throws InputError at `place`.
void check_chip(const ChipConfig& chip, const std::string& place);

/// Warnings about how a run on the chip is compiled and timed. `asked` is the value of
/// `--compiler`.
std::vector<std::string> run_warnings(const ChipConfig& chip, std::optional<CompilerMode> asked);

/// Every key of the chip, by its dotted name. Loading these settings reproduces the chip exactly.
std::vector<Setting> chip_settings(const ChipConfig& chip);

/// The value as `--set` takes it.
std::string setting_text(const SettingValue& value);

/// Reads a preset, a chip file or the chip of a result.json, on top of the chips that it extends.
/// The rules between keys are left to check_chip, since overrides may follow.
ChipConfig read_chip(const std::string& name_or_path);

/// Whether the path's extension is that of a SCALE-Sim configuration file.
bool is_scalesim_config(std::string_view path);

/// Reads a SCALE-Sim configuration as the preset `textbook` with the file's array and memories.
/// Throws InputError.
ChipConfig read_scalesim_config(const std::string& path);

}  // namespace tpusim
