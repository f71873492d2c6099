// From a tiled layer to commands, a step at a time.
#pragma once

#include <memory>

#include "sim/compiler/command_writer.h"
#include "sim/compiler/tiling.h"

namespace tpusim {

class LayerSteps {
 public:
  virtual ~LayerSteps() = default;
  /// Writes the commands of the next of the tiling's steps; at least one.
  virtual void write_next(CommandWriter& writer) = 0;
};

/// The arguments must outlive the result.
std::unique_ptr<LayerSteps> lower(const Layer& layer, const Tiling& tiling, const ChipConfig& chip);

}  // namespace tpusim
