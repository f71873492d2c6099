#include "models/array/grid_registers.h"

#include <algorithm>
#include <new>

#include "models/numerics/integer.h"

namespace tpusim {
namespace {

hwy::AlignedFreeUniquePtr<float[]> zeros(int64_t count) {
  auto floats = hwy::AllocateAligned<float>(count);
  if (!floats) {
    throw std::bad_alloc();
  }
  std::fill_n(floats.get(), count, 0.0F);
  return floats;
}

}  // namespace

GridRegisters::GridRegisters(int64_t rows, int64_t cols)
    : rows_(rows),
      cols_(cols),
      pitch_(round_up(cols, kMaxLanes)),
      control_(rows + cols - 1),
      eastbound_(zeros(checked_mul(2 * rows, pitch_))),
      southbound_(zeros(rows * pitch_)),
      held_(zeros(rows * pitch_)),
      shadow_(zeros(rows * pitch_)) {}

void GridRegisters::shift_control(PeControl corner) {
  std::shift_right(control_.begin(), control_.end(), 1);
  control_.front() = corner;
}

void GridRegisters::shift_east(const std::vector<float>& west) {
  if (east_origin_ == 0) {
    east_origin_ = rows_ * pitch_;
    std::copy_n(eastbound_.get(), east_origin_, eastbound(0));
  }
  --east_origin_;
  // What slid off the end of one row is now at the start of the next, and is overwritten.
  for (int64_t row = 0; row < rows_; ++row) {
    *eastbound(row) = west[row];
  }
}

float* GridRegisters::shift_south() {
  top_row_ = (top_row_ == 0 ? rows_ : top_row_) - 1;
  return southbound(0);
}

}  // namespace tpusim
