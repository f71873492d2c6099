// A checked sweep, and the points that it stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/engine/run_options.h"

namespace tpusim {

/// The results of a sweep are merged in memory, at a few KB a point.
inline constexpr size_t kMaxSweepPoints = 100'000;

/// The key that chooses a whole chip.
inline constexpr std::string_view kChipAxis = "chip";

/// A chip key, an option or `chip`, with a value that is valid on its own.
struct Assignment {
  std::string key;
  std::string text;
  /// "file:line"
  std::string place;
};
using Assignments = std::vector<Assignment>;

/// Each step sets the keys that move together.
using Axis = std::vector<Assignments>;

struct SweepChip {
  /// As the file has it.
  std::string name;
  ChipConfig config;
};

struct SweepWorkload {
  std::string label;
  /// What load_workload takes.
  std::string source;
  Assignments options;
};

struct Sweep {
  std::string description;
  /// The first serves every point that names none.
  std::vector<SweepChip> chips;
  std::vector<SweepWorkload> workloads;
  /// For every point, unless its workload or an axis says otherwise.
  Assignments fixed;
  std::vector<Axis> axes;
  /// Every key that an axis sets, in the file's order.
  std::vector<std::string> keys;
  std::vector<std::string> warnings;

  /// Combinations of the axes' steps.
  [[nodiscard]] size_t designs() const;
  [[nodiscard]] size_t points() const { return designs() * workloads.size(); }
};

struct Point {
  size_t workload = 0;
  /// Neither has been checked as a whole.
  ChipConfig chip;
  RunOptions options;
  /// One for each of Sweep::keys.
  std::vector<std::string> values;
};

/// Points go workload by workload, and the last axis moves fastest.
Point make_point(const Sweep& sweep, size_t index);

/// Throws InputError if the point's settings are impossible together.
void check_point(const Point& point);

/// Sets a chip key or an option. Throws InputError if the value is bad.
void assign(const Assignment& assignment, Point& point);

}  // namespace tpusim
