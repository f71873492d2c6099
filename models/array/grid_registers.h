#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/array/grid_ports.h"

namespace tpusim {

/// The registers of a PE grid, an array for each kind. What moves from PE to PE stays where it is
/// in memory, and the array's origin slides the other way. So a band of rows can be stepped through
/// several cycles before the band below it is.
class GridRegisters {
 public:
  /// Rows are padded to a multiple of this, so that they are whole vectors.
  static constexpr int64_t kMaxLanes = 16;

  GridRegisters(int64_t rows, int64_t cols);

  /// Makes room for the next cycles, at most kMostCyclesAtOnce.
  void begin(int64_t cycles);
  /// The registers are now those of this one of them, counted from 0. The caller fills in what
  /// enters: the first control register, the first column and the top row.
  void seek(int64_t cycle) { origin_ = first_origin_ - cycle; }

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t cols() const { return cols_; }
  [[nodiscard]] int64_t diagonals() const { return rows_ + cols_ - 1; }
  /// From the start of one row's registers to the next's.
  [[nodiscard]] int64_t pitch() const { return pitch_; }
  [[nodiscard]] int64_t east_pitch() const { return pitch_ + kSlide; }

  /// The control register of PE (r, c) is element r + c: those of a diagonal are always equal.
  PeControl* control() { return &control_[origin_]; }
  float* eastbound(int64_t row) { return &eastbound_[origin_ + row * east_pitch()]; }
  float* southbound(int64_t row) { return &southbound_[(origin_ + row) * pitch_]; }
  float* held(int64_t row) { return &held_[row * pitch_]; }
  float* shadow(int64_t row) { return &shadow_[row * pitch_]; }

 private:
  /// The cycles for which the origin can slide before all is copied back.
  static constexpr int64_t kSlide = 8 * kMostCyclesAtOnce + kMaxLanes;

  struct FreeFloats {
    void operator()(float* floats) const;
  };
  using Floats = std::unique_ptr<float[], FreeFloats>;

  /// Aligned to the widest vector.
  static Floats zeros(int64_t count);

  int64_t rows_;
  int64_t cols_;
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
