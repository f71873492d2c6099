// Errors in input. The code that finds a fault says what is wrong, and its callers add the place.
#pragma once

#include <fmt/format.h>
#include <stdexcept>
#include <string>
#include <utility>

namespace tpusim {

/// Bad input or usage, which the program reports with exit status 2. The message names the place,
/// what is wrong and what would be right.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const std::string& place, const std::string& problem)
      : std::runtime_error(place + ": " + problem) {}
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> problem, Args&&... args) {
  throw InputError(fmt::format(problem, std::forward<Args>(args)...));
}

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> problem, Args&&... args) {
  if (!condition) {
    refuse(problem, std::forward<Args>(args)...);
  }
}

inline std::string too_large(const std::overflow_error& error) {
  return fmt::format("too large: {}; use smaller sizes", error.what());
}

/// Runs `work`. If it throws InputError or overflows, rethrows an InputError whose message starts
/// with `place()`.
template <typename Place, typename Work>
auto located(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(place(), error.what());
  } catch (const std::overflow_error& error) {
    throw InputError(place(), too_large(error));
  }
}

}  // namespace tpusim
