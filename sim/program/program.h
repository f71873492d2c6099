// All that a chip needs to run a workload: kernels, and the order and arguments of their launches.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "models/chip/chip_spec.h"
#include "sim/graph/graph.h"
#include "sim/program/kernel.h"

namespace tpusim::ir {

struct Tensor {
  /// The workload's name for it.
  std::string name;
  /// In HBM.
  uint64_t address = 0;
  Bytes bytes;
  /// It has its values before the program starts, as weights and inputs do.
  bool is_given = false;
};

/// On-chip addresses from `begin` up to but without `end`.
struct AddressRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// An allocation on the chip. Its bytes fill the ranges in order, so it needs no single hole that
/// is large enough.
using Addresses = std::vector<AddressRange>;

inline Bytes size_of(const Addresses& addresses) {
  Bytes bytes;
  for (const AddressRange& range : addresses) {
    bytes += Bytes(range.end - range.begin);
  }
  return bytes;
}

/// A tensor, or a prefetched part of one, that stays on the chip from one launch to a later one.
struct Residence {
  size_t tensor = 0;
  /// Otherwise the addresses are those in every core's VMEM.
  bool is_in_cmem = false;
  Addresses addresses;
  size_t last_launch = 0;
  int line = 0;
};

struct Argument {
  size_t tensor = 0;
  /// From the tensor's start.
  int64_t offset = 0;
  /// For a prefetch: the launch whose layer its traffic is counted in.
  std::optional<size_t> for_launch;
};

/// What one core runs in a launch.
struct Call {
  size_t kernel = 0;
  /// One for each parameter of the kernel, and one of the program's collectives for each of its.
  std::vector<Argument> arguments;
  std::vector<size_t> collectives;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
  int line = 0;
};

/// Launches compute one after another, and their transfers overlap. A load waits for the launch
/// that last wrote its tensor.
struct Launch {
  size_t layer = 0;
  /// For the first so many cores.
  std::vector<Call> calls;
  /// So many launches must have finished before any command of this one starts.
  size_t after = 0;
  /// The VMEM in which the kernels' buffers lie.
  Addresses scratch;
  /// Those that begin with this launch.
  std::vector<Residence> residences;
  /// It is left out of all rounds but the last.
  bool last_round_only = false;
  int line = 0;
};

/// A row of the result. Its time and traffic are those of its launches.
struct Layer {
  std::string name;
  std::string op;
  Phase phase = Phase::Forward;
  /// The useful ones in one round. If not set, all that its kernels multiply are useful.
  std::optional<int64_t> macs;
  /// What its kernels multiplied when `macs` was stated. If they are edited, `macs` scales with
  /// them.
  std::optional<int64_t> of_multiplied;
};

struct NamedCollective {
  Collective collective;
  /// The launch whose layer its traffic is counted in.
  size_t launch = 0;
  /// The tensors that hold its result.
  std::vector<size_t> writes;
  int line = 0;
};

struct Program {
  std::vector<Tensor> tensors;
  std::vector<Kernel> kernels;
  std::vector<NamedCollective> collectives;
  std::vector<Layer> layers;
  std::vector<Launch> launches;
  /// How often the launches run: once for each accumulated batch.
  int64_t rounds = 1;

  /// Several cores whose program keeps nothing in CMEM share tensors through their VMEMs, as they
  /// do on a chip that has none.
  [[nodiscard]] ChipSpec hardware_in_use(ChipSpec chip) const {
    const bool uses_cmem = std::ranges::any_of(launches, [](const Launch& launch) {
      return std::ranges::any_of(launch.residences, &Residence::is_in_cmem);
    });
    chip.cmem.capacity = uses_cmem || chip.cores == 1 ? chip.cmem.capacity : Bytes(0);
    return chip;
  }

  [[nodiscard]] int64_t runs_of(const Launch& launch) const {
    return launch.last_round_only ? 1 : rounds;
  }
};

/// Calls `visit` with each tensor that the launch writes, itself or through a collective.
template <typename Visit>
void for_each_result(const Program& program, const Launch& launch, Visit visit) {
  for (const Call& call : launch.calls) {
    const Kernel& kernel = program.kernels[call.kernel];
    for (size_t at = 0; at < call.arguments.size(); ++at) {
      if (kernel.parameters[at].is_output()) {
        visit(call.arguments[at].tensor);
      }
    }
    for (const size_t collective : call.collectives) {
      for (const size_t tensor : program.collectives[collective].writes) {
        visit(tensor);
      }
    }
  }
}

}  // namespace tpusim::ir
