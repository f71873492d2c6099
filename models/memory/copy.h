#pragma once

#include <cstdint>

#include "models/memory/dram/access_pattern.h"
#include "models/numerics/data_type.h"

namespace tpusim {

/// What a transfer carries. Write-back goes to HBM, and the others come from it.
enum class Payload : uint8_t { Weights, Activations, WriteBack };
template <typename Value>
using PerPayload = EnumArray<Payload, Value, 3>;

/// A transfer between HBM and VMEM.
struct Copy {
  AccessPattern pattern;
  Payload payload = Payload::Activations;
  DataType type = DataType::BFloat16;

  [[nodiscard]] bool writes_hbm() const { return payload == Payload::WriteBack; }
};

}  // namespace tpusim
