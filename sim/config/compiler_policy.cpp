// Which of the compiler's keys imitate XLA.
#include <fmt/core.h>

#include "sim/config/chip_config.h"
#include "sim/config/chip_keys.h"
#include "sim/config/memory_standards.h"
#include "sim/config/process.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

std::optional<std::string> xla_warning(const ChipConfig& chip, std::optional<CompilerMode> asked) {
  const CompilerPolicy& policy = chip.compiler;
  const bool imitates = policy != policy.without_xla();
  if (asked == CompilerMode::Xla && !imitates) {
    return "--compiler xla has no effect, since this chip sets no key that imitates XLA; extend a "
           "TPU preset to have them";
  }
  const MxuSpec& mxu = chip.hardware.mxu;
  const std::string arrays =
      fmt::format("{}x{}x{} {}", mxu.count, mxu.rows, mxu.cols,
                  setting_text(find_chip_key("mxu.dataflow", "").value(chip)));
  if (asked.value_or(policy.mode) == CompilerMode::Best || !imitates || policy.xla_arrays.empty() ||
      policy.xla_arrays == arrays) {
    return std::nullopt;
  }
  return fmt::format(
      "the compiler imitates XLA, whose rules were made for other MXUs ({}); to compare designs, "
      "give --compiler best",
      policy.xla_arrays);
}

std::optional<std::string> process_warning(const ChipConfig& chip) {
  if (nanometres(chip.energy.process)) {
    return std::nullopt;
  }
  return fmt::format(
      "energy.process is {}, so the energy costs are not scaled to the chip's process; give {} nm "
      "to {} nm to have them scaled",
      quote(chip.energy.process), kFinestProcess, kCoarsestProcess);
}

}  // namespace

CompilerPolicy CompilerPolicy::without_xla() const {
  return {.mode = mode,
          .xla_arrays = xla_arrays,
          .swap_operands = swap_operands,
          .pack_groups = pack_groups,
          .depthwise_on_vector = depthwise_on_vector,
          .fusion = fusion};
}

std::vector<std::string> run_warnings(const ChipConfig& chip, std::optional<CompilerMode> asked) {
  std::vector<std::string> warnings;
  for (const auto& warning : {xla_warning(chip, asked), transfer_warning(chip.hardware.hbm),
                              pin_rate_warning(chip), process_warning(chip)}) {
    if (warning) {
      warnings.push_back(*warning);
    }
  }
  return warnings;
}

}  // namespace tpusim
