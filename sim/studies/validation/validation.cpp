#include "sim/studies/validation/validation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "sim/driver/simulate.h"
#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/support/worker_pool.h"

namespace tpusim {
namespace {

/// The first character of a worker's reply if the chip cannot run the row. Any other reply has the
/// time on its first line, and then one line for each warning.
constexpr char kRefused = '!';

struct PlannedRow {
  size_t table;
  size_t row;
  std::string place;
  RowRun run;
};

bool is_in(RowSet set, const Measurement& row) {
  return set == RowSet::All || row.is_calibration == (set == RowSet::Calibration);
}

RowRun check_row(const MeasurementTable& table, const Measurement& row, const RowReader& read_row) {
  try {
    RowRun run = read_row(table, row);
    load_workload(run.options.workload, run.options.shapes);
    return run;
  } catch (const InputError& error) {
    throw InputError(table.place(row), error.what());
  } catch (const std::overflow_error& error) {
    throw InputError(table.place(row), fmt::format("{}; make the workload smaller", error.what()));
  }
}

/// Adds the selected rows to `validation`, without simulated times, and returns a task for each.
std::vector<PlannedRow> plan(const std::vector<MeasurementTable>& tables, const RowReader& read_row,
                             Validation& validation) {
  std::vector<PlannedRow> tasks;
  for (const MeasurementTable& table : tables) {
    ValidatedTable chosen{table.name};
    for (Measurement row : table.rows) {
      RowRun run = check_row(table, row, read_row);
      if (is_in(validation.row_set, row)) {
        row.chip = run.chip.name;
        tasks.push_back(
            {validation.tables.size(), chosen.rows.size(), table.place(row), std::move(run)});
        chosen.rows.push_back({std::move(row)});
      }
    }
    if (chosen.rows.empty()) {
      validation.warnings.push_back(table.name + (validation.row_set == RowSet::HeldOut
                                                      ? " has no row that is held out"
                                                      : " has no calibration row"));
    } else {
      validation.tables.push_back(std::move(chosen));
    }
  }
  if (tasks.empty()) {
    refuse("{}; give --rows all, or mark rows with yes and no in a column 'calibration'",
           validation.warnings.front());
  }
  return tasks;
}

std::string run_task(const RowRun& run) {
  try {
    RunOptions options = run.options;
    options.takes_account = false;
    const Result result = simulate(run.chip, options);
    std::string reply = fmt::format("{}", result.total.seconds * 1e6);
    for (const std::string& warning : result.warnings) {
      reply.append("\n").append(warning);
    }
    return reply;
  } catch (const InputError& error) {
    return kRefused + std::string(error.what());
  }
}

/// Reads the replies in the order of the rows, so that nothing depends on which worker finished
/// first. A warning is given once, at the first row that has it.
void take_replies(const std::vector<PlannedRow>& tasks, const std::vector<Reply>& replies,
                  Validation& validation) {
  std::set<std::string_view> warned;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const PlannedRow& task = tasks[i];
    const std::string& text = replies[i].text;
    if (replies[i].crashed) {
      throw std::runtime_error(task.place + ": " + text);
    }
    if (text.starts_with(kRefused)) {
      throw InputError(task.place, text.substr(1));
    }
    const std::vector<std::string_view> lines = split(text, '\n');
    validation.tables[task.table].rows[task.row].simulated_microseconds =
        parse_real(lines.front(), task.place);
    for (const std::string_view warning : std::span(lines).subspan(1)) {
      if (warned.insert(warning).second) {
        validation.warnings.push_back(fmt::format("{}: {}", task.place, warning));
      }
    }
  }
}

}  // namespace

ErrorSummary summarize(const std::vector<ValidatedRow>& rows) {
  std::vector<double> sizes;
  double signed_sum = 0;
  for (const ValidatedRow& row : rows) {
    sizes.push_back(std::abs(row.error()));
    signed_sum += row.error();
  }
  std::ranges::sort(sizes);
  const auto count = static_cast<double>(sizes.size());
  return {.rows = sizes.size(),
          .mean = std::accumulate(sizes.begin(), sizes.end(), 0.0) / count,
          .median = std::midpoint(sizes[(sizes.size() - 1) / 2], sizes[sizes.size() / 2]),
          .worst = sizes.back(),
          .bias = signed_sum / count};
}

std::vector<ValidatedRow> Validation::all_rows() const {
  std::vector<ValidatedRow> rows;
  for (const ValidatedTable& table : tables) {
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  }
  return rows;
}

double Validation::mean_of_files() const {
  double sum = 0;
  for (const ValidatedTable& table : tables) {
    sum += summarize(table.rows).mean;
  }
  return sum / static_cast<double>(tables.size());
}

Validation validate(const std::vector<MeasurementTable>& tables, RowSet row_set,
                    const RowReader& read_row, size_t jobs,
                    const std::function<void(double)>& progress) {
  Validation validation{row_set};
  const std::vector<PlannedRow> tasks = plan(tables, read_row, validation);
  std::vector<size_t> order(tasks.size());
  std::iota(order.begin(), order.end(), 0);
  // The tables are interleaved. Rows of one table take similar times, so running table by table
  // would mislead the progress bar's estimate.
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return tasks[i].row * 1000 / validation.tables[tasks[i].table].rows.size();
  });
  std::vector<Reply> replies(tasks.size());
  double done = 0;
  run_in_workers(
      order, jobs, [&](size_t i) { return run_task(tasks[i].run); },
      [&](size_t i, const Reply& reply) {
        replies[i] = reply;
        progress(++done / static_cast<double>(tasks.size()));
      });
  take_replies(tasks, replies, validation);
  return validation;
}

}  // namespace tpusim
