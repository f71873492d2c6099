#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "models/array/grid_ports.h"

namespace tpusim {

/// The registers of a PE grid, an array for each kind. A shift moves the origin of an array and
/// leaves its contents where they are.
class GridRegisters {
 public:
  /// Rows are padded to a multiple of this, so that they are whole vectors.
  static constexpr int64_t kMaxLanes = 16;

  GridRegisters(int64_t rows, int64_t cols);

  /// Each moves its registers on by one PE. The last returns the new top row, for the caller to
  /// fill.
  void shift_control(PeControl corner);
  void shift_east(const float* west);
  float* shift_south();

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t cols() const { return cols_; }
  /// From the start of one row's registers to the next's.
  [[nodiscard]] int64_t pitch() const { return pitch_; }
  /// The first row whose southbound registers do not follow those of the row above.
  [[nodiscard]] int64_t seam() const { return rows_ - top_row_; }
  /// The control register of PE (r, c) is element r + c: those of a diagonal are always equal.
  [[nodiscard]] const std::vector<PeControl>& control() const { return control_; }

  float* eastbound(int64_t row) { return &eastbound_[east_origin_ + row * pitch_]; }
  float* southbound(int64_t row) {
    const int64_t slot = top_row_ + row;
    return &southbound_[(slot < rows_ ? slot : slot - rows_) * pitch_];
  }
  float* held(int64_t row) { return &held_[row * pitch_]; }
  float* shadow(int64_t row) { return &shadow_[row * pitch_]; }

 private:
  struct FreeFloats {
    void operator()(float* floats) const;
  };
  using Floats = std::unique_ptr<float[], FreeFloats>;

  /// Aligned to the widest vector.
  static Floats zeros(int64_t count);

  int64_t rows_;
  int64_t cols_;
  int64_t pitch_;
  int64_t east_origin_ = 0;
  int64_t top_row_ = 0;
  std::vector<PeControl> control_;
  Floats eastbound_;   ///< A window that slides down a buffer twice its size
  Floats southbound_;  ///< A ring of rows
  Floats held_;
  Floats shadow_;
};

}  // namespace tpusim
