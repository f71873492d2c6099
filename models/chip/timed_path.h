#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "models/chip/vmem.h"
#include "models/noc/timed_network.h"

namespace tpusim {

/// The fast model of a transfer's way over the network and through the cores' VMEMs.
class TimedPath : public DmaPath {
 public:
  TimedPath(const ChipSpec& chip, std::deque<Vmem>& vmems) : chip_(chip), vmems_(vmems) {
    if (chip.has_network()) {
      network_.emplace(chip.noc, chip.cores_on_network(), Clock(chip.clock));
    }
  }

  std::optional<Cycles> carry(const Passage& from_outer, const Arrived& arrived) override {
    Passage passage = from_outer;
    if (network_) {
      network_->cross(passage);
    }
    Cycles end(whole_units(passage.end));
    for (const Endpoint& endpoint : passage.endpoints) {
      Vmem& vmem = vmems_[endpoint.core];
      end = std::max(end, vmem.dma_port.carry(passage, arrived).value_or(end));
      if (vmem.calendar) {
        const double words = real(chip_.vmem_words(passage.bytes));
        const double written =
            vmem.calendar->book(passage.issued, {words, passage.begin, passage.end}).end;
        end = std::max(end, Cycles(whole_units(written)));
      }
    }
    return end;
  }

 private:
  const ChipSpec& chip_;
  std::deque<Vmem>& vmems_;
  std::optional<TimedNetwork> network_;
};

}  // namespace tpusim
