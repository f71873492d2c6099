#pragma once

#include <unistd.h>

#include <string>

namespace tpusim {

/// The path of optional reference data beside the checkout, such as "scalesim/expected.csv". It is
/// empty where the data is absent, and the test should then skip itself.
inline std::string shared_data(const std::string& name) {
  const std::string path = TPUSIM_SOURCE_DIR "/../shared/data/" + name;
  return access(path.c_str(), R_OK) == 0 ? path : "";
}

}  // namespace tpusim
