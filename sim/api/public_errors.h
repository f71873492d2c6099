#pragma once

#include "sim/support/error.h"
#include "tpusim/tpusim.h"

namespace tpusim {

/// Runs `body`, and rethrows bad input and overflow as tpusim::Error, the library's one public
/// error type. These are the errors that end the program with exit status 2.
template <typename Body>
auto with_public_errors(const Body& body) {
  try {
    return body();
  } catch (const InputError& error) {
    throw Error(error.what());
  } catch (const std::overflow_error& error) {
    throw Error(error.what());
  }
}

}  // namespace tpusim
