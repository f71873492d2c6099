// How a mesh is placed on the torus, and how a collective is routed through it.
#pragma once

#include <cstdint>
#include <vector>
#include "models/link/collective.h"
#include "sim/config/chip_config.h"
#include "sim/graph/mesh.h"
#include "sim/graph/opcodes.h"

namespace tpusim {

/// A group of devices that exchange data: along one axis of the torus, within a chip, or across
/// slices.
struct Ring {
  /// The link that the ring uses. A ring that closes also uses link + 1, in the opposite direction.
  size_t link = 0;
  int64_t size = 1;
  bool closes = false;
  /// The number of hops between neighbouring devices, and the number of rings that share each link.
  int64_t stride = 1;
  double sharers = 1;
};

class Torus {
 public:
  /// Places the mesh's axes in order of their traffic: tp, ep, fsdp and then dp. Each mesh axis
  /// gets whole axes of the torus if it can.
  Torus(const ChipConfig& chip, const Mesh& mesh);

  /// The number of chips along each axis of the torus.
  [[nodiscard]] const std::vector<int64_t>& sides() const { return sides_; }

  /// Routes a collective over the devices of `among`. `bytes` is the size of one device's input or
  /// result, whichever is larger.
  [[nodiscard]] Collective route(Opcode opcode, const Mesh& among, Bytes bytes) const;

 private:
  std::vector<int64_t> sides_;
  PerMeshAxis<std::vector<Ring>> rings_;
};

}  // namespace tpusim
