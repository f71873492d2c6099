// One core's share of a layer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/chip/command.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/kernels/loop_nest.h"

namespace tpusim {

/// A tensor that moves once, from start to end, in step with a layer's progress.
struct Stream {
  uint64_t address = 0;
  Bytes bytes;
  Payload payload = Payload::Activations;
  DataType type = DataType::BFloat16;

  /// The piece that goes with progress from `from` to `to` of `whole`. It may be empty.
  [[nodiscard]] Copy piece(int64_t from, int64_t to, int64_t whole) const;
};

/// Vector work, and the tensors that it streams.
struct Stage {
  std::vector<Stream> reads;
  std::vector<Stream> writes;
  VectorWork work;

  [[nodiscard]] Bytes streamed_bytes() const;
  /// The most VMEM that the streams' pieces take for `part` of `whole`.
  [[nodiscard]] Bytes buffer_bytes(int64_t part, int64_t whole) const;
  /// The forecast for one of `pieces` equal parts.
  [[nodiscard]] TileLoad load(const CostGuide& guide, int64_t pieces) const;
};

/// A matmul or convolution, with the vector work that is fused into it.
struct MatrixTask {
  LoopNest nest;
  /// Where the nest's operands lie.
  PerSide<Stream> tensors;
  /// What each input goes through on its way to the arrays, and the result on its way out.
  PerSide<Stage> stages;
  /// Another way to do all of it, without the arrays.
  std::optional<Stage> on_vector_unit;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
};

struct ExchangeTask {
  std::vector<Send> sends;
};

/// A lone stage is work for the vector unit.
using Task = std::variant<MatrixTask, Stage, ExchangeTask>;

}  // namespace tpusim
