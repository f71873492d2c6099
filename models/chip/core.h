#pragma once

#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "models/chip/core_unit.h"

namespace tpusim {

/// One core: the units to which the sequencer issues its commands.
class Core : public sc_core::sc_module {
 public:
  Core(const sc_core::sc_module_name& name, size_t index, const SharedParts& chip, Vmem& vmem,
       GridObserver* observer);

  /// The unit that runs `command`, which must not be a KernelStart.
  CoreUnit& unit_for(const Command& command) { return *by_work_[command.work.index()]; }

  void declare(SignalObserver& observer) const;

 private:
  std::vector<std::unique_ptr<CoreUnit>> units_;
  std::array<CoreUnit*, std::variant_size_v<decltype(Command::work)>> by_work_{};
};

}  // namespace tpusim
