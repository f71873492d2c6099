#pragma once

#include "sim/support/error.h"
#include "tpusim/tpusim.h"

namespace tpusim {

/// Whatever ends the program with status 2 leaves the library as its one public error type.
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
