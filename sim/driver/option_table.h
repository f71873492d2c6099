// Every option of a run, declared once. The command line, sweeps, the C++ library, Python and a
// Result's `options` all use this table.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/support/text.h"

namespace tpusim {

/// The placeholder of an option whose value is a path.
inline constexpr std::string_view kFilePlaceholder = "FILE";

struct Option {
  /// The option's name as on the command line, without the dashes.
  std::string_view name;
  /// What stands for the value in the help. Empty for a switch, whose text is "true" when given.
  std::string_view placeholder;
  std::string_view help;
  /// Throws InputError that names `place`, which is where the user wrote `text`.
  void (*parse)(const std::string& text, const std::string& place, RunOptions& options);
  /// Returns the option's value, or nothing if the option is not set.
  std::optional<SettingValue> (*print)(const RunOptions& options);
  /// The option may be given several times, and its values accumulate.
  bool repeatable = false;
};

std::span<const Option> all_options();

/// Parses a whole number, which may have an exponent or end in k, M, B, G or T, as in 32k, 1.5T or
/// 1e12. Throws InputError at `place`.
int64_t parse_count(std::string_view text, const std::string& place, int64_t min,
                    int64_t max = kMaxInteger, int64_t kilo = 1024);

/// Parses a real number within a range. Throws InputError at `place`.
double parse_amount(std::string_view text, const std::string& place, double min, double max);

/// Parses a time with its unit, such as 4ms, of up to an hour. Throws InputError at `place`.
Picoseconds parse_duration(std::string_view text, const std::string& place);
/// The text that parse_duration() reads as `time`, if there is one.
std::optional<SettingValue> print_duration(std::optional<Picoseconds> time);

/// Returns nullptr if there is no such option.
const Option* find_option(std::string_view name);

/// The options of a run before the user gives any. `chip` is a name or a path, as --chip takes it.
RunOptions default_options(const std::string& workload, std::string_view chip);

/// A run as a caller names it, before anything is loaded or checked.
struct RunRequest {
  std::string workload;
  /// The name of a preset or a slice, or the path of a chip file. The default is tpu-v3.
  std::optional<std::string> chip;
  /// Overrides of the chip's keys, each written as KEY=VALUE.
  std::vector<std::string> overrides;
  /// The options, keyed by the names in all_options(). A value has the option's own type, or is
  /// text as on the command line. A repeatable option may appear several times.
  std::vector<Setting> options;
  /// The prefix that error messages put before an option's name.
  std::string_view option_prefix = "--";
};

/// Loads the request's chip and applies its overrides. Throws InputError.
ChipConfig requested_chip(const RunRequest& request);

/// Throws InputError for an unknown name, a bad value, or options that check_options() refuses.
RunOptions requested_options(const RunRequest& request);

/// Throws InputError if options contradict each other, or if one would have no effect.
void check_options(const RunOptions& options);

/// The workload and every option that is set. Parsing these settings reproduces `options` exactly.
std::vector<Setting> option_settings(const RunOptions& options);

/// The options that are set in `chosen` but not in `given`.
std::vector<Setting> added_settings(const CompileOptions& given, const CompileOptions& chosen);

}  // namespace tpusim
