#include <limits>

#include "sim/studies/sweep/shard.h"
#include "sim/studies/validation/validation.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"

namespace tpusim {
namespace {

/// Reads a row as `run` reads its command line. The command's own --chip and --set go last.
class RowFlags {
 public:
  explicit RowFlags(const Arguments& command) : command_(&command) {
    std::erase_if(row_.flags, [](const Flag& flag) { return flag.name == "chip"; });
  }

  RowRun operator()(const MeasurementTable& table, const Measurement& row) {
    if (row.chip.empty() && !command_->has("chip")) {
      throw InputError("the row names no chip; fill in the column 'chip', or give --chip");
    }
    Arguments arguments = parse_options(row_, row.options);
    const std::string chip = command_->value("chip").value_or(table.chip_source(row));
    arguments.flags["chip"] = {chip};
    for (const std::string& assignment : command_->values("set")) {
      arguments.flags["set"].push_back(assignment);
    }
    const std::pair key{chip, arguments.values("set")};
    if (!chips_.contains(key)) {
      chips_.emplace(key, read_chip(arguments));
    }
    return {chips_.at(key), read_run_options(arguments, table.workload_source(row))};
  }

 private:
  const Arguments* command_;
  Subcommand row_{.name = "run", .operands = "WORKLOAD", .flags = run_flags()};
  std::map<std::pair<std::string, std::vector<std::string>>, ChipConfig> chips_;
};

std::vector<MeasurementTable> read_tables(std::vector<std::string> names) {
  if (names.empty()) {
    const std::vector<std::string_view> bundled = bundled_names(kMeasuredFolder);
    names.assign(bundled.begin(), bundled.end());
  }
  std::vector<MeasurementTable> tables;
  tables.reserve(names.size());
  for (const std::string& name : names) {
    tables.push_back(read_measurements(name));
  }
  return tables;
}

Validation validate_and_watch(const Arguments& arguments) {
  const auto row_set = static_cast<RowSet>(
      parse_choice(arguments.value("rows").value_or("all"), kRowSetNames, "set of rows", "--rows"));
  ProgressBar bar;
  Validation validation =
      validate(read_tables(arguments.operands), row_set, RowFlags(arguments),
               choose_jobs(arguments.value("jobs")), [&bar](double done) { bar.update(done); });
  validation.assignments = arguments.values("set");
  return validation;
}

void execute(const Arguments& arguments) {
  const std::optional<std::string> folder = arguments.value("output");
  const Validation validation = validate_and_watch(arguments);
  print_warnings(validation.warnings);
  if (folder) {
    write_files(*folder, {{"validation.csv", format_validation_csv(validation)},
                          {"report.html", format_validation_page(validation)}});
  }
  print_output(arguments.has("json") ? format_validation_json(validation)
                                     : format_validation(validation));
}

}  // namespace

Subcommand validate_command() {
  return {.name = "validate",
          .summary = "Give the error against times measured on real chips",
          .operands = "[TABLE...]",
          .max_operands = std::numeric_limits<size_t>::max(),
          .details =
              "TABLE is a bundled name (see 'tpusim list'), or a CSV file with the columns\n"
              "workload,chip,options,microseconds. With none, every bundled table runs.\n",
          .flags = {{"chip", "NAME|FILE", "simulate this chip instead of each row's", 'c'},
                    kSetFlag,
                    {"rows", "SET", "all (default), calibration or held-out"},
                    kJobsFlag,
                    {"json", "", "print every row and the errors as JSON"},
                    {"output", "DIR", "write report.html and validation.csv in DIR", 'o'}},
          .outputs = {{"output", {"validation.csv", "report.html"}}},
          .examples = {"tpu-v5e-matmul", "-o out", "mine.csv -c my-chip.yaml --rows held-out"},
          .execute = execute};
}

}  // namespace tpusim
