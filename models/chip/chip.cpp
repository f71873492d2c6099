#include "models/chip/chip.h"

#include <stdexcept>

#include "models/chip/core.h"
#include "models/chip/sequencer.h"
#include "models/kernel/kernel.h"
#include "models/memory/hbm.h"

namespace tpusim {
namespace {

class Chip : public sc_core::sc_module {
 public:
  Chip(const sc_core::sc_module_name& name, const ChipSpec& spec, CommandSource& commands,
       const Probes& probes)
      : sc_module(name),
        hbm_("hbm", spec.hbm),
        ledger_(
            Clock(spec.clock).cycle_at(spec.transfer_latency()), [this] { return hbm_.counts(); },
            probes.spans),
        sequencer_("sequencer", spec, commands, ledger_),
        core_("core", spec, sequencer_, ledger_, probes.grid) {
    sequencer_.attach(core_);
    core_.dma().hbm.bind(hbm_.socket);
  }

  std::vector<Activity> take_activity() {
    if (!sequencer_.done() || core_.vmem().occupancy() != Bytes(0)) {
      throw std::logic_error("the chip stopped with commands waiting or VMEM in use");
    }
    return ledger_.take();
  }

 private:
  Hbm hbm_;
  Ledger ledger_;
  Sequencer sequencer_;
  Core core_;
};

}  // namespace

std::vector<Activity> run_chip(const ChipSpec& spec, CommandSource& commands,
                               const Probes& probes) {
  Kernel kernel;
  Chip chip("chip", spec, commands, probes);
  kernel.run();
  return chip.take_activity();
}

}  // namespace tpusim
