// Counts the bytes that a program moves and the MACs that it does, by walking its code. Iterations
// that differ only in their addresses are walked once.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/chip/accesses.h"
#include "models/chip/chip_spec.h"
#include "sim/program/program.h"

namespace tpusim::ir {

/// What a kernel loads into VMEM from one parameter, prefetches included.
struct ParameterLoads {
  Bytes bytes;
  /// The part of `bytes` that comes from HBM and is no prefetch.
  Bytes from_hbm;
  /// A hash that is equal for kernels that issue the same loads in the same steps.
  size_t signature = 0;
};

/// The work of one call of a kernel.
struct KernelCounts {
  /// The kernel's accesses, except for prefetches and collectives, which are charged to the layers
  /// that they serve.
  Accesses accesses;
  /// The accesses of the kernel's prefetches, indexed by parameter; empty if the kernel has none.
  std::vector<Accesses> prefetches;
  /// Indexed by parameter.
  std::vector<ParameterLoads> loads;
  /// The most commands that the kernel issues between two iterations of its repeats.
  int64_t longest_step = 0;
  /// How often each of the kernel's collectives is started, and awaited.
  std::vector<int64_t> starts;
  std::vector<int64_t> awaits;
  int64_t commands = 0;
  /// The kernel's innermost loop iterations, as Cursor::steps() counts them, but at least 1.
  int64_t steps = 1;
  /// The MACs of all multiply commands, padding included. This is a double because the count may
  /// exceed 2^63.
  double macs = 0;
  /// The matrix block of the kernel's first multiply command, if it has one.
  std::optional<MatrixBlock> block;
  /// The cycles in which operands enter the arrays.
  Cycles streaming;
  /// Lower bounds on the busy cycles of the arrays and of the vector unit.
  double array_cycles = 0;
  double vector_cycles = 0;
  /// An upper bound on the cycles that blocks and vector loops lose to VMEM's ports and banks.
  double port_cycles = 0;
};

/// Counts the work of one call of the kernel. Throws Fault if the code is too irregular to walk,
/// and std::overflow_error if a count would overflow.
KernelCounts count_kernel(const Kernel& kernel, const ChipSpec& chip);

struct ProgramCounts {
  std::vector<KernelCounts> kernels;
  /// The number of commands over all cores and rounds. Each chunk of a collective counts as four
  /// commands.
  int64_t commands = 0;
  /// The chip can multicast.
  bool multicasts = false;
};

ProgramCounts count_program(const Program& program, const ChipSpec& chip);

/// Whether two calls issue the same loads from the same argument, each for the given parameter.
bool loads_alike(const ProgramCounts& counts, const Call& call, size_t parameter, const Call& other,
                 size_t others);

/// A multicast serves consecutive cores that load alike. Calls `visit` for each, with the parameter
/// of its first core, that core, and the number of cores.
void for_each_multicast(const Launch& launch, const ProgramCounts& counts,
                        const std::function<void(size_t, size_t, size_t)>& visit);

/// The accesses of each layer, summed over all cores and rounds.
std::vector<Accesses> count_layers(const Program& program, const ProgramCounts& counts);

/// The matrix multiplications of one layer in each round in which the layer runs.
struct LayerProducts {
  double macs = 0;
  /// The first matrix block that the layer multiplies, if any.
  std::optional<MatrixBlock> block;
  int64_t rounds = 1;
};

std::vector<LayerProducts> count_products(const Program& program, const ProgramCounts& counts);

/// The peak VMEM use of each layer: the maximum, over the layer's launches, of scratch plus
/// resident tensors.
std::vector<Bytes> vmem_in_use(const Program& program);

}  // namespace tpusim::ir
