// A plain matmul or convolution.
#include <optional>
#include <utility>

#include "models/array/fold_plan.h"
#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/matmul/lower_matrix.h"
#include "sim/compiler/matmul/matmul_task.h"
#include "sim/compiler/matmul/nest_search.h"
#include "sim/compiler/matmul/tile_copies.h"

namespace tpusim {
namespace {

class MatrixTask final : public MatmulTask {
 public:
  MatrixTask(FusedMatmul matmul, std::optional<Stage> on_vector_unit)
      : MatmulTask(std::move(matmul)), on_vector_unit_(std::move(on_vector_unit)) {}

  [[nodiscard]] std::shared_ptr<Task> clone() const override {
    return std::make_shared<MatrixTask>(*this);
  }
  [[nodiscard]] bool same_work(const Task& task) const override {
    const auto* other = dynamic_cast<const MatrixTask*>(&task);
    return other != nullptr && matmul().same_work(other->matmul()) &&
           on_vector_unit_.has_value() == other->on_vector_unit_.has_value();
  }
  void edit_streams(const StreamEditor& edit) override {
    MatmulTask::edit_streams(edit);
    if (on_vector_unit_) {
      for_each_stream(*on_vector_unit_, edit);
    }
  }
  void search_tilings(const TilingSearch& search) const override {
    search_matmul(matmul(), search);
  }
  void lower(const Tiling& tiling, const PerSide<Bytes>& prefetched, const ChipConfig& chip,
             KernelBuilder& builder) const override {
    lower_tiles(matmul(), tiling, chip, MatrixRings(matmul(), tiling, builder), {prefetched},
                builder);
  }

  [[nodiscard]] TaskPtr on_vector_unit() const override {
    return on_vector_unit_ ? vector_task(*on_vector_unit_) : nullptr;
  }

  /// Twice the VMEM that would hold all of the task's tensors at once.
  [[nodiscard]] Room ample_scratch(const VmemSpec& vmem) const override {
    Room room;
    for (const Side side : kSides) {
      const Operand& operand = matmul().nest.operands[side];
      const Bytes tiles =
          side == Side::Out
              ? Bytes(elements_in(operand.bytes(), operand.element_bits)) * matmul().nest.sum_bytes
              : operand.bytes();
      room += vmem.room_for(matmul().buffer(side), tiles) +
              vmem.room_for(Payload::Activations, matmul().stages[side].buffer_bytes(1, 1));
    }
    return room * 2;
  }

  [[nodiscard]] std::optional<TiledInput> prefetchable(Side input) const override {
    const Operand& operand = matmul().nest.operands[input];
    if (!operand.is_stored) {
      return std::nullopt;
    }
    return TiledInput{matmul().tensors[input], operand.bytes()};
  }
  [[nodiscard]] Bytes prefetched_in_tiles(const Tiling& tiling, Side input,
                                          Bytes prefetched) const override {
    return sum_of_tile_shares(matmul(), tiling, input, prefetched);
  }
  [[nodiscard]] BlockValues values() const override { return matmul().values; }

  /// Unless folds overlap, a tile that cuts the streamed loop also cuts the folds short.
  [[nodiscard]] std::optional<TilingPin> whole_folds(const Tiling& tiling,
                                                     const MxuSpec& mxu) const override {
    const Loop streamed = loop_mapping(mxu.dataflow).time;
    const Role role =
        streamed == Loop::K
            ? Role::K
            : own_role((streamed == Loop::M) != tiling.swapped ? Side::Lhs : Side::Rhs);
    const std::vector<Axis>& axes = matmul().nest.axes;
    TilingPin whole{.swapped = tiling.swapped, .whole_folds = true};
    bool is_cut = tiling.is_below_array;
    for (size_t i = 0; !mxu.overlap && i < axes.size(); ++i) {
      whole.tile[i] = axes[i].role == role ? axes[i].extent : 0;
      is_cut |= tiling.tile[i] < whole.tile[i];
    }
    return is_cut ? std::optional(whole) : std::nullopt;
  }

 private:
  /// A depthwise convolution may instead run on the vector unit, as this stage.
  std::optional<Stage> on_vector_unit_;
};

}  // namespace

TaskPtr make_matrix_task(const TaskSource& source) {
  const FusedGroup& group = source.group();
  if (!group.matrix ||
      (source.chip.compiler.depthwise_ops > 0 && is_depthwise(source.graph, source.main()))) {
    return nullptr;
  }
  std::optional<Stage> on_vector_unit;
  if (source.chip.compiler.depthwise_on_vector && is_depthwise(source.graph, source.main())) {
    on_vector_unit = vector_stage(source, group.ops, group.reads, group.writes);
  }
  return std::make_shared<MatrixTask>(fuse_matmul(source), std::move(on_vector_unit));
}

}  // namespace tpusim
