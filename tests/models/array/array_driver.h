// A test bench that submits blocks to a model of the arrays and notes when they finish.
#pragma once

#include <cstdint>
#include <ostream>
#include <random>
#include <vector>

#include "models/array/array_model.h"

namespace tpusim {

struct Submission {
  MatrixBlock block;
  Cycles stalls;
  /// Cycles after the previous submission.
  Cycles delay;
  /// Instead, the block is submitted from the callback that reports all earlier ones finished.
  bool when_idle = false;
};

struct Completion {
  Cycles end;
  PeriodicInterval streaming;

  bool operator==(const Completion&) const = default;
};

void PrintTo(const Completion& completion, std::ostream* out);

std::vector<Completion> run_blocks(MxuSpec mxu, MxuModel model,
                                   const std::vector<Submission>& submissions,
                                   GridObserver* observer = nullptr);

/// The engine's own output is the same everywhere, unlike that of the standard distributions.
inline int64_t draw(std::mt19937& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random()) % (high - low + 1);
}

/// It takes every operand type, each at some rate.
MxuSpec random_mxu(std::mt19937& random);

struct Arithmetic {
  DataType type = DataType::BFloat16;
  int64_t passes = 1;
};

Arithmetic random_arithmetic(std::mt19937& random);

}  // namespace tpusim
