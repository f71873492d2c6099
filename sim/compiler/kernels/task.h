// What one core runs between two launches.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/chip/command.h"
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
};

struct Task {
  /// Its layer's name and place, and its own among the cores that share the layer.
  std::string name;
  int layer = 0;
  int core = 0;
  int cores = 1;
  /// Once for each accumulated batch, or once.
  int64_t runs = 1;

  /// The whole of a layer that is an exchange among replicas.
  std::vector<Send> sends;

  /// The work of the arrays, if there is any.
  std::optional<LoopNest> nest;
  /// Where the nest's operands lie.
  PerSide<Stream> tensors;
  /// What each input goes through on its way to the arrays, and the result on its way out. A layer
  /// without a nest is its `Out` stage alone.
  PerSide<Stage> stages;
  /// Another way to do all of the layer, without the arrays. The tuner takes the faster.
  std::optional<Stage> on_vector_unit;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
};

}  // namespace tpusim
