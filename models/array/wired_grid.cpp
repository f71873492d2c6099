// One cycle of a wired grid, in delta cycles:
//
//   0   step() drives the edges and raises the clock
//   1   every PE reads its inputs and writes its outputs; the clock is lowered
//   2   the south edge is sampled
#include <deque>
#include <string>

#include "models/array/fold_plan.h"
#include "models/array/pe_grid.h"
#include "models/array/wired_pe.h"

namespace tpusim {
namespace {

/// A signal with several drivers, of which one writes at a time. SystemC reports an error if two
/// write in the same delta cycle.
template <typename Value>
using SharedSignal = sc_core::sc_signal<Value, sc_core::SC_MANY_WRITERS>;

/// A PE and the signals that it drives.
struct Cell {
  Cell(const std::string& name, const MxuSpec& mxu)
      : pe(name.c_str(), mxu), east(mxu.planes), south(mxu.planes) {
    pe.control_out(control);
    pe.control_down(control_down);
    for (int64_t plane = 0; plane < mxu.planes; ++plane) {
      pe.planes[plane].east(east[plane]);
      pe.planes[plane].south(south[plane]);
    }
  }

  WiredPe pe;
  sc_core::sc_signal<PeControl> control;
  sc_core::sc_signal<PeControl> control_down;
  std::vector<sc_core::sc_signal<Word>> east;
  std::vector<sc_core::sc_signal<Word>> south;
};

class WiredGrid final : public sc_core::sc_module, public PeGrid {
 public:
  WiredGrid(const sc_core::sc_module_name& name, const MxuSpec& mxu)
      : sc_module(name),
        rows_(mxu.rows),
        cols_(mxu.cols),
        planes_(mxu.planes),
        rows_per_bus_(mxu.rows_per_bus()),
        sums_stay_(loop_mapping(mxu.dataflow).sums_stay()),
        west_(planes_ * rows_),
        north_(planes_ * cols_),
        buses_(planes_ * cols_ * mxu.buses_per_column()) {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t col = 0; col < cols_; ++col) {
        add_pe(mxu, row, col);
      }
    }
    SC_METHOD(on_clock);
    sensitive << clock_;
    dont_initialize();
  }

  void step(std::span<const GridCycle> cycles) override {
    const GridInputs& in = *cycles.front().in;
    GridOutputs& out = *cycles.front().out;
    corner_.write(in.control);
    for (size_t wire = 0; wire < in.west.size(); ++wire) {
      west_[wire].write(to_word(in.west[wire]));
    }
    // A stationary operand arrives on the column bus, and the sums start from zeros on the north
    // edge. Under output-stationary, the north edge carries an operand instead.
    for (size_t wire = 0; wire < in.north.size(); ++wire) {
      (sums_stay_ ? north_ : buses_)[wire].write(to_word(in.north[wire]));
    }
    out_ = &out;
    clock_.write(true);
  }

  [[nodiscard]] int settling_deltas() const override { return 3; }

  PeState pe(int64_t row, int64_t col) override { return cell(row, col).pe.state(); }

 private:
  SC_HAS_PROCESS(WiredGrid);

  Cell& cell(int64_t row, int64_t col) { return cells_[row * cols_ + col]; }

  void add_pe(const MxuSpec& mxu, int64_t row, int64_t col) {
    const std::string name = "pe_" + std::to_string(row) + "_" + std::to_string(col);
    WiredPe& pe = cells_.emplace_back(name, mxu).pe;
    pe.clock(clock_);
    if (col > 0) {
      pe.control_in(cell(row, col - 1).control);
    } else {
      pe.control_in(row > 0 ? cell(row - 1, 0).control_down : corner_);
    }
    for (int64_t index = 0; index < planes_; ++index) {
      WiredPe::Plane& plane = pe.planes[index];
      plane.bus(buses_[index * std::ssize(buses_) / planes_ + row / rows_per_bus_ * cols_ + col]);
      plane.west(col > 0 ? cell(row, col - 1).east[index] : west_[index * rows_ + row]);
      if (row > 0) {
        plane.north(cell(row - 1, col).south[index]);
      } else {
        plane.north(north_[index * cols_ + col]);
      }
    }
  }

  void on_clock() {
    if (clock_.read()) {
      clock_.write(false);
      return;
    }
    for (int64_t col = 0; col < cols_; ++col) {
      const Cell& bottom = cell(rows_ - 1, col);
      const bool valid = sums_stay_ ? drains(col) : (bottom.control_down.read() & kPeValid) != 0;
      out_->south[col] = from_word(sums_stay_ ? buses_[col].read() : bottom.south[0].read());
      out_->valid[col] = valid ? 1 : 0;
    }
    out_->control = cells_.back().control_down.read();
  }

  /// The wired OR of a column's drain bits.
  bool drains(int64_t col) {
    PeControl any = 0;
    for (int64_t row = 0; row < rows_; ++row) {
      any |= cell(row, col).control.read();
    }
    return (any & kPeDrain) != 0;
  }

  int64_t rows_;
  int64_t cols_;
  int64_t planes_;
  int64_t rows_per_bus_;
  bool sums_stay_;
  SharedSignal<bool> clock_;
  sc_core::sc_signal<PeControl> corner_;
  std::deque<sc_core::sc_signal<Word>> west_;
  std::deque<SharedSignal<Word>> north_;
  std::deque<SharedSignal<Word>> buses_;
  std::deque<Cell> cells_;
  GridOutputs* out_ = nullptr;
};

}  // namespace

std::unique_ptr<PeGrid> make_wired_grid(const MxuSpec& mxu) {
  return std::make_unique<WiredGrid>(sc_core::sc_gen_unique_name("grid"), mxu);
}

}  // namespace tpusim
