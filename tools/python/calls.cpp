#include "tools/python/calls.h"

#include <set>

#include "sim/report/html/run_page.h"
#include "sim/studies/compare/comparison.h"
#include "sim/studies/fit/fit.h"
#include "sim/studies/run/run.h"
#include "sim/studies/serving/serving.h"
#include "sim/studies/sweep/sweep_job.h"
#include "sim/studies/values/product.h"
#include "sim/support/error.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "sim/workload/explicit/format.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// Refuses what the command would, in the command's words.
void check_keywords(const Subcommand& command, const Keywords& keywords) {
  std::vector<Setting> flags;
  for (const auto& [name, value] : keywords) {
    flags.push_back({name, value});
  }
  check_flags(command, flags);
}

std::optional<std::string> keyword(const Keywords& keywords, std::string_view name) {
  const auto found = std::ranges::find(keywords, name, &Keywords::value_type::first);
  return found == keywords.end() ? std::nullopt : std::optional(setting_text(found->second));
}

bool is_on(const Keywords& keywords, const std::string& name) {
  return parse_bool(keyword(keywords, name).value_or("false"), "--" + name);
}

/// Takes the chip, its overrides and the options of a run. Other keywords are left to the caller.
RunRequest make_request(const std::string& workload, const Keywords& keywords) {
  RunRequest request{.workload = workload};
  for (const auto& [name, value] : keywords) {
    if (name == "chip") {
      request.chip = setting_text(value);
    } else if (name == "set") {
      request.overrides.push_back(setting_text(value));
    } else if (find_option(name) != nullptr) {
      request.options.push_back({name, value});
    }
  }
  return request;
}

Findings call_run(const std::string& workload, const Keywords& keywords) {
  check_keywords(run_command(), keywords);
  const RunRequest request = make_request(workload, keywords);
  const RunOutputs outputs{.timeline = keyword(keywords, "timeline"),
                           .dram_trace = keyword(keywords, "dram-trace"),
                           .dump_after = keyword(keywords, "dump-after"),
                           .folder = keyword(keywords, "output"),
                           .advise = is_on(keywords, "advise")};
  const auto result = std::make_shared<const Result>(run_workload(request, outputs));
  return {result->warnings, [result] { return format_run(*result); },
          [result] { return result_document(*result); },
          [result] { return format_run_page(*result); }};
}

Findings call_fit(const std::string& workload, const Keywords& keywords) {
  check_keywords(fit_command(), keywords);
  const RunRequest request = make_request(workload, keywords);
  const ChipConfig chip = requested_chip(request);
  const RunOptions options = requested_options(request);
  const Fit fit = find_fit(chip, options);
  ProgressBar bar;
  const Result result = simulate_fit(fit, chip, options, [&bar](double done) { bar.update(done); });
  return {result.warnings, [fit] { return format_fit(fit); },
          [result, fit] { return result_document(result, fit_figures(fit)); }};
}

Findings call_serving(const std::string& workload, const Keywords& keywords) {
  check_keywords(serving_command(), keywords);
  RunRequest request = make_request(workload, keywords);
  for (const auto& [name, value] : keywords) {
    if (find_serving_option(name) != nullptr) {
      request.options.push_back({name, value});
    }
  }
  const auto serving =
      std::make_shared<const Serving>(serve_workload(request, keyword(keywords, "output")));
  return {
      serving->last_step.warnings, [serving] { return format_serving(*serving); },
      [serving] { return result_document(serving_result(*serving), serving_figures(*serving)); },
      [serving] { return format_serving_page(*serving); }};
}

/// A sweep that traces a model has that one workload.
void load_every_point(const Sweep& sweep) {
  std::set<std::vector<std::string>> loaded;
  for (const size_t design : designs_of_options(sweep)) {
    try {
      const RunOptions options = options_to_run(make_point(sweep, design));
      if (loaded.insert(explicit_trace::shape_flags(options.shapes)).second) {
        translate_workload(options.workload, options.shapes);
      }
    } catch (const InputError&) {
      // The point's worker meets the same error, and puts it in the point's row.
    }
  }
}

Findings call_sweep(const std::string& name, const Keywords& keywords, bool loads_first) {
  check_keywords(sweep_command(), keywords);
  const SweepJob job{.folder = keyword(keywords, "output").value_or(""),
                     .shard = choose_shard(keyword(keywords, "shard")),
                     .workers = choose_jobs(keyword(keywords, "jobs")),
                     .note = [](const std::string& text) { print_message("note", text); }};
  const Sweep sweep = load_sweep(name);
  if (loads_first) {
    load_every_point(sweep);
  }
  return {sweep.warnings, [text = run_sweep(sweep, job)] { return text; }};
}

Findings call_compare(const std::string& path_a, const Keywords& keywords) {
  const bool all_layers = is_on(keywords, "all");
  const SavedResult a = read_result(path_a);
  const Comparison comparison =
      compare_results(a, read_result(keyword(keywords, "with").value_or("")));
  return {.text = [comparison, all_layers] { return format_comparison(comparison, all_layers); },
          .document = [comparison] { return comparison_document(comparison); }};
}

}  // namespace

Findings call_command(const std::string& command, const std::string& operand,
                      const Keywords& keywords, bool loads_first) {
  static const std::map<std::string, decltype(&call_run)> kCalls{
      {"run", call_run}, {"fit", call_fit}, {"serving", call_serving}, {"compare", call_compare}};
  return command == "sweep" ? call_sweep(operand, keywords, loads_first)
                            : kCalls.at(command)(operand, keywords);
}

std::function<Matrix(Matrix, Matrix)> arithmetic_of(const Keywords& keywords) {
  const RunRequest request = make_request("", keywords);
  return
      [chip = requested_chip(request), options = requested_options(request)](Matrix a, Matrix b) {
        return multiply_unclocked({std::move(a), std::move(b)}, chip, options);
      };
}

}  // namespace tpusim
