#include "models/chip/critical_path.h"

#include <algorithm>
#include <utility>

#include "models/array/wave_timing.h"

namespace tpusim {

CriticalPath::CriticalPath(const ChipSpec& chip)
    : hbm_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Hbm))),
      shared_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Shared))),
      array_load_(wave_timing(chip.mxu, {}, Cycles(0)).load),
      arrays_(static_cast<size_t>(chip.cores)),
      vectors_(static_cast<size_t>(chip.cores)) {}

void CriticalPath::extend(Chain& chain, Wait wait, Cycles until) {
  for (; chain.turn + 1 < turns_.size() && turns_[chain.turn + 1].begin < until; ++chain.turn) {
    const Cycles boundary = turns_[chain.turn + 1].begin;
    chain.cycles[wait] += boundary - std::exchange(chain.end, boundary);
    closed_.push_back({chain.turn, std::exchange(chain.cycles, {}), chain.earlier});
    chain.earlier = std::ssize(closed_) - 1;
  }
  chain.cycles[wait] += until - std::exchange(chain.end, until);
}

void CriticalPath::finished(const Command& command, const Chain& started,
                            const PeriodicInterval& streaming, Cycles now) {
  const auto core = static_cast<size_t>(command.core);
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    latest_ = transferred(*copy, started, now);
  } else if (std::holds_alternative<Multiply>(command.work)) {
    latest_ = multiplied(arrays_[core], started, streaming, now);
  } else if (const auto* await = std::get_if<AwaitCollective>(&command.work)) {
    latest_ = now > started.end ? links_[await->collective->channel].first : started;
  } else if (std::holds_alternative<StartCollective>(command.work)) {
    latest_ = started;
  } else {
    Chain& vector = vectors_[core];
    vector = vector.end > started.end ? vector : started;
    extend(vector, Wait::Vector, now);
    latest_ = vector;
  }
}

// A collective was held up if its channel had another.
void CriticalPath::collective_changed(const Collective& collective, int change, Cycles now) {
  auto& [chain, queued] = links_[collective.channel];
  if (queued == 0) {
    chain = latest_;
  } else if (change < 0) {
    extend(chain, Wait::Interconnect, now);
  }
  queued += change;
}

// A transfer was held up if the memory was still serving another when its first data was due.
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

// A block was held up if its operands entered later than they would have on idle arrays.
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
  layers[turns_[latest_.turn].layer].critical_path += latest_.cycles;
  for (int64_t at = latest_.earlier; at >= 0; at = closed_[at].earlier) {
    layers[turns_[closed_[at].turn].layer].critical_path += closed_[at].cycles;
  }
}

}  // namespace tpusim
