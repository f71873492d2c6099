#include "models/chip/ledger.h"

#include <algorithm>
#include <optional>

namespace tpusim {
namespace {

std::optional<Unit> unit_of(const Command& command) {
  if (std::holds_alternative<Copy>(command.work)) {
    return Unit::Hbm;
  }
  if (std::holds_alternative<Multiply>(command.work)) {
    return Unit::Mxu;
  }
  if (std::holds_alternative<VectorWork>(command.work)) {
    return Unit::Vector;
  }
  return std::nullopt;
}

}  // namespace

void Ledger::advance(Cycles now) {
  const Cycles elapsed = now - booked_;
  if (elapsed == Cycles(0)) {
    return;
  }
  booked_ = now;
  Activity& activity = current();
  activity.breakdown[cause()] += elapsed;
  for (size_t unit = 0; unit < in_flight_.values.size(); ++unit) {
    if (in_flight_.values[unit] > 0) {
      activity.busy.values[unit] += elapsed;
    }
  }
}

// Busy arrays count as filling or draining until streamed() says in which cycles they were fed.
Cause Ledger::cause() const {
  if (in_flight_[Unit::Mxu] > 0) {
    return Cause::FillDrain;
  }
  if (in_flight_[Unit::Vector] > 0) {
    return Cause::Vector;
  }
  if (in_flight_[Unit::Hbm] > 0) {
    return Cause::Memory;
  }
  return in_flight_[Unit::Link] > 0 ? Cause::Interconnect : Cause::Launch;
}

void Ledger::started(const Command& command) {
  if (const auto unit = unit_of(command)) {
    ++in_flight_[*unit];
  } else {
    layer_ = static_cast<size_t>(command.layer);
    layers_.resize(std::max(layers_.size(), layer_ + 1));
  }
}

void Ledger::finished(const Command& command) {
  if (const auto unit = unit_of(command)) {
    --in_flight_[*unit];
  }
}

void Ledger::streamed(const PeriodicInterval& interval) {
  const Cycles fed = interval.length * interval.count;
  current().breakdown[Cause::Matrix] += fed;
  current().breakdown[Cause::FillDrain] -= fed;
}

void Ledger::vmem_holds(Bytes occupancy) {
  current().vmem_peak_bytes = std::max(current().vmem_peak_bytes, occupancy);
}

}  // namespace tpusim
