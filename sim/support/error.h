#pragma once

#include <stdexcept>
#include <string>

namespace tpusim {

/// Bad input or usage, which the program reports with exit status 2. The message names the place,
/// what is wrong and what would be right.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const std::string& place, const std::string& problem)
      : std::runtime_error(place + ": " + problem) {}
};

}  // namespace tpusim
