// The error of the simulator on the measurements that are nearest to a run.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"

namespace tpusim {

// clang-format off
enum class WorkKind : uint8_t {
  Matmul, Vector, Attention, Convolution, Inference, Prefill, Decode, Experts, Training, ShardedTraining,
};
// clang-format on

/// The rows of one table of measurements that are on one chip.
struct MeasuredError {
  std::string_view table;
  /// The preset's name.
  std::string_view chip;
  /// The kinds of work for which these are the nearest measurements.
  std::vector<WorkKind> kinds;
  /// What was measured, in a few words.
  std::string_view subject;
  int64_t rows = 0;
  /// The mean error with the values that calibration gives when it leaves this table out.
  double mean = 0;
  /// Those values, where they are not the preset's: KEY=VALUE, with spaces between.
  std::string_view left_out_keys;
};

std::span<const MeasuredError> measured_errors();

struct Accuracy {
  double mean_error = 0;
  int64_t rows = 0;
  /// The names of the tables, with commas between.
  std::string tables;
  /// Such as "matmuls on tpu-v4".
  std::string subject;
};

/// Nothing if a key that bears on time sets the chip apart from every measured one, or if no
/// such work was measured on it.
std::optional<Accuracy> nearest_accuracy(const ChipConfig& chip, WorkKind kind);

/// Such as "on 27 measured matmuls on tpu-v5e", or words that say that there are none.
std::string describe_accuracy(const std::optional<Accuracy>& accuracy);

}  // namespace tpusim
