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
    const PortBandwidth ports{vmem.bandwidth.bytes * cores, vmem.bandwidth.per_cycle};
    return has_cmem() ? cmem : CmemSpec{Bytes(0), ports, ports};
  }

  /// The time from the start of a read to its first data, on an idle memory.
  [[nodiscard]] Picoseconds transfer_latency(Space from = Space::Hbm) const {
    const Picoseconds dram = hbm.timing.rcd_read + hbm.timing.cl;
    return ideal_memory() ? Picoseconds(0) : dma.setup + dram * (from == Space::Hbm ? 1 : 0);
  }

  /// The peak rate of one core's arrays.
  [[nodiscard]] double macs_per_cycle(DataType type) const {
    return static_cast<double>(mxu.count * mxu.rows_per_cycle * mxu.rows * mxu.cols) *
           mxu.rate[type];
  }

  /// The time that one of VMEM's ports needs for `bytes`.
  [[nodiscard]] double vmem_port_cycles(Bytes bytes) const {
    return ideal_memory() ? 0 : bytes.real() / vmem.bandwidth.bytes_per_cycle(clock);
  }
};

}  // namespace tpusim
