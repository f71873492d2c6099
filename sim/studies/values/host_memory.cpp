#include "sim/studies/values/matrix.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "sim/support/error.h"

namespace tpusim {

size_t host_memory_bytes() {
  auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {
    bytes = std::min<size_t>(bytes, limit.rlim_cur);
  }
  if (size_t container = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> container) {
    bytes = std::min(bytes, container);
  }
  return bytes;
}

void check_host_holds(double elements, const std::string& place) {
  // Each element is held three times: in fp64, as the chip stores it, and as a file's bytes.
  constexpr double kBytesEach = 2 * sizeof(double) + sizeof(float);
  const double needed = elements * kBytesEach;
  const auto available = static_cast<double>(host_memory_bytes());
  if (needed > available) {
    throw InputError(place, fmt::format("the values need {:.3g} GiB and the host has {:.3g} GiB; "
                                        "use smaller matrices, or 'tpusim run' for the time alone",
                                        needed / 0x1p30, available / 0x1p30));
  }
}

}  // namespace tpusim
