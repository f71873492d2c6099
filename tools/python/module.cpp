// tpusim._core: the driver, the studies and the arrays' arithmetic, inside Python's process.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <cmath>
#include <mutex>

#include "sim/driver/option_table.h"
#include "sim/report/document.h"
#include "sim/report/html/run_page.h"
#include "sim/studies/compare/comparison.h"
#include "sim/studies/fit/fit.h"
#include "sim/studies/run/run.h"
#include "sim/studies/serving/serving.h"
#include "sim/studies/sweep/sweep_job.h"
#include "sim/studies/values/product.h"
#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/support/interrupt.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

namespace py = pybind11;

constexpr std::chrono::milliseconds kPollTime{50};

void raise_signals() {
  const py::gil_scoped_acquire python;
  if (PyErr_CheckSignals() != 0) {
    throw py::error_already_set();
  }
}

/// Taking Python's lock may mean waiting for another thread, so this does not take it each time.
void raise_signals_now_and_then() {
  static thread_local auto last = std::chrono::steady_clock::now();
  if (const auto now = std::chrono::steady_clock::now(); now - last >= kPollTime / 2) {
    last = now;
    raise_signals();
  }
}

/// SystemC's kernel is global to the process, so calls take turns. Python's other threads run on.
class SimulatorLock {
 public:
  SimulatorLock() {
    static std::timed_mutex simulator;
    lock_ = std::unique_lock(simulator, std::defer_lock);
    while (!lock_.try_lock_for(kPollTime)) {
      raise_signals();
    }
    forget_outputs();
    set_interrupt_check(raise_signals_now_and_then);
  }

 private:
  py::gil_scoped_release others_;
  std::unique_lock<std::timed_mutex> lock_;
};

/// A call's keyword arguments, by the names of the command's flags.
using Keywords = std::vector<std::pair<std::string, SettingValue>>;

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

/// What a study found. Each form is made only when Python asks for it.
struct Findings {
  std::vector<std::string> warnings;
  std::function<std::string()> text;
  std::function<Document()> document = [] { return Document::object(); };
  std::function<std::string()> page = [] { return ""; };
};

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
    if (name == "prompt" || name == "generate") {
      request.options.push_back({name, value});
    }
  }
  ProgressBar bar;
  const auto serving =
      std::make_shared<const Serving>(serve(request, [&bar](double done) { bar.update(done); }));
  return {
      serving->last_step.warnings, [serving] { return format_serving(*serving); },
      [serving] { return result_document(serving_result(*serving), serving_figures(*serving)); }};
}

Findings call_sweep(const std::string& name, const Keywords& keywords) {
  check_keywords(sweep_command(), keywords);
  const SweepJob job{.folder = keyword(keywords, "output").value(),
                     .shard = choose_shard(keyword(keywords, "shard")),
                     .workers = choose_jobs(keyword(keywords, "jobs")),
                     .note = [](const std::string& text) { print_message("note", text); }};
  const Sweep sweep = load_sweep(name);
  return {sweep.warnings, [text = run_sweep(sweep, job)] { return text; }};
}

Findings call_compare(const std::string& path_a, const std::string& path_b, bool all_layers) {
  const SavedResult a = read_result(path_a);
  const Comparison comparison = compare_results(a, read_result(path_b));
  return {.text = [comparison, all_layers] { return format_comparison(comparison, all_layers); },
          .document = [comparison] { return comparison_document(comparison); }};
}

/// Gives what json.loads would give for the document's text.
py::object to_python(const Document& value) {
  if (value.is_object()) {
    py::dict members;
    for (auto item = value.begin(); item != value.end(); ++item) {
      // This call interns the key, which every layer repeats.
      if (PyDict_SetItemString(members.ptr(), item.key().c_str(), to_python(*item).ptr()) != 0) {
        throw py::error_already_set();
      }
    }
    return members;
  }
  if (value.is_array()) {
    py::list items;
    for (const Document& item : value) {
      items.append(to_python(item));
    }
    return items;
  }
  if (value.is_string()) {
    return py::bytes(value.get_ref<const std::string&>()).attr("decode")("utf-8", "replace");
  }
  if (value.is_boolean()) {
    return py::bool_(value.get<bool>());
  }
  if (value.is_number_integer()) {
    return py::int_(value.get<int64_t>());
  }
  if (value.is_number() && std::isfinite(value.get<double>())) {
    return py::float_(value.get<double>());
  }
  return py::none();
}

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

Matrix to_matrix(const char* name, const Doubles& values, const std::string& type) {
  require(values.ndim() == 2 && values.size() > 0, "{} must be a matrix with elements", name);
  return {name,
          values.shape(0),
          values.shape(1),
          static_cast<DataType>(parse_choice(type, kDataTypeNames.values, "type", name)),
          {values.data(), values.data() + values.size()}};
}

class Arrays {
 public:
  explicit Arrays(const Keywords& keywords) {
    const SimulatorLock lock;
    const RunRequest request = make_request("", keywords);
    chip_ = requested_chip(request);
    options_ = requested_options(request);
  }

  [[nodiscard]] py::array multiply(const Doubles& a, const std::string& a_type, const Doubles& b,
                                   const std::string& b_type) const {
    const Operands operands{to_matrix("a", a, a_type), to_matrix("b", b, b_type)};
    const Matrix sums = [&] {
      const py::gil_scoped_release others;
      return multiply_unclocked(operands, chip_, options_);
    }();
    return Doubles({sums.rows, sums.cols}, sums.values.data())
        .attr("astype")(std::string(kDataTypeNames[sums.type]));
  }

 private:
  ChipConfig chip_;
  RunOptions options_;
};

void define(py::module_& module) {
  module.attr("__version__") = TPUSIM_VERSION;
  static const py::handle kError =
      py::exception<InputError>(module, "Error", PyExc_ValueError).release();
  kError.attr("__module__") = "tpusim";
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const InputError& error) {
      PyErr_SetString(kError.ptr(), printable_lines(error.what()).c_str());
    } catch (const std::overflow_error& error) {
      PyErr_SetString(kError.ptr(), too_large(error).c_str());
    }
  });

  py::class_<Findings>(module, "Findings")
      .def("warnings",
           [](const Findings& found) {
             std::vector<std::string> all(found.warnings.size());
             std::ranges::transform(found.warnings, all.begin(), printable_lines);
             return all;
           })
      .def("text", [](const Findings& found) { return found.text(); })
      .def("figures", [](const Findings& found) { return to_python(found.document()); })
      .def("json", [](const Findings& found) { return format_document(found.document()); })
      .def("page", [](const Findings& found) { return found.page(); });
  const py::call_guard<SimulatorLock> locked{};
  module.def("run", call_run, locked);
  module.def("fit", call_fit, locked);
  module.def("serving", call_serving, locked);
  module.def("sweep", call_sweep, locked);
  module.def("compare", call_compare, locked);
  py::class_<Arrays>(module, "Arrays")
      .def(py::init<const Keywords&>())
      .def("multiply", &Arrays::multiply);
}

}  // namespace
}  // namespace tpusim

PYBIND11_MODULE(_core, module) { tpusim::define(module); }
