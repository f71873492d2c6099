#include "sim/studies/dram/request_writer.h"

#include <fmt/compile.h>

#include <utility>
#include "models/base/clock.h"
#include "sim/studies/dram/request_trace.h"

namespace tpusim {

void RequestWriter::transfer_started(const Copy& copy, Cycles now) {
  if (copy.outer != Space::Hbm) {
    return;
  }
  const std::string ending =
      fmt::format(" {} {}\n", copy.is_store() ? "WRITE" : "READ",
                  chip_.hbm.clocks(Clock(chip_.clock).edge(now) + chip_.dma.setup));
  const AccessPattern pattern = copy.outer_pattern();
  const int64_t size = kRequestBytes.count();
  int64_t previous = -1;
  fmt::memory_buffer line;
  for (int64_t run = 0; run < pattern.runs(); ++run) {
    auto begin = static_cast<int64_t>(pattern.address);
    for (int64_t rest = run; const AccessPattern::Level& level : pattern.levels) {
      begin += rest % level.count * level.stride;
      rest /= level.count;
    }
    for (int64_t request = begin / size; request * size < begin + pattern.run.count(); ++request) {
      // Neighbouring short runs that fall in the same request are written once.
      if (std::exchange(previous, request) != request) {
        line.clear();
        fmt::format_to(fmt::appender(line), FMT_COMPILE("0x{:X}{}"),
                       request * size % chip_.hbm.capacity.count(), ending);
        file_.write({line.data(), line.size()});
      }
    }
  }
}

}  // namespace tpusim
