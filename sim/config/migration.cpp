// The chip keys and presets that files of earlier releases name, and that no longer exist.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/config/chip_fields.h"

namespace tpusim {
namespace {

/// A rule that was turned off is still off, and needs no warning.
void warn_of_removal(ChipConfig& chip, std::string_view text, const Domain& /*domain*/,
                     const std::string& place) {
  if (trim(text) != "0" && !equal_ignoring_case(trim(text), "false")) {
    chip.warnings.push_back(fmt::format(
        "{} has no effect, since the compiler no longer has that rule; remove it", place));
  }
}

constexpr ChipField kRetired{.set = warn_of_removal, .get = [](const ChipConfig&, const Domain&) {
                               return SettingValue("");
                             }};

constexpr std::array kRetiredKeys{ChipKey{"compiler.narrow_input", kRetired},
                                  ChipKey{"compiler.epilogue_overlaps", kRetired},
                                  ChipKey{"compiler.layer_norm_relayout", kRetired}};

}  // namespace

std::optional<std::string> retired_preset(std::string_view name) {
  if (name != "example-fp16-1x" && name != "example-fp16-8x") {
    return std::nullopt;
  }
  return fmt::format(
      "{{extends: tpu-v3, name: {}, description: An invented chip, compiler.mode: best, "
      "mxu.rate: {{bfloat16: 0, float16: {}, float32: 1/8}}, "
      "vector: {{float16_unpack_ops: 1, float16_pack_ops: 1}}, price.per_hour: 0}}",
      name, name.ends_with("8x") ? "1" : "1/8");
}

const ChipKey* find_retired_key(std::string_view name) {
  const auto* key = std::ranges::find_if(
      kRetiredKeys, [&](const ChipKey& each) { return equal_ignoring_case(each.name, name); });
  return key == kRetiredKeys.end() ? nullptr : key;
}

}  // namespace tpusim
