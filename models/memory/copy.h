#pragma once

#include <cmath>
#include <cstdint>

#include "models/memory/dram/access_pattern.h"
#include "models/numerics/data_type.h"

namespace tpusim {

/// The memories, from the furthest from a core to the nearest. Shared memory is the chip's CMEM or,
/// on a chip of several cores that has none, their VMEMs taken together.
enum class Space : uint8_t { Hbm, Shared, Vmem };

/// What a transfer carries. Write-back moves away from the core, and the other payloads move
/// towards it.
enum class Payload : uint8_t { Weights, Activations, WriteBack };
template <typename Value>
using PerPayload = EnumArray<Payload, Value, 3>;

/// A transfer between two memories.
struct Copy {
  /// The addresses in the outer memory.
  AccessPattern pattern;
  Payload payload = Payload::Activations;
  DataType type = DataType::BFloat16;
  Space outer = Space::Hbm;
  Space inner = Space::Vmem;
  /// The program's number for the tensor being copied, or -1. Only observers use it.
  int tensor = -1;
  /// The tensor is a KV cache. Only the ledger uses this.
  bool is_kv_cache = false;
  /// The cores in lockstep whose copies this one stands for, and how many times its bytes they
  /// take from HBM together. Cores that load the same part of a tensor share one read.
  int cores = 1;
  double parts = 1;

  [[nodiscard]] bool is_store() const { return payload == Payload::WriteBack; }

  /// The bytes that the outer memory moves for all of `cores`.
  [[nodiscard]] double outer_bytes() const {
    return pattern.bytes().real() * (outer == Space::Hbm ? parts : cores);
  }
  /// The addresses that the outer memory sees. The parts of cores in lockstep make one run.
  [[nodiscard]] AccessPattern outer_pattern() const {
    if (cores == 1) {
      return pattern;
    }
    return {pattern.address * static_cast<uint64_t>(cores), Bytes(std::llround(outer_bytes()))};
  }
};

}  // namespace tpusim
