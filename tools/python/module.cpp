// tpusim._core: the simulator inside Python's process. The module keeps to Python's stable ABI,
// which pybind11 cannot, so that one wheel serves every Python from 3.10 on.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/support/interrupt.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/text.h"
#include "sim/workload/huggingface/reader.h"
#include "sim/workload/workload.h"
#include "tools/python/calls.h"
#include "tools/tpusim/output.h"

namespace tpusim {
namespace {

constexpr std::chrono::milliseconds kPollTime{50};

/// Thrown where Python's own exception is already set.
struct PythonError {};

PyObject* error_type() {
  static PyObject* const kType = PyErr_NewException("tpusim.Error", PyExc_ValueError, nullptr);
  return kType;
}

void check(bool succeeded) {
  if (!succeeded) {
    throw PythonError{};
  }
}

/// Runs the body of a function of the module, and turns its exceptions into Python's.
PyObject* translated(const std::function<PyObject*()>& body) {
  try {
    return body();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const InputError& error) {
    PyErr_SetString(error_type(), printable_lines(error.what()).c_str());
  } catch (const std::overflow_error& error) {
    PyErr_SetString(error_type(), too_large(error).c_str());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, printable_lines(error.what()).c_str());
  }
  return nullptr;
}

/// Lets Python's other threads run while it lives.
auto release_python() {
  return std::unique_ptr<PyThreadState, decltype(&PyEval_RestoreThread)>(PyEval_SaveThread(),
                                                                         PyEval_RestoreThread);
}

class HoldPython {
 public:
  HoldPython() = default;
  HoldPython(const HoldPython&) = delete;
  HoldPython& operator=(const HoldPython&) = delete;
  ~HoldPython() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

void raise_signals() {
  const HoldPython python;
  check(PyErr_CheckSignals() == 0);
}

/// Taking Python's lock may mean waiting for another thread, so this does not take it each time.
void raise_signals_now_and_then() {
  static thread_local auto last = std::chrono::steady_clock::now();
  if (const auto now = std::chrono::steady_clock::now(); now - last >= kPollTime / 2) {
    last = now;
    raise_signals();
  }
}

std::unique_lock<std::timed_mutex> wait_for_turn() {
  static std::timed_mutex simulator;
  std::unique_lock lock(simulator, std::defer_lock);
  while (!lock.try_lock_for(kPollTime)) {
    raise_signals();
  }
  return lock;
}

/// SystemC's kernel is global to the process, so calls take turns. Python's other threads run on.
template <typename Work>
auto in_turn(const Work& work, Tracer tracer = {}) {
  const auto others = release_python();
  const auto turn = wait_for_turn();
  forget_outputs();
  set_interrupt_check(raise_signals_now_and_then);
  set_tracer(std::move(tracer));
  return work();
}

/// A capsule that owns a C++ value.
template <typename Value>
PyObject* to_capsule(Value value) {
  return PyCapsule_New(std::make_unique<Value>(std::move(value)).release(), nullptr,
                       [](PyObject* capsule) {
                         const std::unique_ptr<Value> owned(
                             static_cast<Value*>(PyCapsule_GetPointer(capsule, nullptr)));
                       });
}

template <typename Value>
const Value& from_capsule(PyObject* capsule) {
  const void* value = PyCapsule_GetPointer(capsule, nullptr);
  check(value != nullptr);
  return *static_cast<const Value*>(value);
}

/// Reads a list of pairs of a name and a bool, an int, a float or a str.
Keywords read_keywords(PyObject* list) {
  Keywords keywords;
  for (Py_ssize_t index = 0; index < PyList_Size(list); ++index) {
    const char* name = nullptr;
    PyObject* value = nullptr;
    check(PyArg_ParseTuple(PyList_GetItem(list, index), "sO", &name, &value) != 0);
    if (PyBool_Check(value)) {
      keywords.emplace_back(name, value == Py_True);
    } else if (PyLong_Check(value)) {
      keywords.emplace_back(name, int64_t{PyLong_AsLongLong(value)});
    } else if (PyFloat_Check(value)) {
      keywords.emplace_back(name, PyFloat_AsDouble(value));
    } else {
      const char* text = nullptr;
      check(PyArg_Parse(value, "s", &text) != 0);
      keywords.emplace_back(name, std::string(text));
    }
  }
  return keywords;
}

/// Calls `trace` with the shapes as JSON. It returns a path and an error, one of which is empty.
/// Every answer is kept, since a sweep's workers must not call Python.
Tracer tracer_of(PyObject* trace) {
  using Answer = std::pair<std::string, std::string>;
  return [trace, answers = std::map<std::string, Answer>()](const WorkloadOptions& shapes,
                                                            bool at_batch) mutable {
    const auto number = [](std::optional<int64_t> size) { return size.value_or(0); };
    const std::string request = nlohmann::json{
        {"batch", number(shapes.batch)},
        {"seq", number(shapes.seq)},
        {"image_size", number(shapes.image_size)},
        {"prompt", number(shapes.prompt)},
        {"decode", shapes.phase == DecoderPhase::Decode},
        {"at_batch", at_batch}}.dump();
    if (!answers.contains(request)) {
      const HoldPython python;
      const std::unique_ptr<PyObject, decltype(&Py_DecRef)> answer(
          PyObject_CallFunction(trace, "s", request.c_str()), Py_DecRef);
      const char* path = nullptr;
      const char* error = nullptr;
      check(answer && PyArg_ParseTuple(answer.get(), "ss", &path, &error) != 0);
      answers[request] = {path, error};
    }
    const auto& [path, error] = answers.at(request);
    require(error.empty(), "{}", error);
    return path;
  };
}

// _core.pyi has the signatures of the functions below.

PyObject* call(PyObject* /*module*/, PyObject* arguments) {
  return translated([&] {
    const char* command = nullptr;
    const char* operand = nullptr;
    PyObject* list = nullptr;
    PyObject* trace = Py_None;
    check(PyArg_ParseTuple(arguments, "ssO!|O", &command, &operand, &PyList_Type, &list, &trace) !=
          0);
    const Keywords keywords = read_keywords(list);
    const bool traces = trace != Py_None;
    return to_capsule(in_turn([&] { return call_command(command, operand, keywords, traces); },
                              traces ? tracer_of(trace) : Tracer()));
  });
}

PyObject* form(PyObject* /*module*/, PyObject* arguments) {
  return translated([&] {
    PyObject* capsule = nullptr;
    const char* name = nullptr;
    check(PyArg_ParseTuple(arguments, "Os", &capsule, &name) != 0);
    const auto& found = from_capsule<Findings>(capsule);
    const auto warnings = [&] {
      std::vector<std::string> all(found.warnings.size());
      std::ranges::transform(found.warnings, all.begin(), printable_lines);
      return nlohmann::json(all).dump();
    };
    const std::map<std::string_view, std::function<std::string()>> forms{
        {"text", found.text},
        {"page", found.page},
        {"json", [&] { return format_document(found.document()); }},
        {"warnings", warnings}};
    const std::string text = forms.at(name)();
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  });
}

PyObject* knows_family(PyObject* /*module*/, PyObject* arguments) {
  return translated([&] {
    const char* path = nullptr;
    check(PyArg_ParseTuple(arguments, "s", &path) != 0);
    return PyBool_FromLong(in_turn([&] { return huggingface::knows_family(path); }) ? 1 : 0);
  });
}

PyObject* examples(PyObject* /*module*/, PyObject* arguments) {
  return translated([&] {
    const char* path = nullptr;
    const char* names = nullptr;
    check(PyArg_ParseTuple(arguments, "ss", &path, &names) != 0);
    const WorkloadOptions options{.inputs = nlohmann::json::parse(names)};
    const Graph graph = in_turn([&] { return translate_workload(path, options); });
    const nlohmann::json found{{"names", graph.example_inputs},
                               {"batch", graph.batch},
                               {"is_sharded", graph.mesh.has_value()}};
    return PyUnicode_FromString(found.dump().c_str());
  });
}

PyObject* is_option(PyObject* /*module*/, PyObject* arguments) {
  const char* name = nullptr;
  return PyArg_ParseTuple(arguments, "s", &name) == 0
             ? nullptr
             : PyBool_FromLong(find_option(name) != nullptr ? 1 : 0);
}

using Arithmetic = std::function<Matrix(Matrix, Matrix)>;

PyObject* arithmetic(PyObject* /*module*/, PyObject* list) {
  return translated([&] {
    const Keywords keywords = read_keywords(list);
    return to_capsule(in_turn([&] { return arithmetic_of(keywords); }));
  });
}

/// Reads a tuple of the rows, the bytes of the elements as doubles, and the name of their type.
Matrix read_matrix(const char* name, PyObject* tuple) {
  Py_ssize_t rows = 0;
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  const char* type = nullptr;
  check(PyArg_ParseTuple(tuple, "ny#s", &rows, &bytes, &size, &type) != 0);
  std::vector<double> values(static_cast<size_t>(size) / sizeof(double));
  require(rows > 0 && !values.empty(), "{} must be a matrix with elements", name);
  std::memcpy(values.data(), bytes, values.size() * sizeof(double));
  return {name, rows, std::ssize(values) / rows,
          static_cast<DataType>(parse_choice(type, kDataTypeNames.values, "type", name)),
          std::move(values)};
}

PyObject* multiply(PyObject* /*module*/, PyObject* arguments) {
  return translated([&] {
    PyObject* capsule = nullptr;
    PyObject* first = nullptr;
    PyObject* second = nullptr;
    check(PyArg_ParseTuple(arguments, "OOO", &capsule, &first, &second) != 0);
    const auto& product = from_capsule<Arithmetic>(capsule);
    Matrix a = read_matrix("a", first);
    Matrix b = read_matrix("b", second);
    const Matrix sums = [&] {
      const auto others = release_python();
      return product(std::move(a), std::move(b));
    }();
    return Py_BuildValue("y#s", sums.values.data(),
                         static_cast<Py_ssize_t>(sums.values.size() * sizeof(double)),
                         std::string(kDataTypeNames[sums.type]).c_str());
  });
}

}  // namespace
}  // namespace tpusim

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier): Python's name.
PyMODINIT_FUNC PyInit__core() {
  static auto functions =
      std::to_array<PyMethodDef>({{"call", tpusim::call, METH_VARARGS},
                                  {"form", tpusim::form, METH_VARARGS},
                                  {"knows_family", tpusim::knows_family, METH_VARARGS},
                                  {"examples", tpusim::examples, METH_VARARGS},
                                  {"is_option", tpusim::is_option, METH_VARARGS},
                                  {"arithmetic", tpusim::arithmetic, METH_O},
                                  {"multiply", tpusim::multiply, METH_VARARGS},
                                  {}});
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "tpusim._core", nullptr, -1,
                                functions.data()};
  PyObject* module = PyModule_Create(&definition);
  const bool is_whole = module != nullptr &&
                        PyModule_AddObjectRef(module, "Error", tpusim::error_type()) == 0 &&
                        PyModule_AddStringConstant(module, "__version__", TPUSIM_VERSION) == 0;
  return is_whole ? module : nullptr;
}
