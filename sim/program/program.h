// A program holds everything that a chip needs to run a workload: the kernels, and the order and
// arguments of their launches.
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
  /// The tensor's name in the workload.
  std::string name;
  /// The tensor's address in HBM.
  uint64_t address = 0;
  Bytes bytes;
  /// The tensor already holds its values when the program starts, as weights and inputs do.
  bool is_given = false;
  bool is_kv_cache = false;
};

/// The on-chip addresses from `begin` up to, but not including, `end`.
struct AddressRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// An allocation in an on-chip memory. The data fills the ranges in order, so the allocation does
/// not need one contiguous free region.
using Addresses = std::vector<AddressRange>;

inline Bytes size_of(const Addresses& addresses) {
  Bytes bytes;
  for (const AddressRange& range : addresses) {
    bytes += Bytes(range.end - range.begin);
  }
  return bytes;
}

/// The address of the byte at `offset` in an allocation. Past its end, the last range goes on.
inline int64_t address_at(const Addresses& addresses, int64_t offset) {
  for (const AddressRange& range : addresses) {
    if (offset < range.end - range.begin || &range == &addresses.back()) {
      return range.begin + offset;
    }
    offset -= range.end - range.begin;
  }
  return offset;
}

/// A tensor, or a prefetched part of one, that stays on the chip from one launch to a later one.
struct Residence {
  size_t tensor = 0;
  /// Whether `addresses` are in CMEM. If not, they are in VMEM, and are the same on every core.
  bool is_in_cmem = false;
  Addresses addresses;
  size_t last_launch = 0;
  int line = 0;
};

struct Argument {
  size_t tensor = 0;
  /// The argument's offset in bytes from the start of the tensor.
  int64_t offset = 0;
  /// If the argument is prefetched, the launch whose layer is charged with the prefetch's traffic.
  std::optional<size_t> for_launch;
};

/// What one core runs in a launch.
struct Call {
  size_t kernel = 0;
  /// `arguments` has one entry for each of the kernel's parameters. `collectives` has one index
  /// into Program::collectives for each of the kernel's collectives.
  std::vector<Argument> arguments;
  std::vector<size_t> collectives;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
  int line = 0;
};

/// One kernel call on each of some cores. Launches compute one after another, but their transfers
/// may overlap. A load waits for the launch that last wrote the loaded tensor.
struct Launch {
  size_t layer = 0;
  /// Core i runs `calls[i]`. Any further cores are idle in this launch.
  std::vector<Call> calls;
  /// The program's first `after` launches must finish before any command of this launch starts.
  size_t after = 0;
  /// The VMEM in which the kernels' buffers lie.
  Addresses scratch;
  /// The on-chip allocations of tensors that begin with this launch.
  std::vector<Residence> residences;
  /// The launch runs only in the last round.
  bool last_round_only = false;
  int line = 0;
  /// Set if the host issues the launch on its own, as in an eager program, to the number of
  /// operators that the host dispatches for it: 0 for a later kernel of the same operator.
  std::optional<int64_t> dispatches;
};

/// A row of the per-layer results. A layer's time and traffic are the totals of its launches.
struct Layer {
  std::string name;
  std::string op;
  Phase phase = Phase::Forward;
  /// The layer's useful MACs in one round. If not set, every MAC of the layer's kernels counts as
  /// useful.
  std::optional<int64_t> macs;
  /// The MACs, padding included, that the layer's kernels did when `macs` was recorded. If the
  /// kernels are edited to do more or fewer, `macs` is scaled in proportion.
  std::optional<int64_t> of_multiplied;
  /// The MACs of one round that compute again what an earlier layer has computed.
  int64_t recomputed_macs = 0;
};

/// Results list collectives by their kind, such as "all_gather", and their mesh axes, such as
/// "fsdp".
struct CollectiveGroup {
  std::string kind;
  std::string axis;

  bool operator==(const CollectiveGroup&) const = default;
};

struct NamedCollective {
  Collective collective;
  /// The launch whose layer is charged with the collective's traffic.
  size_t launch = 0;
  /// The tensors that hold the collective's result.
  std::vector<size_t> writes;
  int line = 0;
};

struct Program {
  std::vector<Tensor> tensors;
  std::vector<Kernel> kernels;
  std::vector<NamedCollective> collectives;
  /// Indexed by Collective::group.
  std::vector<CollectiveGroup> collective_groups;
  std::vector<Layer> layers;
  std::vector<Launch> launches;
  /// The number of times that the sequence of launches runs: once for each accumulated batch.
  int64_t rounds = 1;

  /// The chip as this program uses it. If a chip has several cores and the program keeps nothing in
  /// CMEM, the CMEM is removed, so that the cores share tensors through their VMEMs. A bus's cache
  /// is warm if it has room for all tensors.
  [[nodiscard]] ChipSpec hardware_in_use(ChipSpec chip) const {
    const bool uses_cmem = std::ranges::any_of(launches, [](const Launch& launch) {
      return std::ranges::any_of(launch.residences, &Residence::is_in_cmem);
    });
    chip.cmem.capacity = uses_cmem || chip.simulated_cores() == 1 ? chip.cmem.capacity : Bytes(0);
    chip.dma.bus.is_warm = std::ranges::all_of(tensors, [&](const Tensor& tensor) {
      return tensor.bytes <= chip.dma.bus.cache &&
             tensor.address <= static_cast<uint64_t>((chip.dma.bus.cache - tensor.bytes).count());
    });
    return chip;
  }

  /// Returns the group's index, and adds the group if it is new.
  size_t add_group(const CollectiveGroup& group) {
    const auto at = std::ranges::find(collective_groups, group) - collective_groups.begin();
    if (at == std::ssize(collective_groups)) {
      collective_groups.push_back(group);
    }
    return static_cast<size_t>(at);
  }

  [[nodiscard]] int64_t runs_of(const Launch& launch) const {
    return launch.last_round_only ? 1 : rounds;
  }
};

/// Calls `visit` with each tensor that the launch writes, either directly or through a collective.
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
