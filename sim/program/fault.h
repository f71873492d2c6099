// What is wrong with a program, and on which line of its file.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include "sim/support/error.h"

namespace tpusim::ir {

/// In a program that the compiler made, a fault is an internal error.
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

/// Runs `work` on a program that was read from `path`, where a fault is bad input.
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
