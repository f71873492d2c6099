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
       Ledger& ledger, const Probes& probes)
      : sc_module(name),
        sequencer_("sequencer", spec, commands, ledger),
        core_("core", spec, sequencer_, ledger, probes.grid),
        hbm_("hbm", spec.hbm) {
    sequencer_.attach(core_);
    core_.dma().hbm.bind(hbm_.socket);
  }

  bool finished() { return sequencer_.done() && core_.vmem().occupancy() == Bytes(0); }

 private:
  Sequencer sequencer_;
  Core core_;
  Hbm hbm_;
};

}  // namespace

std::vector<Activity> run_chip(const ChipSpec& spec, CommandSource& commands,
                               const Probes& probes) {
  Ledger ledger;
  Kernel kernel;
  Chip chip("chip", spec, commands, ledger, probes);
  kernel.run();
  if (!chip.finished()) {
    throw std::logic_error("the chip stopped with commands waiting or VMEM in use");
  }
  return ledger.take();
}

}  // namespace tpusim
