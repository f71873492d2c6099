// Finds the errors that would make a program's simulation meaningless or keep it from ending.
#pragma once

#include "models/chip/chip_spec.h"
#include "sim/program/program.h"

namespace tpusim::ir {

/// The check for read and write hazards covers only this many executed instructions from the start
/// of a kernel.
inline constexpr int64_t kInstructionsVerified = 200'000;

/// Checks one kernel: its expressions, its commands against the chip, its buffers, and that each
/// command waits for the commands whose data it reads or overwrites. Throws Fault.
void verify_kernel(const Kernel& kernel, const ChipSpec& chip);

/// Checks every kernel, and then the launches: their on-chip addresses, the tensors that they read
/// and the collectives that they await. Throws Fault.
void verify(const Program& program, const ChipSpec& chip);

}  // namespace tpusim::ir
