#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "models/array/grid_observer.h"

namespace tpusim {

/// Keeps every register and edge signal of every cycle.
class GridRecorder : public GridObserver {
 public:
  /// Which NaN a sum of two gives is the compiler's choice, so among floats all count as one.
  explicit GridRecorder(bool floats = true) : floats_(floats) {}

  void on_cycle(const GridSnapshot& now) override {
    std::vector<uint32_t>& words = cycles_[now.cycle.count()];
    const auto keep = [&](const std::vector<float>& values) {
      for (const float value : values) {
        words.push_back(floats_ && std::isnan(value) ? ~0U : std::bit_cast<uint32_t>(value));
      }
    };
    for (int64_t array = 0; array < std::ssize(now.grids); ++array) {
      const GridInputs& in = now.inputs[array];
      const GridOutputs& out = now.outputs[array];
      keep(in.west);
      keep(in.north);
      keep(out.south);
      words.insert(words.end(), out.valid.begin(), out.valid.end());
      words.insert(words.end(), {in.control, out.control});
      for (int64_t row = 0; row < std::ssize(in.west); ++row) {
        for (int64_t col = 0; col < std::ssize(out.south); ++col) {
          const PeState pe = now.pe(array, row, col);
          keep({pe.eastbound, pe.southbound, pe.held, pe.shadow});
          words.push_back(pe.control);
        }
      }
    }
  }

  [[nodiscard]] int64_t cycles() const { return std::ssize(cycles_); }

  [[nodiscard]] testing::AssertionResult matches(const GridRecorder& other) const {
    if (cycles_.empty() || cycles() != other.cycles()) {
      return testing::AssertionFailure() << cycles() << " cycles against " << other.cycles();
    }
    const auto differs = std::ranges::mismatch(cycles_, other.cycles_).in1;
    if (differs != cycles_.end()) {
      return testing::AssertionFailure() << "the first difference is in cycle " << differs->first;
    }
    return testing::AssertionSuccess();
  }

 private:
  bool floats_;
  std::map<int64_t, std::vector<uint32_t>> cycles_;
};

}  // namespace tpusim
