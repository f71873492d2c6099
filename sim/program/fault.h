// Errors in a program, each with its line in the program's file.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include "sim/support/error.h"

namespace tpusim::ir {

/// An error in a program. If the compiler made the program, the error is a bug in the simulator.
class Fault : public std::logic_error {
 public:
  Fault(int line, const std::string& problem) : std::logic_error(problem), line_(line) {}
  [[nodiscard]] int line() const { return line_; }

 private:
  int line_;
};

template <typename... Args>
[[noreturn]] void fault(int line, fmt::format_string<Args...> problem, Args&&... args) {
  throw Fault(line, fmt::format(problem, std::forward<Args>(args)...));
}

/// Runs `work` on a program that was read from the file `path`, and rethrows a Fault or an overflow
/// as an InputError that names the file.
template <typename Work>
auto blaming_file(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Fault& error) {
    throw InputError(error.line() > 0 ? fmt::format("{}:{}", path, error.line()) : path,
                     error.what());
  } catch (const std::overflow_error& error) {
    throw InputError(path, too_large(error));
  }
}

}  // namespace tpusim::ir
