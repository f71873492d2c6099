// Compares simulated times with measured ones.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/studies/validation/measurements.h"

namespace tpusim {

enum class RowSet : uint8_t { All, Calibration, HeldOut };
inline constexpr auto kRowSetNames =
    std::to_array<std::string_view>({"all", "calibration", "held-out"});

/// What to simulate for a row.
struct RowRun {
  ChipConfig chip;
  RunOptions options;
};

/// Makes the chip and options for a row. It may throw InputError, to which the caller adds the
/// row's place.
using RowReader = std::function<RowRun(const MeasurementTable&, const Measurement&)>;

struct ValidatedRow {
  /// The row as measured, except that `chip` names the chip that was simulated.
  Measurement measured;
  double simulated_microseconds = 0;

  /// The relative error. It is above 0 if the simulated time is longer than the measured one.
  [[nodiscard]] double error() const { return simulated_microseconds / measured.microseconds - 1; }
};

struct ValidatedTable {
  std::string name;
  /// Never empty.
  std::vector<ValidatedRow> rows;
};

/// Statistics of the absolute errors, except `bias`, which is the mean of the signed errors.
struct ErrorSummary {
  size_t rows = 0;
  double mean = 0;
  double median = 0;
  double worst = 0;
  double bias = 0;
};

struct Validation {
  RowSet row_set = RowSet::All;
  /// Never empty.
  std::vector<ValidatedTable> tables;
  std::vector<std::string> warnings;
  /// The KEY=VALUE overrides that were applied to every row's chip.
  std::vector<std::string> assignments;

  [[nodiscard]] std::vector<ValidatedRow> all_rows() const;
  /// The mean of the tables' mean errors, in which a long table counts no more than a short one.
  [[nodiscard]] double mean_of_files() const;
};

/// Computes the statistics of the rows' errors. `rows` must not be empty.
ErrorSummary summarize(const std::vector<ValidatedRow>& rows);

/// Checks every row, and then simulates the rows of `row_set` in `jobs` processes. Throws
/// InputError.
Validation validate(const std::vector<MeasurementTable>& tables, RowSet row_set,
                    const RowReader& read_row, size_t jobs,
                    const std::function<void(double)>& progress);

/// The report for a terminal. For a long table it lists only the worst rows.
std::string format_validation(const Validation& validation);

/// The report as JSON in ASCII, with every row and every digit.
std::string format_validation_json(const Validation& validation);

/// The text of validation.csv.
std::string format_validation_csv(const Validation& validation);

/// The text of report.html.
std::string format_validation_page(const Validation& validation);

}  // namespace tpusim
