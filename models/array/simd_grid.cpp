#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "models/array/fold_plan.h"
#include "models/array/grid_registers.h"
#include "models/array/pe_grid.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/array/simd_grid.cpp"
#include <hwy/foreach_target.h>  // Before any header that is compiled for each target.

#include "models/array/pe-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tpusim::HWY_NAMESPACE {

/// The steering bits (kPeSteering) lie on a few diagonals, which cross every SIMD vector but fill
/// none. So all PEs are first stepped in vectors as if they had no steering bits. The few PEs that
/// have some are stepped one by one on copies of their registers, and the copies then replace the
/// vector results. While one data type follows another through the grid, PEs whose arithmetic
/// differs from the middle diagonal's are patched in the same way.
template <bool SumsStay>
class SimdGrid final : public PeGrid {
 public:
  explicit SimdGrid(const MxuSpec& mxu)
      : planes_(make_planes(mxu)),
        registers_(planes_.front()),
        rows_per_bus_(mxu.rows_per_bus()),
        accumulator_(mxu.accumulator) {}

  void step(std::span<const GridCycle> cycles) override {
    for (GridRegisters& plane : planes_) {
      plane.begin(std::ssize(cycles));
    }
    steered_.clear();
    for (int64_t at = 0; at < std::ssize(cycles); ++at) {
      shift(at, *cycles[at].in);
      steer(at, *cycles[at].out);
    }
    // The registers of a band's PEs stay in the host's first-level cache.
    constexpr int64_t kPesInBand = 2048;
    const int64_t band = std::max<int64_t>(1, kPesInBand / registers_.pitch());
    for (int64_t first = 0; first < registers_.rows(); first += band) {
      const Rows rows{first, std::min(registers_.rows(), first + band)};
      if (is_quiet(rows, std::ssize(cycles))) {
        step_quiet(rows, std::ssize(cycles));
      } else {
        step_each_cycle(rows, cycles);
      }
    }
    for (int64_t at = 0; at < std::ssize(cycles); ++at) {
      seek(at);
      if constexpr (!SumsStay) {
        read_bottom_row(*cycles[at].out);
      }
    }
  }

  PeState pe(int64_t row, int64_t col) override {
    return {registers_.control()[row * registers_.row_delay() + col],
            registers_.eastbound(row)[col], registers_.southbound(row)[col],
            registers_.held(row)[col], registers_.shadow(row)[col]};
  }

 private:
  using Controls = hn::CappedTag<PeControl, GridRegisters::kMaxLanes>;

  static HWY_INLINE auto masked(const PeControl* from, PeControl mask) {
    return hn::And(hn::LoadU(Controls(), from), hn::Set(Controls(), mask));
  }

  struct Patch {
    float* target;
    float sum;
  };

  struct Rows {
    int64_t first;
    int64_t end;
  };

  struct Steered {
    int64_t cycle;
    int64_t diagonal;
  };

  static std::vector<GridRegisters> make_planes(const MxuSpec& mxu) {
    std::vector<GridRegisters> planes;
    while (std::ssize(planes) < mxu.planes) {
      planes.emplace_back(mxu);
    }
    return planes;
  }

  [[nodiscard]] PeControl usual_arithmetic() const {
    return registers_.control()[registers_.diagonals() / 2] & kPeInteger;
  }

  /// Records which diagonals have control bits that require their PEs to be stepped one by one.
  void steer(int64_t at, GridOutputs& out) {
    out.control = registers_.control()[registers_.diagonals() - 1];
    std::ranges::fill(out.valid, 0);
    const PeControl arithmetic = usual_arithmetic();
    for (int64_t diagonal = next_steered(0, arithmetic); diagonal < registers_.diagonals();
         diagonal = next_steered(diagonal + 1, arithmetic)) {
      steered_.push_back({at, diagonal});
    }
  }

  void seek(int64_t at) {
    for (GridRegisters& plane : planes_) {
      plane.seek(at);
    }
  }

  void shift(int64_t at, const GridInputs& in) {
    seek(at);
    registers_.control()[0] = in.control;
    for (int64_t index = 0; GridRegisters & plane : planes_) {
      for (int64_t row = 0; row < plane.rows(); ++row) {
        *plane.eastbound(row) = in.west[index * plane.rows() + row];
      }
      if constexpr (SumsStay) {
        std::copy_n(&in.north[index * plane.cols()], plane.cols(), plane.southbound(0));
      } else {
        std::fill_n(plane.southbound(0), plane.cols(), 0.0F);
      }
      ++index;
    }
  }

  /// The first diagonal, from `diagonal` on, that has a steering bit or whose arithmetic mode
  /// differs from `arithmetic`.
  [[nodiscard]] int64_t next_steered(int64_t diagonal, PeControl arithmetic) const {
    constexpr PeControl kMask = kPeSteering | kPeInteger;
    const PeControl* control = registers_.control();
    const auto width = static_cast<int64_t>(hn::Lanes(Controls()));
    while (diagonal + width <= registers_.diagonals() &&
           hn::AllTrue(Controls(), hn::Eq(masked(&control[diagonal], kMask),
                                          hn::Set(Controls(), arithmetic)))) {
      diagonal += width;
    }
    while (diagonal < registers_.diagonals() && (control[diagonal] & kMask) == arithmetic) {
      ++diagonal;
    }
    return diagonal;
  }

  void step_steered(int64_t diagonal, Rows rows, const GridInputs& in, GridOutputs& out) {
    const PeControl control = registers_.control()[diagonal];
    const int64_t delay = registers_.row_delay();
    const int64_t first = std::max(rows.first, ceil_div(diagonal - registers_.cols() + 1, delay));
    const int64_t end = std::min(rows.end, diagonal / delay + 1);
    if (first >= end) {
      return;
    }
    const size_t first_patch = patches_.size();
    patches_.resize(first_patch + (end - first));
    for (size_t index = 0; index < planes_.size(); ++index) {
      GridRegisters& plane = planes_[index];
      const PeControl own = plane_control(control, index, planes_.size());
      const float* buses = &in.north[index * in.north.size() / planes_.size()];
      for (int64_t row = first, bus = first / rows_per_bus_; row < end; ++row) {
        const int64_t col = diagonal - row * delay;
        bus += row == (bus + 1) * rows_per_bus_ ? 1 : 0;
        PeRegisters pe{plane.eastbound(row) + col,
                       plane.southbound(row) + col,
                       plane.held(row) + col,
                       (SumsStay ? registers_ : plane).shadow(row) + col,
                       &buses[bus * plane.cols() + col],
                       &out.south[col]};
        float*& sum = SumsStay ? pe.held : pe.southbound;
        Patch& patch = patches_[first_patch + (row - first)];
        if (index == 0) {
          patch = {sum, *sum};
        }
        sum = &patch.sum;
        step_pe<SumsStay>(OnePe(), own, accumulator_, pe);
      }
    }
    if ((control & kPeDrain) != 0) {
      std::fill_n(&out.valid[diagonal - (end - 1)], end - first, 1);
    }
  }

  void step_each_cycle(Rows rows, std::span<const GridCycle> cycles) {
    auto steered = steered_.begin();
    for (int64_t at = 0; at < std::ssize(cycles); ++at) {
      seek(at);
      for (; steered != steered_.end() && steered->cycle == at; ++steered) {
        step_steered(steered->diagonal, rows, *cycles[at].in, *cycles[at].out);
      }
      const bool adds_in_fp32 =
          accumulator_ == SumType::Float32 && usual_arithmetic() != kPeInteger;
      for (GridRegisters& plane : planes_) {
        for (int64_t row = rows.first; row < rows.end; ++row) {
          if (adds_in_fp32) {
            step_sums(plane, row, 1);
          } else {
            step_sums(plane, row, 1, usual_arithmetic(), accumulator_);
          }
        }
      }
      for (const Patch& patch : patches_) {
        *patch.target = patch.sum;
      }
      patches_.clear();
    }
  }

  /// Whether the band's PEs have one stage, and do nothing but add products in fp32 in all of these
  /// cycles.
  bool is_quiet(Rows rows, int64_t cycles) {
    if (registers_.row_delay() > 1 || accumulator_ != SumType::Float32) {
      return false;
    }
    for (int64_t at = 0; at < cycles; ++at) {
      seek(at);
      if (usual_arithmetic() == kPeInteger) {
        return false;
      }
    }
    return planes_.size() == 1 && std::ranges::none_of(steered_, [&](const Steered& steered) {
             return steered.diagonal >= rows.first &&
                    steered.diagonal < rows.end + registers_.cols() - 1;
           });
  }

  /// Steps a band for which is_quiet() holds, following each row of sums through all of its cycles
  /// in the band.
  void step_quiet(Rows rows, int64_t cycles) {
    seek(0);
    for (int64_t row = rows.first; row < rows.end; ++row) {
      step_sums(registers_, row, SumsStay ? cycles : std::min(cycles, rows.end - row));
    }
    for (int64_t at = 1; !SumsStay && at < cycles; ++at) {
      seek(at);
      step_sums(registers_, rows.first, std::min(cycles - at, rows.end - rows.first));
    }
  }

  /// Steps the sums that are now in `row` through `cycles` cycles, keeping them in the host's
  /// registers. They move down one row a cycle, except under output-stationary.
  HWY_INLINE void step_sums(GridRegisters& plane, int64_t row, int64_t cycles,
                            PeControl arithmetic = 0, SumType accumulator = SumType::Float32) {
    const hn::CappedTag<float, GridRegisters::kMaxLanes> lanes;
    const auto width = static_cast<int64_t>(hn::Lanes(lanes));
    const int64_t pitch = plane.pitch();
    const int64_t east_step = SumsStay ? -1 : plane.east_pitch() - 1;
    float* sums = SumsStay ? registers_.held(row) : registers_.southbound(row);
    const float* eastbound = plane.eastbound(row);
    float* factors = SumsStay ? plane.southbound(row) : plane.held(row);
    // An addition waits for the one before it, so several vectors of sums are stepped side by side.
    const auto step_vectors = [&]<size_t... Vector>(int64_t col, std::index_sequence<Vector...>)
        HWY_ATTR __attribute__((always_inline)) {
      const auto start = [&](size_t vector) { return col + static_cast<int64_t>(vector) * width; };
      std::array<std::array<float, GridRegisters::kMaxLanes>, sizeof...(Vector)> own;
      (hn::StoreU(hn::LoadU(lanes, sums + start(Vector)), lanes, own[Vector].data()), ...);
      for (int64_t at = 0; at < cycles; ++at) {
        float* factor = factors + at * (SumsStay ? -pitch : pitch);
        (step_pe<SumsStay>(lanes, arithmetic, accumulator,
                           {eastbound + start(Vector) + at * east_step,
                            SumsStay ? factor + start(Vector) : own[Vector].data(),
                            SumsStay ? own[Vector].data() : factor + start(Vector)}),
         ...);
      }
      (hn::StoreU(hn::LoadU(lanes, own[Vector].data()), lanes, sums + start(Vector)), ...);
    };
    constexpr int64_t kVectors = 4;
    int64_t col = 0;
    for (; col + kVectors * width <= pitch; col += kVectors * width) {
      step_vectors(col, std::make_index_sequence<kVectors>());
    }
    for (; col < pitch; col += width) {
      step_vectors(col, std::make_index_sequence<1>());
    }
  }

  void read_bottom_row(GridOutputs& out) {
    const int64_t bottom = registers_.stages() - 1;
    std::copy_n(registers_.stage(bottom), registers_.cols(), out.south.begin());
    const auto width = static_cast<int64_t>(hn::Lanes(Controls()));
    const PeControl* control = &registers_.control()[bottom];
    int64_t col = 0;
    for (; col + width <= registers_.cols(); col += width) {
      hn::StoreU(masked(control + col, kPeValid), Controls(), &out.valid[col]);
    }
    for (; col < registers_.cols(); ++col) {
      out.valid[col] = control[col] & kPeValid;
    }
  }

  std::vector<GridRegisters> planes_;
  /// The first plane, which also has the control bits and the sums.
  GridRegisters& registers_;
  int64_t rows_per_bus_;
  SumType accumulator_;
  std::vector<Patch> patches_;
  std::vector<Steered> steered_;
};

std::unique_ptr<PeGrid> make_grid(const MxuSpec& mxu) {
  if (loop_mapping(mxu.dataflow).sums_stay()) {
    return std::make_unique<SimdGrid<true>>(mxu);
  }
  return std::make_unique<SimdGrid<false>>(mxu);
}

}  // namespace tpusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tpusim {
namespace {

struct Target {
  std::string_view name;
  std::unique_ptr<PeGrid> (*make)(const MxuSpec&);
};

/// The SIMD targets that the host supports. Highway's own dispatch is avoided, because its library
/// spends 10 ms calibrating a timer when it loads.
std::vector<Target> host_targets() {
  std::vector<Target> targets;
#if HWY_ARCH_X86
  const bool sse4 = __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("sse4.2");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  const auto add = [&](bool supported, Target target) {
    if (supported && target.make != nullptr) {
      targets.push_back(target);
    }
  };
  add(avx512, {"avx512", HWY_CHOOSE_AVX3(make_grid)});
  add(avx2, {"avx2", HWY_CHOOSE_AVX2(make_grid)});
  add(sse4, {"sse4", HWY_CHOOSE_SSE4(make_grid)});
#endif
  targets.push_back({"baseline", &HWY_STATIC_DISPATCH(make_grid)});
  return targets;
}

Target& chosen_target() {
  static Target chosen = host_targets().front();
  return chosen;
}

}  // namespace

std::vector<std::string_view> simd_targets() {
  std::vector<std::string_view> names;
  for (const Target& target : host_targets()) {
    names.push_back(target.name);
  }
  return names;
}

void use_simd_target(std::string_view name) {
  const std::vector<Target> targets = host_targets();
  const auto found = std::ranges::find(targets, name, &Target::name);
  if (found == targets.end()) {
    throw std::invalid_argument("this host has no such SIMD target");
  }
  chosen_target() = *found;
}

std::unique_ptr<PeGrid> make_simd_grid(const MxuSpec& mxu) { return chosen_target().make(mxu); }

}  // namespace tpusim
#endif
