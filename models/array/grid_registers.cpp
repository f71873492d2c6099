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

GridRegisters::GridRegisters(const MxuSpec& mxu)
    : rows_(mxu.rows),
      cols_(mxu.cols),
      row_delay_(mxu.row_delay()),
      pitch_(round_up(cols_, kMaxLanes)),
      control_(kSlide + diagonals()),
      eastbound_(zeros(checked_mul(rows_, east_pitch()))),
      southbound_(zeros((kSlide + stages()) * pitch_)),
      held_(zeros(rows_ * pitch_)),
      shadow_(zeros(rows_ * pitch_)) {}

void GridRegisters::begin(int64_t cycles) {
  if (origin_ < cycles) {
    const int64_t back = kSlide - origin_;
    const auto slide = [](auto* first, int64_t count, int64_t by) {
      std::copy_backward(first, first + count, first + count + by);
    };
    slide(control(), diagonals(), back);
    for (int64_t row = 0; row < rows_; ++row) {
      slide(eastbound(row), pitch_, back);
    }
    slide(stage(0), stages() * pitch_, back * pitch_);
    origin_ = kSlide;
  }
  first_origin_ = origin_ - 1;
}

}  // namespace tpusim
