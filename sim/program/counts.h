// What a program moves and multiplies, found by walking its code. Alike iterations are walked once.
#pragma once

#include <optional>
#include <vector>

#include "models/chip/accesses.h"
#include "models/chip/chip_spec.h"
#include "sim/program/program.h"

namespace tpusim::ir {

/// Of one call of a kernel.
struct KernelCounts {
  /// Without prefetches and collectives, which count for the layers that they serve.
  Accesses accesses;
  /// By parameter; empty if the kernel has no prefetch.
  std::vector<Accesses> prefetches;
  /// How often each of the kernel's collectives is started, and awaited.
  std::vector<int64_t> starts;
  std::vector<int64_t> awaits;
  int64_t commands = 0;
  /// As Cursor::steps() counts them, but at least 1.
  int64_t steps = 1;
  /// Of the blocks, padding included. They may pass 2^63.
  double macs = 0;
  /// The first block that the kernel multiplies.
  std::optional<MatrixBlock> block;
  /// The cycles in which operands enter the arrays.
  Cycles streaming;
  /// Lower bounds on the time for which the arrays and the vector unit work.
  double array_cycles = 0;
  double vector_cycles = 0;
};

/// Throws Fault if the code is too irregular to walk, and std::overflow_error rather than wrap.
KernelCounts count_kernel(const Kernel& kernel, const ChipSpec& chip);

struct ProgramCounts {
  std::vector<KernelCounts> kernels;
  /// Over all cores and rounds. Each chunk of a collective counts as four.
  int64_t commands = 0;
};

ProgramCounts count_program(const Program& program, const ChipSpec& chip);

/// For each layer, over all cores and rounds.
std::vector<Accesses> count_layers(const Program& program, const ProgramCounts& counts);

/// What one layer multiplies in each round in which it runs.
struct LayerProducts {
  double macs = 0;
  /// The first of its blocks.
  std::optional<MatrixBlock> block;
  int64_t rounds = 1;
};

std::vector<LayerProducts> count_products(const Program& program, const ProgramCounts& counts);

/// For each layer: the most VMEM that one of its launches has for buffers and resident tensors.
std::vector<Bytes> vmem_in_use(const Program& program);

}  // namespace tpusim::ir
