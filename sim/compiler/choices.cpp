#include "sim/compiler/choices.h"

namespace tpusim {

Choices first_choices(const ChipConfig& chip, const CompileOptions& options) {
  return {.profile = options.compiler.value_or(chip.compiler.mode), .cores = chip.hardware.cores};
}

ChipConfig target_chip(ChipConfig chip, const Choices& choices) {
  if (choices.profile == CompilerMode::Best) {
    chip.compiler = chip.compiler.without_xla();
  }
  chip.compiler.space_to_batch &= choices.space_to_batch;
  chip.hardware.cores = choices.cores;
  return chip;
}

}  // namespace tpusim
