// The part of the Task interface that plain and grouped matmuls implement alike.
#pragma once

#include <utility>

#include "sim/compiler/matmul/fused_matmul.h"
#include "sim/compiler/tasks/task.h"

namespace tpusim {

class MatmulTask : public Task {
 public:
  explicit MatmulTask(FusedMatmul matmul) : matmul_(std::move(matmul)) {}

  [[nodiscard]] const FusedMatmul& matmul() const { return matmul_; }

  void visit_streams(const StreamVisitor& visit) const override;
  void edit_streams(const StreamEditor& edit) override;
  void narrow(const Cut& cut, int64_t index) override;
  void narrow_to_grid(const Cut& cut) override;
  [[nodiscard]] const LoopNest* loops() const override { return &matmul_.nest; }
  [[nodiscard]] std::string describe(const Tiling& tiling) const override;
  [[nodiscard]] CoreMapping mapping_of(const Tiling& tiling) const override;
  [[nodiscard]] std::optional<TileBlock> tile_block(const Tiling& tiling,
                                                    const ChipConfig& chip) const override;
  [[nodiscard]] std::optional<TilingPin> whole_folds(const Tiling& tiling,
                                                     const MxuSpec& mxu) const override;

 private:
  FusedMatmul matmul_;
};

}  // namespace tpusim
