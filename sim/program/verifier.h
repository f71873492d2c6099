// Finds what would make a program's run meaningless, or endless.
#pragma once

#include "models/chip/chip_spec.h"
#include "sim/program/program.h"

namespace tpusim::ir {

/// The order of a kernel's reads and writes is checked over so many of its first instructions.
inline constexpr int64_t kInstructionsVerified = 200'000;

/// Checks one kernel: its arithmetic, its commands against the chip, its buffers, and that each
/// command waits for those whose data it reads or overwrites. Throws Fault.
void verify_kernel(const Kernel& kernel, const ChipSpec& chip);

/// Checks every kernel, and then the launches: their on-chip addresses, the tensors that they read
/// and the collectives that they await. Throws Fault.
void verify(const Program& program, const ChipSpec& chip);

}  // namespace tpusim::ir
