// Where a mesh lies on the torus, and the way that a collective takes through it.
#pragma once

#include <cstdint>
#include <vector>
#include "models/link/collective.h"
#include "sim/config/chip_config.h"
#include "sim/graph/mesh.h"
#include "sim/graph/opcodes.h"

namespace tpusim {

/// Devices along one axis of the torus, within a chip, or in different slices.
struct Ring {
  /// Its link, and if it closes, the next one too, which goes the other way.
  size_t link = 0;
  int64_t size = 1;
  bool closes = false;
  /// The hops between neighbours, and the rings that share each link.
  int64_t stride = 1;
  double sharers = 1;
};

class Torus {
 public:
  /// The axes that exchange most take their places first: tp, ep, fsdp and then dp. Each has whole
  /// axes of the torus if it can.
  Torus(const ChipConfig& chip, const Mesh& mesh);

  /// The chips along each axis.
  [[nodiscard]] const std::vector<int64_t>& sides() const { return sides_; }

  /// `bytes` are those of the larger of a device's input and result.
  [[nodiscard]] Collective route(Opcode opcode, const Mesh& among, Bytes bytes) const;

 private:
  std::vector<int64_t> sides_;
  PerMeshAxis<std::vector<Ring>> rings_;
};

}  // namespace tpusim
