#pragma once

#include <cstdint>

namespace tpusim {

enum class Dataflow : uint8_t { WeightStationary, OutputStationary, InputStationary };

enum class MxuModel : uint8_t { Timed, Clocked };

/// The matrix units of one core. One instruction stream feeds them, so they run in lockstep.
struct MxuSpec {
  int64_t count = 1;
  int64_t rows = 128;
  int64_t cols = 128;
  Dataflow dataflow = Dataflow::WeightStationary;
  /// The next fold loads and enters behind the current one, instead of after it has drained.
  bool overlap = true;
  MxuModel model = MxuModel::Timed;
};

}  // namespace tpusim
