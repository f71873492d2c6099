#include "sim/studies/sweep/point_runner.h"

#include <fmt/core.h>

#include "sim/driver/option_table.h"
#include "sim/driver/simulate.h"
#include "sim/result/metrics.h"
#include "sim/studies/sweep/journal.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/workload/explicit/format.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

/// The limit on the cache of graphs. This many tensors and their operators take about 4 MB, and up
/// to twenty times as much with their training steps.
constexpr size_t kMaxCachedTensors = 10'000;

fs::path workload_file(const std::string& source) {
  std::error_code absent;
  if (find_bundled("traces", source) != nullptr || !fs::exists(source, absent)) {
    return {};
  }
  return fs::is_directory(source) ? fs::path(source) / "config.json" : fs::path(source);
}

SweepPoint outcome_of(const Result& result, const ChipSpec& chip) {
  SweepPoint outcome{
      .examples_per_step = real(result.examples_per_step) / real(result.mesh[MeshAxis::Tensor]),
      .pes = result.die.pes,
      .vmem_bytes = chip.vmem.capacity.count(),
      .fits = result.memory.fits && !result.memory.host_runs_out()};
  for (const Metric<Result>& metric : sweep_metrics()) {
    outcome.figures.push_back(metric.get(result));
  }
  return outcome;
}

/// A served request as one run, whose tokens are those that it generates.
Result whole_request(const Serving& serving) {
  Result result = serving_result(serving);
  result.total = serving.total;
  result.die = std::ranges::max(serving.prefill.die, result.die, {}, &Die::total_mm2);
  result.examples_per_second = real(result.examples_per_step) / result.total.seconds;
  result.tokens_per_second =
      result.examples_per_second * real(serving.request.generate.value_or(1));
  return result;
}

void append_settings(std::string& text, const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) {
    text.append(setting.key).append("=").append(setting_text(setting.value)).push_back('\0');
  }
}

}  // namespace

PointRunner::PointRunner(const Sweep& sweep) : sweep_(sweep), program_(program_digest()) {
  for (const SweepWorkload& workload : sweep.workloads) {
    Content& content = contents_.emplace_back();
    content.file = workload_file(workload.source);
    content.digest = workload.source;
    if (!content.file.empty()) {
      content.written = fs::last_write_time(content.file);
      // The digest covers the file's name, which selects the reader. It leaves out the folder, so
      // that a sweep can be moved.
      content.digest = content.file.filename().string() + file_digest(content.file);
    }
  }
}

std::string PointRunner::key(size_t index) const {
  Point point = make_point(sweep_, index);
  point.options.workload = contents_[point.workload].digest;
  std::string text = program_;
  append_settings(text, chip_settings(point.chip));
  append_settings(text, option_settings(point.options));
  text += point.seeks_batch ? "largest batch" : "";
  if (const auto& serving = point.serving) {
    text += fmt::format("serving {}", serving->price.value_or(0));
    for (const ServingOption& option : serving_options()) {
      const std::string value = setting_text(option.print(*serving).value_or(""));
      append_settings(
          text, {{std::string(option.name), option.placeholder == kFilePlaceholder && !value.empty()
                                                ? file_digest(value)
                                                : value}});
    }
  }
  if (const auto& mapping = point.options.compile.mapping) {
    text += file_digest(mapping->path);
  }
  return digest(text);
}

std::string PointRunner::run(size_t index, const std::function<void(const Result&)>& use_result) {
  Point point = make_point(sweep_, index);
  Result result;
  std::vector<SettingValue> of_serving;
  try {
    check_point(point);
    if (point.serving) {
      const Serving serving = serve(point.chip, point.options, *point.serving);
      check_unchanged(point.workload);
      result = whole_request(serving);
      for (const Metric<Serving>& metric : serving_metrics()) {
        of_serving.push_back(metric.get(serving));
      }
    } else {
      point.options = options_to_run(point);
      point.options.graph_cache = &graph(point);
      point.options.last_run = &last_run_;
      result = simulate(point.options.graph_cache->workload(), point.chip, point.options);
    }
  } catch (const InputError& error) {
    check_unchanged(point.workload);
    return encode_outcome({.error = error.what()});
  } catch (const std::overflow_error& error) {
    return encode_outcome({.error = too_large(error)});
  }
  use_result(result);
  SweepPoint outcome = outcome_of(result, point.chip.hardware);
  outcome.figures.insert(outcome.figures.end(), of_serving.begin(), of_serving.end());
  return encode_outcome(outcome);
}

void PointRunner::preload(size_t index) {
  try {
    if (const Point point = make_point(sweep_, index); !point.serving) {
      graph(point);
    }
  } catch (const std::runtime_error&) {
    // The point's worker meets the same error, and puts it in the point's row.
  }
}

GraphCache& PointRunner::graph(const Point& point) {
  const GraphKey key{point.workload, explicit_trace::shape_flags(point.options.shapes)};
  if (std::exchange(last_graph_, key) != key) {
    last_run_ = {};
  }
  if (const auto cached = graphs_.find(key); cached != graphs_.end()) {
    return cached->second;
  }
  Graph loaded = load_workload(point.options.workload, point.options.shapes);
  check_unchanged(point.workload);
  if (cached_tensors_ + loaded.tensors.size() > kMaxCachedTensors) {
    graphs_.clear();
    cached_tensors_ = 0;
  }
  cached_tensors_ += loaded.tensors.size();
  return graphs_.emplace(key, std::move(loaded)).first->second;
}

/// Throws if the workload's file has been edited, since the new outcome must not be saved under the
/// key of the old content.
void PointRunner::check_unchanged(size_t workload) const {
  const Content& content = contents_[workload];
  std::error_code absent;
  if (!content.file.empty() && fs::last_write_time(content.file, absent) != content.written) {
    throw std::runtime_error(content.file.string() + " changed while the sweep ran");
  }
}

}  // namespace tpusim
