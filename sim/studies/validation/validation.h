// Simulated times against measured ones.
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

/// Throws InputError, to which the caller adds the row's place.
using RowReader = std::function<RowRun(const MeasurementTable&, const Measurement&)>;

struct ValidatedRow {
  /// `chip` is the name of the one that was simulated.
  Measurement measured;
  double simulated_microseconds = 0;

  /// Above 0 if the simulation is slower than the chip.
  [[nodiscard]] double error() const { return simulated_microseconds / measured.microseconds - 1; }
};

struct ValidatedTable {
  std::string name;
  /// Never empty.
  std::vector<ValidatedRow> rows;
};

/// Of the errors' sizes, but for `bias`, which is the mean of the errors with their signs.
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
  /// The KEY=VALUE that changed every row's chip.
  std::vector<std::string> assignments;

  [[nodiscard]] std::vector<ValidatedRow> all_rows() const;
  /// The mean of the tables' mean errors, in which a long table counts no more than a short one.
  [[nodiscard]] double mean_of_files() const;
};

/// There must be a row.
ErrorSummary summarize(const std::vector<ValidatedRow>& rows);

/// Checks every row, and then runs those of the set in `jobs` processes. Throws InputError.
Validation validate(const std::vector<MeasurementTable>& tables, RowSet row_set,
                    const RowReader& read_row, size_t jobs,
                    const std::function<void(double)>& progress);

/// For the terminal. Of a long table it lists only the worst rows.
std::string format_validation(const Validation& validation);

/// In ASCII, with every row and every digit.
std::string format_validation_json(const Validation& validation);

/// The text of validation.csv.
std::string format_validation_csv(const Validation& validation);

/// The text of report.html.
std::string format_validation_page(const Validation& validation);

}  // namespace tpusim
