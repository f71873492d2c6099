// Tensors that stream through VMEM, and the vector work that consumes and produces them.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "models/chip/command.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// The payload class of a tensor when it is loaded: activations or weights.
inline Payload payload_of(const Tensor& tensor) {
  return tensor.kind == TensorKind::Input || tensor.kind == TensorKind::Activation
             ? Payload::Activations
             : Payload::Weights;
}

/// Streams are cut at multiples of this, so that a small tensor does not become many tiny DMAs.
inline constexpr int64_t kStreamGranule = 1024;

/// A tensor that moves once, from start to end, in step with a layer's progress.
struct Stream {
  uint64_t address = 0;
  Bytes bytes;
  Payload payload = Payload::Activations;
  DataType type = DataType::BFloat16;
  TensorId tensor = -1;
  Space space = Space::Hbm;
  /// The layer that must have finished before the stream is copied in; -1 for none.
  int written_by = -1;
  /// As ir::Parameter::parts.
  double parts = 1;

  /// Whether the tensor is copied. If not, it stays in VMEM and is used in place.
  [[nodiscard]] bool is_copied() const { return space != Space::Vmem; }
  [[nodiscard]] Copy copy(const AccessPattern& pattern) const {
    return {pattern, payload, type, space, Space::Vmem, tensor, false, 1, parts};
  }

  /// The piece that goes with progress from `from` to `to` of `whole`. It may be empty.
  [[nodiscard]] AccessPattern piece(int64_t from, int64_t to, int64_t whole) const;
};

/// Vector work, and the tensors that it streams. The streams' pieces lie in the activations'
/// buffer.
struct Stage {
  std::vector<Stream> reads;
  std::vector<Stream> writes;
  VectorWork work;

  /// The part of the stage that runs while progress goes from `from` to `to`, out of `whole`.
  [[nodiscard]] Stage share(int64_t from, int64_t to, int64_t whole) const;
  /// The first `part` of `whole`, for a core whose streams stand for those of all cores.
  [[nodiscard]] Stage first_of_all(int64_t part, int64_t whole) const;
  /// The most VMEM that the streams' pieces take for `part` of `whole`.
  [[nodiscard]] Bytes buffer_bytes(int64_t part, int64_t whole) const;
  /// The forecast for one of `pieces` equal parts.
  [[nodiscard]] TileLoad load(const CostGuide& guide, int64_t pieces) const;
  /// Whether the stages are equal, apart from where their tensors lie within a memory.
  [[nodiscard]] bool same_work(const Stage& other) const;
};

/// Calls `visit` with each stream of a Stage, const or not.
template <typename AnyStage, typename Visitor>
void for_each_stream(AnyStage& stage, const Visitor& visit) {
  std::ranges::for_each(stage.reads, std::cref(visit));
  std::ranges::for_each(stage.writes, std::cref(visit));
}

}  // namespace tpusim
