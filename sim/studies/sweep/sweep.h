// A checked sweep, and the points that it stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <filesystem>
#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/studies/sweep/report/sweep_columns.h"
#include "sim/support/yaml.h"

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
  /// That of the sweep file, from which a path is taken.
  std::filesystem::path folder;
};
using Assignments = std::vector<Assignment>;

/// Each step sets the keys that move together.
using AxisChoices = std::vector<Assignments>;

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
  std::vector<AxisChoices> axes;
  /// Every key that an axis sets, in the file's order.
  std::vector<std::string> keys;
  std::vector<SweepLimit> limits;
  /// The axes vary the arrays or the on-chip memories. XLA's rules were made for one design of
  /// those, so a point that names no compiler has `best`.
  bool compiles_with_best = false;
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

/// Sets chip keys and options, of which a later replaces an earlier. Throws InputError if a value
/// is bad.
void assign(const Assignments& assignments, Point& point);

/// The values of `{from, to, step}` or `{from, to, times}`, which may carry units. They rise from
/// `from`, and include `to` if they land on it. Throws InputError.
std::vector<std::string> expand_range(const YamlNode& range);

/// Of `{column: most}` or `{column: {min, max}}`, once the axes are known. Throws InputError.
std::vector<SweepLimit> read_limits(const YamlNode& map, const Sweep& sweep);

/// Throws InputError if a workload fixes an option that an axis sweeps.
void check_overrides(Sweep& sweep);

/// Throws the InputError of the workload's first point, unless there is a point at which its
/// settings agree and it loads.
void check_workload(Sweep& sweep, size_t workload);

inline constexpr std::string_view kSweepFolder = "configs/sweeps";

/// Reads a bundled sweep by name or a sweep file by path. Throws InputError if a key or a value is
/// bad on its own, if a workload can run at no point, or if there are too many points.
Sweep load_sweep(const std::string& name_or_path);

}  // namespace tpusim
