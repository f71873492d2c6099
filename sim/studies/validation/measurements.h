// Tables of times measured on real chips.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

inline constexpr std::string_view kMeasuredFolder = "traces/measured";

/// One row, with its text as the table has it.
struct Measurement {
  int line = 0;
  std::string workload;
  /// The chip on which the time was measured, or empty if the table does not say.
  std::string chip;
  std::string options;
  double microseconds = 0;
  /// Whether the presets were fitted to this row. If the table has no column that says so, the 1st,
  /// 3rd, 5th... rows are calibration rows.
  bool is_calibration = false;
};

struct MeasurementTable {
  /// A bundled table's name, or the path that the user gave.
  std::string name;
  /// Never empty.
  std::vector<Measurement> rows;

  /// The row's location for messages: "name:line".
  [[nodiscard]] std::string place(const Measurement& row) const;
  /// The row's workload and chip, in the form that `tpusim run` takes. A relative path is resolved
  /// against the table's folder.
  [[nodiscard]] std::string workload_source(const Measurement& row) const;
  [[nodiscard]] std::string chip_source(const Measurement& row) const;
};

/// A bundled table by name, or a CSV file. Throws InputError.
MeasurementTable read_measurements(const std::string& name_or_path);

}  // namespace tpusim
