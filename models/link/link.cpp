#include "models/link/link.h"

#include <algorithm>
#include <cmath>

#include "models/kernel/kernel.h"

namespace tpusim {

Link::Link(const sc_core::sc_module_name& name, const LinkSpec& spec, Clock clock,
           CompletionSink& sink, std::function<void(int)> on_change)
    : sc_module(name), spec_(spec), clock_(clock), sink_(sink), on_change_(std::move(on_change)) {
  SC_METHOD(end_due);
  sensitive << endings_.event();
  dont_initialize();
}

void Link::issue(const Send& send, Ticket ticket) {
  const double step = spec_.latency.real() / kPicosecondsPerSecond +
                      send.bytes.real() / (send.links * spec_.bandwidth.real());
  const double cycles =
      std::ceil(static_cast<double>(send.steps) * step * clock_.frequency().real());
  free_ = std::max(free_, cycle_now(clock_)) +
          (send.starts ? clock_.cycle_at(spec_.setup) : Cycles(0)) +
          Cycles(static_cast<int64_t>(std::min(cycles, 0x1p61)));
  on_change_(+1);
  endings_.add(clock_.edge(free_), send.awaited ? std::optional(ticket) : std::nullopt);
  if (!send.awaited) {
    sink_.complete(ticket);
  }
}

void Link::end_due() {
  Kernel::guarded([this] {
    endings_.take_due([this](std::optional<Ticket> awaited) {
      on_change_(-1);
      if (awaited) {
        sink_.complete(*awaited);
      }
    });
  });
}

}  // namespace tpusim
