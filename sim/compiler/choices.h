// The decisions that bind a whole program, and that no forecast makes reliably. The passes take
// them as given, and the search in sim/driver varies them.
#pragma once

#include <set>
#include <vector>

#include "sim/compiler/passes/options.h"
#include "sim/config/chip_config.h"

namespace tpusim {

/// What `--compiler` selects: which of the table's passes run, and with which settings.
struct Profile {
  /// The settings, from the chip's `compiler.*` keys.
  CompilerPolicy (*settings)(const CompilerPolicy& keys);
  std::vector<std::string_view> omitted_passes;
  /// The search tries the program with and without each of these passes.
  std::vector<std::string_view> optional_passes;
  /// A second profile that the search also tries, so that the selected profile is never slower than
  /// its fallback.
  std::optional<CompilerMode> fallback;
};

const Profile& profile_of(CompilerMode mode);

struct Choices {
  CompilerMode profile = CompilerMode::Xla;
  /// One of the profile's optional passes, or empty.
  std::string_view omitted_pass;
  /// An image with a small batch may put its width on the sublanes, if the profile allows that.
  bool space_to_batch = true;
  /// Layouts have the least padding, even where that puts a slow dimension on the lanes.
  bool least_padding = true;
  /// Tensors are stored in the tiles that the chip's keys give, even if the profile drops them.
  bool keeps_layout_tiles = false;
  /// Without CMEM, cores pass tensors through each other's VMEM.
  bool uses_cmem = true;
  /// Arrays that round fp32 operands to TF32 may take them.
  bool uses_tf32 = true;
  /// The most cores that any layer uses.
  int64_t cores = 1;
  /// The indices of the layers during which no tensor may stay in VMEM, because their pinned
  /// mappings need all of it.
  std::set<size_t> layers_needing_all_vmem;
};

/// The profile that the user asked for, with no restriction. Memory is planned for these choices.
Choices first_choices(const ChipConfig& chip, const CompileOptions& options);

/// The chip as the passes see it: with the profile's settings, and without the hardware that the
/// choices leave idle.
ChipConfig target_chip(ChipConfig chip, const Choices& choices);

/// Whether target_chip() gives the same for both.
bool see_same_chip(const Choices& a, const Choices& b);

}  // namespace tpusim
