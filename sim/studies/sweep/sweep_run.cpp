#include "sim/studies/sweep/sweep_run.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>

#include "sim/report/csv.h"
#include "sim/result/metrics.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/worker_pool.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

SweepAxis describe_axis(const Sweep& sweep, const AxisChoices& axis) {
  std::set<size_t> keys;
  for (const Assignments& step : axis) {
    for (const Assignment& assignment : step) {
      keys.insert(std::ranges::find(sweep.keys, assignment.key) - sweep.keys.begin());
    }
  }
  return {.keys = {keys.begin(), keys.end()}, .steps = axis.size()};
}

SweepResult empty_result(const Sweep& sweep) {
  const bool names_compiler =
      std::ranges::count(sweep.keys, "compiler") + std::ranges::count(sweep.keys, "compiler.mode") >
      0;
  SweepResult result{.description = sweep.description,
                     .keys = sweep.keys,
                     .limits = sweep.limits,
                     .compiles_with_best = sweep.compiles_with_best && !names_compiler};
  for (const AxisChoices& axis : sweep.axes) {
    result.axes.push_back(describe_axis(sweep, axis));
  }
  for (const SweepWorkload& workload : sweep.workloads) {
    result.workloads.push_back(workload.label);
  }
  for (const Metric<Result>& metric : sweep_metrics()) {
    result.metrics.push_back(metric.key);
  }
  return result;
}

/// The name under which an earlier file is kept: "out/results.2.csv" for "out/results.csv".
std::string numbered(const std::string& path, int number) {
  return fs::path(path).replace_extension(fmt::format("{}.csv", number));
}

bool has_content(const std::string& path, const std::string& text) {
  if (!fs::is_regular_file(path) || fs::file_size(path) != text.size()) {
    return false;
  }
  std::ifstream file(path, std::ios::binary);
  return std::equal(text.begin(), text.end(), std::istreambuf_iterator<char>(file));
}

std::vector<std::string> fixed_settings(const Sweep& sweep) {
  std::vector<std::string> fixed;
  const auto add = [&](const std::string& key, const std::string& text,
                       const std::string& scope = "") {
    if (std::ranges::count(sweep.keys, key) == 0) {
      fixed.push_back(fmt::format("{} = {}{}", key, text, scope));
    }
  };
  add(std::string(kChipAxis), sweep.chips.front().name);
  for (const Assignment& assignment : sweep.fixed) {
    add(assignment.key, assignment.text);
  }
  if (sweep.compiles_with_best) {
    add("compiler", "best", ", unless a point names another");
  }
  for (const SweepWorkload& workload : sweep.workloads) {
    for (const Assignment& assignment : workload.options) {
      if (workload.label.find(assignment.key + "=") == std::string::npos) {
        add(assignment.key, assignment.text, " for " + workload.label);
      }
    }
  }
  return fixed;
}

}  // namespace

SweepRun::SweepRun(const Sweep& sweep, const std::string& folder, bool with_layers)
    : sweep_(sweep),
      folder_(folder),
      runner_(sweep),
      journal_(folder),
      layers_(folder),
      with_layers_(with_layers) {
  for (size_t point = 0; point < sweep.points(); ++point) {
    keys_.push_back(runner_.key(point));
  }
}

std::vector<size_t> SweepRun::pending(Shard shard) const {
  std::map<std::string_view, bool> done;
  for (size_t point = 0; point < keys_.size(); ++point) {
    if (shard.owns(point)) {
      done[keys_[point]] = false;
    }
  }
  journal_.read([&](const Record& record) {
    const auto owned = done.find(record.key);
    if (owned != done.end() && !owned->second && !record.retry) {
      owned->second = !needs_layers(record) || layers_.load(record.key).has_value();
    }
  });
  std::vector<size_t> points;
  for (size_t point = 0; point < keys_.size(); ++point) {
    if (shard.owns(point) && !done[keys_[point]]) {
      points.push_back(point);
    }
  }
  return points;
}

bool SweepRun::needs_layers(const Record& record) const {
  return with_layers_ && decode_outcome(record.outcome).error.empty();
}

void SweepRun::run(const std::vector<size_t>& points, size_t jobs,
                   const std::function<void(double)>& progress) {
  // A worker saves a point's layers before it replies, so the layers precede the point's record.
  const auto work = [&](size_t point) {
    return runner_.run(point, [&](const Result& result) {
      if (with_layers_) {
        layers_.save(keys_[point], format_layer_rows(result));
      }
    });
  };
  double finished = 0;
  run_in_workers(points, jobs, work, [&](size_t point, const Reply& reply) {
    journal_.append({keys_[point], reply.crashed,
                     reply.crashed
                         ? encode_outcome({.error = reply.text + "; the same command tries again"})
                         : reply.text});
    progress(++finished / static_cast<double>(points.size()));
  });
  journal_.sync();
}

/// Each shard saves its last point before it reads the journal, so the last shard to read it sees
/// every point.
MergedSweep SweepRun::merge() const {
  const Descriptor lock = journal_.lock();
  std::map<std::string_view, std::string> outcomes;
  for (const std::string& key : keys_) {
    outcomes[key];
  }
  journal_.read([&](const Record& record) {
    const auto wanted = outcomes.find(record.key);
    if (wanted != outcomes.end() && (wanted->second.empty() || !record.retry) &&
        (!needs_layers(record) || layers_.has(record.key))) {
      wanted->second = record.outcome;
    }
  });

  MergedSweep merged{.result = empty_result(sweep_)};
  merged.result.fixed = fixed_settings(sweep_);
  for (const std::string& key : keys_) {
    merged.missing += outcomes[key].empty() ? 1 : 0;
  }
  if (merged.missing > 0) {
    return merged;
  }
  for (size_t index = 0; index < keys_.size(); ++index) {
    Point point = make_point(sweep_, index);
    SweepPoint& row = merged.result.points.emplace_back(decode_outcome(outcomes[keys_[index]]));
    if (row.error.empty() && row.figures.size() != merged.result.metrics.size()) {
      throw InputError(folder_, "a saved point has been altered; give -o another folder");
    }
    row.workload = point.workload;
    row.values = std::move(point.values);
  }
  publish(merged);
  return merged;
}

void SweepRun::write_layers(const SweepResult& result, OutputFile& file) const {
  file.write(format_point_layers_heading(result));
  for (size_t index = 0; index < keys_.size(); ++index) {
    const SweepPoint& point = result.points[index];
    const std::optional<std::string> rows =
        point.error.empty() ? layers_.load(keys_[index]) : std::string();
    if (!rows) {
      throw std::runtime_error(
          folder_ +
          ": the saved layers of a point are damaged; run the sweep again, with all of its shards");
    }
    file.write(format_point_layers(result, point, *rows));
  }
  file.close();
}

/// The earlier layers are moved even by a sweep that writes none, so that they are never taken for
/// the layers of the new results.
void SweepRun::keep_earlier_results(MergedSweep& merged) const {
  int number = 1;
  while (fs::exists(fs::symlink_status(numbered(results_path(), number))) ||
         fs::exists(fs::symlink_status(numbered(layers_path(), number)))) {
    ++number;
  }
  if (fs::is_regular_file(results_path())) {
    fs::copy_file(results_path(), merged.kept.emplace_back(numbered(results_path(), number)));
  }
  if (fs::is_regular_file(layers_path())) {
    fs::rename(layers_path(), merged.kept.emplace_back(numbered(layers_path(), number)));
  }
}

/// results.csv appears last, so that a script that waits for it finds the other files too.
void SweepRun::publish(MergedSweep& merged) const {
  std::optional<OutputFile> layers;
  if (with_layers_) {
    write_layers(merged.result, layers.emplace(layers_path()));
  }
  const std::string page_path = folder_ + "/report.html";
  if (const std::string page = format_sweep_page(merged.result); !has_content(page_path, page)) {
    write_file(page_path, page);
  }
  std::optional<OutputFile> results;
  if (const std::string text = format_results_csv(merged.result);
      !has_content(results_path(), text)) {
    results.emplace(results_path()).write(text);
    results->close();
    keep_earlier_results(merged);
  }
  if (layers) {
    layers->commit();
  }
  if (results) {
    results->commit();
    merged.written = true;
  }
}

}  // namespace tpusim
