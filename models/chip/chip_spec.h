#pragma once

#include <cstdint>

#include "models/array/mxu_spec.h"
#include "models/base/units.h"
#include "models/link/link_spec.h"
#include "models/memory/copy.h"
#include "models/memory/dram/hbm_spec.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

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
  /// The cycles that each loop takes beyond its steady state, to set up and to fill and drain its
  /// pipeline.
  int64_t loop_cycles = 0;
  /// Cycles for each index of a gather and of a scatter. Data-dependent addresses go through the
  /// scalar unit one at a time, and the rows of a scatter may also depend on each other.
  int64_t gather_cycles = 10;
  int64_t scatter_cycles = 100;
  /// ALU operations that turn a register of fp16 into fp32, and back.
  int64_t float16_unpack_ops = 1;
  int64_t float16_pack_ops = 1;
};

/// The parts that take no time, in a replay that finds what they cost. For HBM, see
/// HbmModel::Ideal.
struct IdealParts {
  /// The wires and the set-up of collectives. Their data is still read from HBM and written to it.
  bool links = false;
  /// VMEM's ports, and the copies between shared memory and VMEM.
  bool on_chip = false;
  bool vector = false;
  /// The arrays' loading, filling and draining.
  bool fill_drain = false;
  /// All of the arrays' work, including `fill_drain`.
  bool arrays = false;
};

struct ChipSpec {
  Hertz clock{1'000'000'000};
  /// The time that it takes to start a program.
  Picoseconds launch;
  /// Each core has its own MXUs, vector unit, VMEM and DMA engines. All cores share CMEM, HBM and
  /// the links.
  int64_t cores = 1;
  MxuSpec mxu;
  VectorSpec vector;
  VmemSpec vmem;
  CmemSpec cmem;
  DmaSpec dma;
  HbmSpec hbm;
  LinkSpec link;
  IdealParts ideal;

  [[nodiscard]] bool ideal_memory() const { return hbm.model == HbmModel::Ideal; }

  /// Whether any unit is simulated cycle by cycle, or burst by burst.
  [[nodiscard]] bool is_detailed() const {
    return mxu.model != MxuModel::Timed || hbm.model == HbmModel::Command;
  }
  [[nodiscard]] ChipSpec with_fast_models() const {
    ChipSpec fast = *this;
    fast.mxu.model = MxuModel::Timed;
    fast.hbm.model = ideal_memory() ? HbmModel::Ideal : HbmModel::Transfer;
    return fast;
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

  /// The time from the start of a read to its first data, on idle HBM.
  [[nodiscard]] Picoseconds hbm_latency() const {
    return ideal_memory() ? Picoseconds(0) : dma.setup + hbm.timing.rcd_read + hbm.timing.cl;
  }

  /// The peak rate of one core's arrays.
  [[nodiscard]] double macs_per_cycle(DataType type) const {
    return static_cast<double>(mxu.count * mxu.rows_per_cycle * mxu.rows * mxu.cols) *
           mxu.rate[type];
  }

  /// The time that one of VMEM's ports needs for `bytes`.
  [[nodiscard]] double vmem_port_cycles(Bytes bytes) const {
    return bytes.real() / vmem_port().bytes_per_cycle(clock);
  }
  [[nodiscard]] PortBandwidth vmem_port() const {
    return ideal.on_chip ? kUnlimitedPort : vmem.bandwidth;
  }
};

}  // namespace tpusim
