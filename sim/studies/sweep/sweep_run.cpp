#include "sim/studies/sweep/sweep_run.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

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

std::string unused_name(const std::string& folder) {
  for (int number = 1;; ++number) {
    std::string path = fmt::format("{}/results.{}.csv", folder, number);
    if (!fs::exists(fs::symlink_status(path))) {
      return path;
    }
  }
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

SweepRun::SweepRun(const Sweep& sweep, const std::string& folder)
    : sweep_(sweep), folder_(folder), runner_(sweep), journal_(folder) {
  for (size_t point = 0; point < sweep.points(); ++point) {
    keys_.push_back(runner_.key(point));
  }
}

std::vector<size_t> SweepRun::pending(Shard shard) const {
  std::set<std::string, std::less<>> done;
  journal_.read([&](const Record& record) {
    if (!record.retry) {
      done.emplace(record.key);
    }
  });
  std::vector<size_t> points;
  for (size_t point = 0; point < keys_.size(); ++point) {
    if (shard.owns(point) && !done.contains(keys_[point])) {
      points.push_back(point);
    }
  }
  return points;
}

void SweepRun::run(const std::vector<size_t>& points, size_t jobs,
                   const std::function<void(double)>& progress) {
  double finished = 0;
  run_in_workers(
      points, jobs, [&](size_t point) { return runner_.run(point); },
      [&](size_t point, const Reply& reply) {
        journal_.append({keys_[point], reply.crashed,
                         reply.crashed ? encode_outcome({.error = reply.text +
                                                                  "; the same command tries again"})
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
    if (wanted != outcomes.end() && (wanted->second.empty() || !record.retry)) {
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

void SweepRun::publish(MergedSweep& merged) const {
  const std::string path = results_path();
  const std::string text = format_results_csv(merged.result);
  // The page is written first, so that a script that waits for results.csv finds both files.
  const std::string page_path = folder_ + "/report.html";
  if (const std::string page = format_sweep_page(merged.result); !has_content(page_path, page)) {
    write_file(page_path, page);
  }
  if (has_content(path, text)) {
    return;
  }
  if (fs::is_regular_file(path)) {
    merged.moved_to = unused_name(folder_);
    fs::copy_file(path, merged.moved_to);
  }
  write_file(path, text);
  merged.written = true;
}

}  // namespace tpusim
