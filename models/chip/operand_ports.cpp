#include "models/chip/operand_ports.h"

#include <algorithm>

namespace tpusim {

OperandPorts::OperandPorts(const ChipSpec& chip, VmemBanks& banks, Ticker& ticker)
    : chip_(chip), banks_(banks), ticker_(ticker) {
  ticker.add(Ticker::Phase::Request, [this](Cycles /*now*/) {
    for (Port& port : ports_) {
      request(port);
    }
    return !unfed_.empty();
  });
  ticker.add(Ticker::Phase::Settle, [this](Cycles /*now*/) {
    for (Port& port : ports_) {
      port.arrived += banks_.take(port.name) ? 1 : 0;
    }
    return false;
  });
}

void OperandPorts::enqueue(const MatrixBlock& block, const FoldPlan& plan,
                           const VmemAddresses& addresses, Cycles now) {
  const WaveWords words = wave_words(chip_, block, plan);
  const auto tile = [&](int64_t address, int64_t side, int64_t words_of_wave) {
    const Bytes bytes = bytes_of(block.type, block.groups * block.taps * block.k * side);
    return Tile{chip_.vmem_word_at(address), std::max<int64_t>(1, chip_.vmem_words(bytes)),
                words_of_wave};
  };
  const Tile lhs = tile(addresses.reads[0], block.m, words.lhs);
  const Tile rhs = tile(addresses.reads[1], block.n, words.rhs);
  const VmemBanks::Age age = banks_.age_of_next(now);
  const bool are_apart = chip_.vmem.has_buffers();
  const std::array readings{Reading{{are_apart ? Tile() : rhs, lhs}, plan.waves, age},
                            Reading{{are_apart ? rhs : Tile()}, plan.waves, age}};
  UnfedBlock& unfed = unfed_.emplace_back(UnfedBlock{plan});
  for (size_t at = 0; at < ports_.size(); ++at) {
    unfed.words_of_wave[at] = readings[at].words_of_wave();
    if (unfed.words_of_wave[at] > 0) {
      ports_[at].readings.push_back(readings[at]);
    }
  }
  ticker_.wake();
}

void OperandPorts::request(Port& port) {
  if (port.readings.empty() || port.asked - port.used >= VmemSpec::kPortDepth) {
    return;
  }
  Reading& reading = port.readings.front();
  auto& [first, second] = reading.tiles;
  const int64_t read = first.read + second.read;
  Tile& tile = read % reading.words_of_wave() < first.words_of_wave ? first : second;
  banks_.request(port.name, tile.first_word + tile.read++ % tile.size, reading.issued);
  ++port.asked;
  if (read + 1 == reading.words_of_wave() * reading.waves) {
    port.readings.pop_front();
  }
}

bool OperandPorts::admit(int64_t step) {
  const auto& [plan, words_of_wave] = unfed_.front();
  bool has_all = true;
  for (size_t at = 0; at < ports_.size(); ++at) {
    Port& port = ports_[at];
    const int64_t needed = port.of_earlier_blocks +
                           ceil_div(checked_mul(step + 1, words_of_wave[at]), plan.feed_cycles);
    port.used = std::min(port.arrived, needed);
    has_all &= port.used == needed;
  }
  if (has_all && step + 1 == plan.waves * plan.feed_cycles) {
    for (Port& port : ports_) {
      port.of_earlier_blocks = port.used;
    }
    unfed_.pop_front();
  }
  return has_all;
}

}  // namespace tpusim
