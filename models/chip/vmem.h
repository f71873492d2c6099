#pragma once

#include <optional>

#include "models/base/calendar.h"
#include "models/chip/chip_spec.h"
#include "models/memory/sram.h"
#include "models/memory/vmem_banks.h"

namespace tpusim {

/// A core's VMEM. The fast models book its banks' time in a calendar, and take a command's words to
/// be spread evenly over the banks. The clocked models ask the banks for each word.
struct Vmem {
  explicit Vmem(const ChipSpec& chip)
      : dma_port(chip.vmem_port(), Clock(chip.clock)),
        banks(chip.is_clocked ? chip.vmem.banks : 0) {
    if (chip.has_few_banks()) {
      calendar.emplace(real(chip.vmem.banks));
    }
  }

  /// The cycles by which older commands hold up a unit that, from `start`, would otherwise move
  /// `words` evenly in `cycles`.
  Cycles conflicts(Cycles now, Cycles start, Cycles cycles, int64_t words) {
    if (!calendar || words == 0) {
      return {};
    }
    const double end = calendar
                           ->book(now.real(), {real(words), start.real(), start.real(),
                                               real(words) / cycles.real()})
                           .end;
    return std::max(Cycles(0), Cycles(whole_units(end)) - start - cycles);
  }

  SramPort dma_port;
  /// Nothing if every port can have a bank of its own.
  std::optional<Calendar> calendar;
  VmemBanks banks;
};

}  // namespace tpusim
