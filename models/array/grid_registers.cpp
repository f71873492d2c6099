#include "models/array/grid_registers.h"

#include <algorithm>
#include <new>

#include "models/base/integer.h"

namespace tpusim {
namespace {

constexpr std::align_val_t kAlignment{GridRegisters::kMaxLanes * sizeof(float)};

}  // namespace

void GridRegisters::FreeFloats::operator()(float* floats) const {
  operator delete[](floats, kAlignment);
}

GridRegisters::Floats GridRegisters::zeros(int64_t count) {
  return Floats(new (kAlignment) float[count]());
}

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

void GridRegisters::shift_east(const float* west) {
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
