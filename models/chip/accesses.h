// Counts of what moves between the memories and the units.
#pragma once

#include <cstdint>

#include "models/link/collective.h"
#include "models/memory/copy.h"

namespace tpusim {

struct FoldPlan;
struct Multiply;
struct MxuSpec;
struct VectorWork;

struct Accesses {
  Bytes hbm_read_bytes;
  Bytes hbm_write_bytes;
  Bytes link_bytes;
  /// Bytes copied between VMEM and shared memory.
  Bytes on_chip_bytes;
  /// Bytes that cores got from a multicast, beyond the one copy that was read.
  Bytes multicast_bytes;
  /// Elements that the DMA engines and the arrays read and write in VMEM. Results count under
  /// Payload::WriteBack.
  PerPayload<int64_t> vmem_reads;
  PerPayload<int64_t> vmem_writes;
  int64_t accumulator_reads = 0;
  int64_t accumulator_writes = 0;
  Bytes array_read_bytes;
  /// Products that the PEs computed, including padding. A double, since the count may exceed 2^63.
  PerDataType<double> products;
  /// The vector unit's operations, and its traffic with VMEM.
  int64_t vector_operations = 0;
  Bytes vector_load_bytes;
  Bytes vector_store_bytes;

  void count(const Copy& copy);
  void count(const Multiply& multiply, const MxuSpec& mxu, const FoldPlan& plan);
  void count(const VectorWork& work);
  void count(const Collective& collective);
  /// Throws std::overflow_error rather than wrap.
  void add(const Accesses& other, int64_t times = 1);
};

}  // namespace tpusim
