// One core's share of a layer.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "models/chip/command.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/kernels/loop_nest.h"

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

  /// Whether the tensor is copied. If not, it stays in VMEM and is used in place.
  [[nodiscard]] bool is_copied() const { return space != Space::Vmem; }
  [[nodiscard]] Copy copy(const AccessPattern& pattern) const {
    return {pattern, payload, type, space, Space::Vmem, tensor};
  }

  /// The piece that goes with progress from `from` to `to` of `whole`. It may be empty.
  [[nodiscard]] AccessPattern piece(int64_t from, int64_t to, int64_t whole) const;
};

/// Vector work, and the tensors that it streams. Their pieces lie in the buffer of activations.
struct Stage {
  std::vector<Stream> reads;
  std::vector<Stream> writes;
  VectorWork work;

  /// The part of the stage that runs while progress goes from `from` to `to`, out of `whole`.
  [[nodiscard]] Stage share(int64_t from, int64_t to, int64_t whole) const;
  /// The most VMEM that the streams' pieces take for `part` of `whole`.
  [[nodiscard]] Bytes buffer_bytes(int64_t part, int64_t whole) const;
  /// The forecast for one of `pieces` equal parts.
  [[nodiscard]] TileLoad load(const CostGuide& guide, int64_t pieces) const;
};

/// Neighbouring rows of a grouped matmul that go to one expert.
struct Visit {
  int64_t expert = 0;
  int64_t first_row = 0;
  int64_t rows = 0;

  bool operator==(const Visit&) const = default;
};

/// A matmul or convolution, with the vector work that is fused into it.
struct MatrixTask {
  LoopNest nest;
  /// Where the nest's operands lie.
  PerSide<Stream> tensors;
  /// What each input goes through on its way to the arrays, and the result on its way out.
  PerSide<Stage> stages;
  /// An alternative implementation of the whole task on the vector unit, without the arrays.
  std::optional<Stage> on_vector_unit;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
  /// The bytes of each input that earlier layers prefetch, as an equal share of every tile.
  PerSide<Bytes> prefetched;
  /// The visits of a grouped matmul, which runs as one plain matmul per visit.
  std::vector<Visit> visits;

  [[nodiscard]] bool copies(Side side) const {
    return nest.operands[side].is_stored && tensors[side].is_copied();
  }
  /// The buffer that holds this operand's tiles, where VMEM is divided into buffers.
  [[nodiscard]] Payload buffer(Side side) const {
    return side == Side::Out ? Payload::WriteBack : tensors[side].payload;
  }
  /// The arrays read the input where it lies, so its tiles need no buffer.
  [[nodiscard]] bool reads_in_place(Side input) const {
    return !tensors[input].is_copied() && stages[input].work.empty();
  }
};

/// Flash attention, or one of its gradients. An outer loop runs over the tiles of the queries, or
/// of the keys for their gradient, and an inner one over the tiles of the other side that are not
/// masked.
struct AttentionTask {
  /// The axes of the nest, which has no operands.
  enum Loop : uint8_t { Groups, Heads, Queries, Keys };

  LoopNest nest;
  AttentionAttrs attrs;
  /// What moves, and what the vector unit does, for all the queries, keys and scores.
  Stage queries;
  Stage keys;
  Stage terms;

  [[nodiscard]] bool keys_are_outer() const { return attrs.form == AttentionForm::KeyGradient; }
};

struct ExchangeTask {
  Collective collective;
  /// `after_layer` is the last layer that writes the data to send, or -1. `until_layer` is the
  /// first layer that starts only after the collective has ended.
  int after_layer = -1;
  size_t until_layer = 0;
  /// A collective matmul (Wang et al., ASPLOS 2023) works on one device's part while the next part
  /// is in transit. The layer that reads an all-gather waits for it only before the last of
  /// `parts_with_reader` parts. A reduce-scatter starts when the layer that writes its input has
  /// done the first of `parts_with_writer` parts. Each is 0 without such overlap.
  int64_t parts_with_reader = 0;
  int64_t parts_with_writer = 0;
  /// The tensors that hold its result.
  std::vector<TensorId> results;
};

/// A lone stage is work for the vector unit.
using Task = std::variant<MatrixTask, Stage, ExchangeTask, AttentionTask>;

/// The task's loop nest, or null unless the task runs on the arrays.
const LoopNest* nest_of(const Task& task);

/// `task` is a Task, const or not.
template <typename AnyTask, typename Visitor>
void for_each_stream(AnyTask& task, Visitor visit) {
  const auto visit_stage = [&](auto& stage) {
    std::ranges::for_each(stage.reads, visit);
    std::ranges::for_each(stage.writes, visit);
  };
  if (auto* stage = std::get_if<Stage>(&task)) {
    visit_stage(*stage);
  } else if (auto* attention = std::get_if<AttentionTask>(&task)) {
    for (auto* side : {&attention->queries, &attention->keys, &attention->terms}) {
      visit_stage(*side);
    }
  } else if (auto* matrix = std::get_if<MatrixTask>(&task)) {
    for (const Side side : kSides) {
      visit(matrix->tensors[side]);
      visit_stage(matrix->stages[side]);
    }
    if (matrix->on_vector_unit) {
      visit_stage(*matrix->on_vector_unit);
    }
  }
}

/// Whether two tasks would be mapped alike, wherever their tensors lie within a memory.
bool same_work(const Task& a, const Task& b);

}  // namespace tpusim
