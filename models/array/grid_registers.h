#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/array/grid_ports.h"

namespace tpusim {

/// The registers of a PE grid, with one array for each kind of register. A value that moves from PE
/// to PE is not copied: the array's origin slides in the opposite direction instead. This lets a
/// band of rows be stepped through several cycles before the band below it.
class GridRegisters {
 public:
  /// Rows are padded to a multiple of this, so that they are whole vectors.
  static constexpr int64_t kMaxLanes = 16;

  explicit GridRegisters(const MxuSpec& mxu);

  /// Makes room for the origin to slide for `cycles` cycles, at most kMaxCyclesPerStep.
  void begin(int64_t cycles);
  /// Selects the registers of one of the cycles reserved by begin(), counted from 0. The caller
  /// fills in the inputs: the first control register, the first column and the top row.
  void seek(int64_t cycle) { origin_ = first_origin_ - cycle; }

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t cols() const { return cols_; }
  [[nodiscard]] int64_t row_delay() const { return row_delay_; }
  /// The registers that a sum passes on its way down a column.
  [[nodiscard]] int64_t stages() const { return rows_ * row_delay_; }
  [[nodiscard]] int64_t diagonals() const { return stages() + cols_ - 1; }
  /// The distance, in floats, between the registers of consecutive rows.
  [[nodiscard]] int64_t pitch() const { return pitch_; }
  [[nodiscard]] int64_t east_pitch() const { return pitch_ + kSlide; }

  /// The control register of PE (r, c) is element r x row_delay() + c, since all PEs on a diagonal
  /// hold the same bits.
  PeControl* control() { return &control_[origin_]; }
  float* eastbound(int64_t row) { return &eastbound_[origin_ + row * east_pitch()]; }
  float* stage(int64_t index) { return &southbound_[(origin_ + index) * pitch_]; }
  /// The first of the row's stages, in which the PE adds its product.
  float* southbound(int64_t row) { return stage(row * row_delay_); }
  float* held(int64_t row) { return &held_[row * pitch_]; }
  float* shadow(int64_t row) { return &shadow_[row * pitch_]; }

 private:
  /// The number of cycles for which the origin can slide before the registers must be copied back.
  static constexpr int64_t kSlide = 8 * kMaxCyclesPerStep + kMaxLanes;

  struct FreeFloats {
    void operator()(float* floats) const;
  };
  using Floats = std::unique_ptr<float[], FreeFloats>;

  /// Allocates zeros, aligned to the widest SIMD vector.
  static Floats zeros(int64_t count);

  int64_t rows_;
  int64_t cols_;
  int64_t row_delay_;
  int64_t pitch_;
  int64_t origin_ = kSlide;
  int64_t first_origin_ = kSlide;
  std::vector<PeControl> control_;
  Floats eastbound_;
  Floats southbound_;
  Floats held_;
  Floats shadow_;
};

}  // namespace tpusim
