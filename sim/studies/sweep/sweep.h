// A checked sweep, and the points that it expands to.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <filesystem>
#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/studies/serving/serving.h"
#include "sim/studies/sweep/report/sweep_columns.h"
#include "sim/support/yaml.h"

namespace tpusim {

/// The results of a sweep are merged in memory, at a few KB a point.
inline constexpr size_t kMaxSweepPoints = 100'000;

/// The most designs that the axes of a search may span.
inline constexpr size_t kMaxSearchedDesigns = 10'000'000'000'000;

/// The key that chooses a whole chip.
inline constexpr std::string_view kChipAxis = "chip";

/// A chip key, an option or `chip`, with a value that is valid on its own.
struct Assignment {
  std::string key;
  std::string text;
  /// "file:line"
  std::string place;
  /// The sweep file's folder, against which a relative path is resolved.
  std::filesystem::path folder;
};
using Assignments = std::vector<Assignment>;

/// The steps of one axis. Each step sets one key, or several that vary together.
using AxisChoices = std::vector<Assignments>;

struct SweepChip {
  /// The chip's name or path, as the sweep file gives it.
  std::string name;
  ChipConfig config;
};

struct SweepWorkload {
  std::string label;
  /// The name or path to pass to load_workload().
  std::string source;
  Assignments options;
};

struct Sweep {
  std::string description;
  /// The first chip is used by every point that names no chip.
  std::vector<SweepChip> chips;
  std::vector<SweepWorkload> workloads;
  /// Assignments for every point. A workload's options and the axes override them.
  Assignments fixed;
  std::vector<AxisChoices> axes;
  /// Every key that an axis sets, in the file's order.
  std::vector<std::string> keys;
  std::vector<SweepLimit> limits;
  std::optional<SweepSearch> search;
  /// Whether any point is served.
  bool serves = false;
  /// Whether a point that names no compiler uses `best`. It does if the axes vary the arrays or the
  /// on-chip memories, because XLA's rules were made for one design of that hardware.
  bool compiles_with_best = false;
  std::vector<std::string> warnings;

  /// The number of designs. A design is a combination of one step from each axis.
  [[nodiscard]] size_t designs() const;
  [[nodiscard]] size_t points() const { return designs() * workloads.size(); }
};

struct Point {
  size_t workload = 0;
  /// The chip and the options have not been checked as a whole; check_point() does that.
  ChipConfig chip;
  RunOptions options;
  /// Set if the point has an option of serving.
  std::optional<ServingRequest> serving;
  /// The point's batch is `max`, and has yet to be found.
  bool seeks_batch = false;
  /// The value of each of Sweep::keys at this point.
  std::vector<std::string> values;
};

/// Points are numbered workload by workload, and within a workload the last axis varies fastest.
Point make_point(const Sweep& sweep, size_t index);

/// The first point that differs from this one only in what things cost. Such points share their
/// program and its simulation.
size_t first_alike_point(const Sweep& sweep, size_t index);

/// The options with which the point runs, with a batch of `max` replaced by a number. Throws
/// InputError.
RunOptions options_to_run(const Point& point);

/// The designs that are checked before anything runs: all of them or, for a search, an even sample
/// and every step of each axis.
std::vector<size_t> checked_designs(const Sweep& sweep);

/// One design for each combination of steps of the axes that set options or the chip. Throws
/// InputError if there are more than kMaxSweepPoints.
std::vector<size_t> designs_of_options(const Sweep& sweep);

/// Throws InputError if the point's settings are impossible together.
void check_point(const Point& point);

/// Sets the point's chip keys and options. A later assignment replaces an earlier one. Throws
/// InputError if a value is bad.
void assign(const Assignments& assignments, Point& point);

/// The values of `{from, to, step}` or `{from, to, times}`, which may carry units. The values rise
/// from `from`, and include `to` if the sequence reaches it exactly. Throws InputError.
std::vector<std::string> expand_range(const YamlNode& range);

/// Reads limits of the form `{column: max}` or `{column: {min, max}}`. The sweep's axes must have
/// been read. Throws InputError.
std::vector<SweepLimit> read_limits(const YamlNode& map, const Sweep& sweep);

/// Reads `{minimize: column, points, seed}`, or the same with `maximize`. The sweep's workloads and
/// axes must have been read. Throws InputError.
SweepSearch read_search(const YamlNode& map, const Sweep& sweep);

/// Throws InputError if a workload fixes an option that an axis sweeps.
void check_overrides(Sweep& sweep);

/// Checks that the workload has at least one point whose settings are consistent and at which it
/// loads. Otherwise throws the InputError of its first point.
void check_workload(Sweep& sweep, size_t workload);

inline constexpr std::string_view kSweepFolder = "configs/sweeps";

/// Reads a bundled sweep by name or a sweep file by path. Throws InputError if a key or a value is
/// bad on its own, if a workload can run at no point, or if there are too many points.
Sweep load_sweep(const std::string& name_or_path);

}  // namespace tpusim
