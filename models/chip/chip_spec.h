#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "models/array/mxu_spec.h"
#include "models/base/units.h"
#include "models/link/link_spec.h"
#include "models/memory/copy.h"
#include "models/memory/dram/hbm_spec.h"
#include "models/memory/memory_spec.h"
#include "models/noc/noc_spec.h"

namespace tpusim {

/// The stages of the vector unit, in the order in which a loop's data passes them. `Index` is the
/// scalar unit's work on the addresses of gathers and scatters.
enum class VectorStage : uint8_t { Index, Load, Alu, Transcendental, CrossLane, Store };
template <typename Value>
using PerVectorStage = EnumArray<VectorStage, Value, 6>;

/// A vector register holds `lanes` x `sublanes` 32-bit elements.
struct VectorSpec {
  int64_t lanes = 128;
  int64_t sublanes = 8;
  /// Operations on whole registers that issue each cycle.
  int64_t alus = 2;
  /// Cycles for each register in the transcendental unit (exp, log and the like), and in the
  /// cross-lane unit (transposes and reductions across lanes).
  int64_t transcendental_cycles = 1;
  int64_t cross_lane_cycles = 8;
  /// The cycles that it takes to set up each loop.
  int64_t loop_cycles = 0;
  /// Cycles for each index of a gather and of a scatter. Data-dependent addresses go through the
  /// scalar unit one at a time, and the rows of a scatter may also depend on each other.
  int64_t gather_cycles = 10;
  int64_t scatter_cycles = 100;
  /// ALU operations that turn a register of fp16 into fp32, and back.
  int64_t float16_unpack_ops = 1;
  int64_t float16_pack_ops = 1;
  /// The cycles from an operation's issue until its result can be used.
  PerVectorStage<int64_t> latency{{1, 1, 1, 1, 1, 1}};
  /// Each iteration of a loop holds a register from its load to its store.
  int64_t registers = 32;

  bool operator==(const VectorSpec&) const = default;
};

/// The computer that feeds the devices.
struct HostSpec {
  int64_t cores = 8;
  Bytes ram = kUnlimitedBytes;
  /// The devices that share one host.
  int64_t devices = 1;
  /// Of the link to one device, each way.
  BytesPerSecond bandwidth{16'000'000'000};
  /// The time that the host takes to issue one operator of an eager program.
  Picoseconds dispatch;

  bool operator==(const HostSpec&) const = default;
};

/// The parts that take no time, in a replay that finds what they cost. For HBM, see
/// HbmModel::Ideal.
struct IdealParts {
  /// The issue of kernels, and the link that offloaded tensors cross.
  bool host = false;
  /// The wires and the set-up of collectives. Their data is still read from HBM and written to it.
  bool links = false;
  /// VMEM's ports and banks, the network, and the copies between shared memory and VMEM.
  bool on_chip = false;
  bool vector = false;
  /// The arrays' loading, filling and draining.
  bool fill_drain = false;
  /// All of the arrays' work, including `fill_drain`.
  bool arrays = false;

  bool operator==(const IdealParts&) const = default;
};

struct ChipSpec {
  Hertz clock{1'000'000'000};
  /// The time that it takes to start a program, or a kernel that the host issues.
  Picoseconds launch;
  /// Each core has its own MXUs, vector unit, VMEM and DMA engines. All cores share CMEM, HBM and
  /// the links.
  int64_t cores = 1;
  /// Further cores, which the program leaves idle. Only the network knows of them.
  int64_t idle_cores = 0;
  /// The cores run one kernel on equal parts of a layer, as a GPU's SMs do. Only the first core is
  /// simulated, and each of its transfers stands for those of all.
  bool lockstep = false;
  MxuSpec mxu;
  VectorSpec vector;
  VmemSpec vmem;
  CmemSpec cmem;
  DmaSpec dma;
  HbmSpec hbm;
  LinkSpec link;
  NocSpec noc;
  HostSpec host;
  IdealParts ideal;
  /// VMEM's banks, the vector unit and the network are simulated cycle by cycle. This needs arrays
  /// that have registers.
  bool is_clocked = false;

  [[nodiscard]] bool ideal_memory() const { return hbm.model == HbmModel::Ideal; }

  /// Whether any unit is simulated cycle by cycle, or burst by burst.
  [[nodiscard]] bool is_detailed() const {
    return mxu.model != MxuModel::Timed || hbm.model == HbmModel::Command;
  }
  [[nodiscard]] ChipSpec with_fast_models() const {
    ChipSpec fast = *this;
    fast.is_clocked = false;
    fast.mxu.model = MxuModel::Timed;
    fast.hbm.model = ideal_memory() ? HbmModel::Ideal : HbmModel::Transfer;
    return fast;
  }
  [[nodiscard]] ChipSpec with_clocked_models() const {
    ChipSpec clocked = *this;
    clocked.is_clocked = true;
    clocked.mxu.model = std::max(mxu.model, MxuModel::Clocked);
    clocked.hbm.model = ideal_memory() ? HbmModel::Ideal : HbmModel::Command;
    return clocked;
  }
  [[nodiscard]] int64_t simulated_cores() const { return lockstep ? 1 : cores; }
  [[nodiscard]] int64_t cores_on_network() const { return cores + idle_cores; }
  /// Whether transfers cross a network that takes time.
  [[nodiscard]] bool has_network() const {
    return cores_on_network() > 1 && !noc.bandwidth.is_unlimited() && !ideal.on_chip;
  }
  /// Whether transfers to and from HBM take time to pass through CMEM, as through a GPU's L2.
  [[nodiscard]] bool has_cache() const { return lockstep && has_cmem() && !ideal.on_chip; }
  /// Whether the way between HBM and VMEM takes time even if HBM takes none.
  [[nodiscard]] bool has_path_to_hbm() const { return has_network() || has_cache(); }
  /// Whether VMEM's ports together can ask for more words than its banks serve.
  [[nodiscard]] bool has_few_banks() const {
    return vmem.banks < vmem.ports() && !vmem_port().is_unlimited();
  }
  [[nodiscard]] bool has_cmem() const { return cmem.capacity > Bytes(0); }
  [[nodiscard]] bool has_shared_memory() const { return has_cmem() || cores > 1; }

  /// The memory that the cores share. Without CMEM, a shared tensor is spread over the cores'
  /// VMEMs, and uses their capacity and their ports.
  [[nodiscard]] CmemSpec shared_memory() const {
    if (has_cmem() && !ideal.on_chip) {
      return cmem;
    }
    PortBandwidth ports = vmem_port();
    ports.bytes *= ports.is_unlimited() ? 1 : cores;
    return {cmem.capacity, ports, ports};
  }

  [[nodiscard]] PortBandwidth hbm_peak() const {
    return ideal_memory() ? kUnlimitedPort : PortBandwidth{hbm.bandwidth.count(), false};
  }

  /// The time from the start of a read to its first data, on idle HBM.
  [[nodiscard]] Picoseconds hbm_latency() const {
    return ideal_memory() ? Picoseconds(0) : dma.setup + hbm.timing.rcd_read + hbm.timing.cl;
  }

  /// The peak rate of one core's vector unit, if it multiplies matrices.
  [[nodiscard]] int64_t vector_macs_per_cycle() const {
    return vector.lanes * vector.sublanes * vector.alus;
  }
  /// The peak rate of the unit of one core that multiplies `type`.
  [[nodiscard]] double macs_per_cycle(DataType type) const {
    if (mxu.leaves_to_vector(type)) {
      return static_cast<double>(vector_macs_per_cycle());
    }
    return static_cast<double>(mxu.count * mxu.rows_per_cycle * mxu.rows * mxu.cols) *
           mxu.rate[type];
  }

  /// The time that one of VMEM's ports needs for `bytes`.
  [[nodiscard]] double vmem_port_cycles(Bytes bytes) const {
    return bytes.real() / vmem_port().bytes_per_cycle(clock);
  }
  /// The words of VMEM that `bytes` fill. A VMEM of unlimited bandwidth has none.
  [[nodiscard]] int64_t vmem_words(Bytes bytes) const {
    return static_cast<int64_t>(std::ceil(vmem_port_cycles(bytes)));
  }
  /// The number of the word that holds an address.
  [[nodiscard]] int64_t vmem_word_at(int64_t address) const {
    return static_cast<int64_t>(vmem_port_cycles(Bytes(address)));
  }
  [[nodiscard]] PortBandwidth vmem_port() const {
    return ideal.on_chip ? kUnlimitedPort : vmem.bandwidth;
  }

  bool operator==(const ChipSpec&) const = default;
};

}  // namespace tpusim
