#include "sim/compiler/choices.h"

#include <algorithm>

namespace tpusim {

const Profile& profile_of(CompilerMode mode) {
  static const EnumArray<CompilerMode, Profile, 3> kProfiles{{
      /* xla */ Profile{.settings = [](const CompilerPolicy& keys) { return keys; }},
      /* best */
      Profile{.settings = [](const CompilerPolicy& keys) { return keys.without_xla(); },
              .optional_passes = {"redo"},
              .fallback = CompilerMode::Xla},
      /* eager */
      Profile{.settings =
                  [](const CompilerPolicy& keys) {
                    CompilerPolicy eager = keys;
                    eager.is_eager = eager.tiles_wait = true;
                    eager.fused_update = false;
                    return eager;
                  },
              .omitted_passes = {"redo", "hoist"}},
  }};
  return kProfiles[mode];
}

Choices first_choices(const ChipConfig& chip, const CompileOptions& options) {
  return {.profile = options.compiler.value_or(chip.compiler.mode),
          .uses_tf32 = options.matmul_precision != MatmulPrecision::Highest,
          .cores = chip.hardware.cores};
}

bool see_same_chip(const Choices& a, const Choices& b) {
  const auto of_chip = [](const Choices& choices) {
    return std::tuple(choices.profile, choices.space_to_batch, choices.keeps_layout_tiles,
                      choices.uses_cmem, choices.uses_tf32, choices.cores);
  };
  return of_chip(a) == of_chip(b);
}

ChipConfig target_chip(ChipConfig chip, const Choices& choices) {
  const CompilerPolicy keys = chip.compiler;
  chip.compiler = profile_of(choices.profile).settings(keys);
  if (choices.keeps_layout_tiles) {
    chip.compiler.layout_lanes = keys.layout_lanes;
    chip.compiler.layout_sublanes = keys.layout_sublanes;
  }
  if (MxuSpec& mxu = chip.hardware.mxu; mxu.tf32 && !choices.uses_tf32) {
    mxu.rate[DataType::Float32] = 0;
  }
  if (!choices.uses_cmem) {
    chip.hardware.cmem.capacity = Bytes(0);
  }
  chip.compiler.space_to_batch &= choices.space_to_batch;
  chip.hardware.idle_cores = chip.hardware.cores_on_network() - choices.cores;
  chip.hardware.cores = choices.cores;
  return chip;
}

}  // namespace tpusim
