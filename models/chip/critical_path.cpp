#include "models/chip/critical_path.h"

#include <algorithm>
#include <utility>

#include "models/array/wave_timing.h"

namespace tpusim {

CriticalPath::CriticalPath(const ChipSpec& chip)
    : hbm_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Hbm))),
      shared_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Shared))),
      array_load_(wave_timing(chip.mxu, {}, Cycles(0)).load),
      compute_units_(static_cast<size_t>(chip.cores)) {}

void CriticalPath::extend(Chain& chain, Wait wait, Cycles until) {
  for (; chain.span + 1 < spans_.size() && spans_[chain.span + 1].begin < until; ++chain.span) {
    const Cycles boundary = spans_[chain.span + 1].begin;
    chain.cycles[wait] += boundary - std::exchange(chain.end, boundary);
    segments_.push_back({chain.span, std::exchange(chain.cycles, {}), chain.earlier});
    chain.earlier = std::ssize(segments_) - 1;
  }
  chain.cycles[wait] += until - std::exchange(chain.end, until);
}

void CriticalPath::finished(const Command& command, std::optional<Unit> unit, const Chain& started,
                            const PeriodicInterval& streaming, Cycles now) {
  const auto core = static_cast<size_t>(command.core);
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    latest_ = transferred(*copy, started, now);
  } else if (std::holds_alternative<Multiply>(command.work)) {
    latest_ = multiplied(compute_units_[core][Unit::Mxu], started, streaming, now);
  } else if (const auto* await = std::get_if<AwaitCollective>(&command.work)) {
    latest_ = now > started.end ? links_[await->collective->channel].first : started;
  } else if (unit) {
    // Any other unit runs its commands in order, so a command may have waited for the previous one.
    Chain& chain = compute_units_[core][*unit];
    chain = chain.end > started.end ? chain : started;
    extend(chain, kUnits[static_cast<size_t>(*unit)].booked_as.value(), now);
    latest_ = chain;
  } else {
    latest_ = started;
  }
}

// A collective was delayed if its channel was still running an earlier collective.
void CriticalPath::collective_changed(const Collective& collective, int change, Cycles now) {
  auto& [chain, queued] = links_[collective.channel];
  if (queued == 0) {
    chain = latest_;
  } else if (change < 0) {
    extend(chain, Wait::Interconnect, now);
  }
  queued += change;
}

// A transfer was delayed if the memory was still serving another transfer when its first data was
// due.
const Chain& CriticalPath::transferred(const Copy& copy, const Chain& started, Cycles now) {
  const bool on_chip = copy.outer == Space::Shared;
  Chain& shared = copy.is_store() ? shared_writes_ : shared_reads_;
  Chain& memory = on_chip ? shared : hbm_;
  const Cycles first_data = std::min(now, started.end + (on_chip ? shared_latency_ : hbm_latency_));
  if (memory.end <= first_data) {
    memory = started;
    extend(memory, on_chip ? Wait::OnChipCopy : Wait::HbmLatency, first_data);
  }
  extend(memory, on_chip ? Wait::OnChipCopy : Wait::HbmBandwidth, now);
  return memory;
}

// A block was delayed if its operands entered later than they would have on idle arrays.
const Chain& CriticalPath::multiplied(Chain& arrays, const Chain& started,
                                      const PeriodicInterval& streaming, Cycles now) {
  if (streaming.begin <= started.end + array_load_) {
    arrays = started;
  }
  extend(arrays, Wait::FillDrain, std::max(arrays.end, now - streaming.length * streaming.count));
  extend(arrays, Wait::Matrix, now);
  return arrays;
}

void CriticalPath::book(std::vector<Activity>& layers) const {
  layers[spans_[latest_.span].layer].critical_path += latest_.cycles;
  for (int64_t at = latest_.earlier; at >= 0; at = segments_[at].earlier) {
    layers[spans_[segments_[at].span].layer].critical_path += segments_[at].cycles;
  }
}

}  // namespace tpusim
