#include "sim/studies/sweep/sweep_run.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <limits>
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
  bool is_ordered = true;
  for (const Assignments& step : axis) {
    for (const Assignment& assignment : step) {
      keys.insert(std::ranges::find(sweep.keys, assignment.key) - sweep.keys.begin());
      is_ordered &= assignment.text.find_first_of("0123456789.") == 0;
    }
  }
  return {.keys = {keys.begin(), keys.end()}, .steps = axis.size(), .is_ordered = is_ordered};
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

SweepResult empty_result(const Sweep& sweep) {
  const bool names_compiler =
      std::ranges::count(sweep.keys, "compiler") + std::ranges::count(sweep.keys, "compiler.mode") >
      0;
  SweepResult result{.description = sweep.description,
                     .keys = sweep.keys,
                     .limits = sweep.limits,
                     .search = sweep.search,
                     .compiles_with_best = sweep.compiles_with_best && !names_compiler,
                     .fixed = fixed_settings(sweep)};
  for (const AxisChoices& axis : sweep.axes) {
    result.axes.push_back(describe_axis(sweep, axis));
  }
  for (const SweepWorkload& workload : sweep.workloads) {
    result.workloads.push_back(workload.label);
  }
  for (const SweepColumn& column : sweep_columns(sweep.serves)) {
    result.metrics.push_back(column.key);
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

}  // namespace

SweepRun::SweepRun(const Sweep& sweep, const std::string& folder, bool with_layers)
    : sweep_(sweep),
      folder_(folder),
      runner_(sweep),
      journal_(folder),
      layers_(folder),
      with_layers_(with_layers),
      outline_(empty_result(sweep)) {
  for (size_t design = 0; !sweep.search && design < sweep.designs(); ++design) {
    add_design(design);
  }
  read_journal();
}

void SweepRun::add_design(size_t design) {
  for (size_t point = design; point < sweep_.points(); point += sweep_.designs()) {
    keys_[point] = runner_.key(point);
    if (sweep_.search && is_pending(point)) {
      runner_.preload(point);
    }
  }
}

/// A record of a crash yields to any other, and one that lacks its layers does not count.
void SweepRun::read_journal() {
  journal_.read([&](const Record& record) {
    if (needs_layers(record.outcome) && !layers_.has(record.key)) {
      return;
    }
    const auto [known, is_new] = saved_.try_emplace(std::string(record.key));
    if (is_new || !record.retry) {
      known->second = {record.retry, std::string(record.outcome)};
    }
  });
}

bool SweepRun::is_pending(size_t point) const {
  const auto saved = saved_.find(keys_.at(point));
  return saved == saved_.end() || saved->second.retry ||
         (needs_layers(saved->second.outcome) && !layers_.load(saved->first));
}

std::vector<size_t> SweepRun::pending(Shard shard) const {
  std::vector<size_t> points;
  for (const auto& [point, key] : keys_) {
    if (shard.owns(point) && is_pending(point)) {
      points.push_back(point);
    }
  }
  return points;
}

bool SweepRun::needs_layers(std::string_view outcome) const {
  return with_layers_ && decode_outcome(outcome).error.empty();
}

SweepPoint SweepRun::row(size_t point) const {
  SweepPoint row = decode_outcome(saved_.at(keys_.at(point)).outcome);
  Point settings = make_point(sweep_, point);
  if (row.error.empty()) {
    if (row.figures.size() !=
        sweep_metrics().size() + (settings.serving ? serving_metrics().size() : 0)) {
      throw InputError(folder_, "a saved point has been altered; give -o another folder");
    }
    row.figures.resize(outline_.metrics.size(), std::numeric_limits<double>::quiet_NaN());
  }
  row.workload = settings.workload;
  row.values = std::move(settings.values);
  return row;
}

void SweepRun::run(std::vector<size_t> points, size_t jobs,
                   const std::function<void(double)>& progress) {
  // A worker saves a point's layers before it replies, so the layers precede the point's record.
  const auto work = [&](size_t point) {
    return runner_.run(point, [&](const Result& result) {
      if (with_layers_) {
        layers_.save(keys_.at(point), format_layer_rows(result));
      }
    });
  };
  double finished = 0;
  const auto save = [&](size_t point, const Reply& reply) {
    const std::string& key = keys_.at(point);
    const Saved& saved = saved_[key] = {
        reply.crashed,
        reply.crashed ? encode_outcome({.error = reply.text + "; the same command tries again"})
                      : reply.text};
    journal_.append({key, saved.retry, saved.outcome});
    progress(++finished / static_cast<double>(points.size()));
  };
  const auto first_alike = [&](size_t point) { return first_alike_point(sweep_, point); };
  std::ranges::stable_sort(points, {}, first_alike);
  run_in_workers(points, jobs, work, save,
                 [&](size_t a, size_t b) { return first_alike(a) == first_alike(b); });
  journal_.sync();
}

/// Each shard saves its last point before it reads the journal, so the last shard to read it sees
/// every point.
MergedSweep SweepRun::merge() {
  const Descriptor lock = journal_.lock();
  read_journal();
  MergedSweep merged{.result = outline_};
  for (const auto& [point, key] : keys_) {
    merged.missing += saved_.contains(key) ? 0 : 1;
  }
  if (merged.missing > 0) {
    return merged;
  }
  for (const auto& [point, key] : keys_) {
    merged.result.points.push_back(row(point));
    if (sweep_.search && point < sweep_.designs()) {
      merged.result.searched.push_back(point);
    }
  }
  publish(merged);
  return merged;
}

void SweepRun::write_layers(const SweepResult& result, OutputFile& file) const {
  file.write(format_point_layers_heading(result));
  size_t index = 0;
  for (const auto& [number, key] : keys_) {
    const SweepPoint& point = result.points[index++];
    const std::optional<std::string> rows = point.error.empty() ? layers_.load(key) : std::string();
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
