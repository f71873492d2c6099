// tpusim._core: the program's own commands, and the arrays' arithmetic, inside Python's process.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <mutex>

#include "sim/studies/values/product.h"
#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/support/interrupt.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"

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
class Turn {
 public:
  Turn() {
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
  explicit Arrays(std::map<std::string, std::vector<std::string>, std::less<>> flags) {
    const Turn turn;
    const Arguments arguments{.flags = std::move(flags)};
    chip_ = read_chip(arguments);
    options_ = read_run_options(arguments, "");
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

  const auto form = [](std::function<std::string()> Answer::*member) {
    return [member](const Answer& answer) { return answer.*member ? (answer.*member)() : ""; };
  };
  py::class_<Answer>(module, "Answer")
      .def("warnings",
           [](const Answer& answer) {
             std::vector<std::string> all(answer.warnings.size());
             std::ranges::transform(answer.warnings, all.begin(), printable_lines);
             return all;
           })
      .def("text", form(&Answer::text))
      .def("json", form(&Answer::json))
      .def("page", form(&Answer::page));
  module.def("ask", [](const std::string& command, const std::vector<std::string>& words) {
    const Turn turn;
    return ask(find_command(command), words);
  });
  py::class_<Arrays>(module, "Arrays")
      .def(py::init<std::map<std::string, std::vector<std::string>, std::less<>>>())
      .def("multiply", &Arrays::multiply);
}

}  // namespace
}  // namespace tpusim

PYBIND11_MODULE(_core, module) { tpusim::define(module); }
