#include "models/chip/chip.h"

#include <deque>
#include <optional>
#include <stdexcept>
#include <string>

#include "models/chip/core.h"
#include "models/chip/sequencer.h"
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"
#include "models/memory/hbm.h"

namespace tpusim {
namespace {

class Chip : public sc_core::sc_module {
 public:
  Chip(const sc_core::sc_module_name& name, const ChipSpec& spec, CommandSource& commands,
       const Probes& probes)
      : sc_module(name),
        spec_(spec),
        pulse_(probes.pulse),
        hbm_("hbm", spec.hbm),
        ledger_(
            spec, [this] { return hbm_.counts(); }, probes.spans),
        sequencer_("sequencer", spec, commands, ledger_, probes.watches_waits),
        links_("links", spec.link, spec.dma, spec.vmem_port(),
               {spec.ideal.links, spec.ideal_memory()}, Clock(spec.clock), sequencer_, ledger_) {
    if (pulse_) {
      SC_HAS_PROCESS(Chip);
      SC_METHOD(report_progress);
    }
    links_.hbm_socket().bind(hbm_.socket);
    if (spec.has_shared_memory()) {
      const CmemSpec shared = spec.shared_memory();
      shared_.emplace("shared", Clock(spec.clock), shared.read_bandwidth, shared.write_bandwidth);
    }
    const SharedParts parts{spec, sequencer_, ledger_, hbm_, shared_ ? &*shared_ : nullptr, links_};
    for (size_t index = 0; index < static_cast<size_t>(spec.cores); ++index) {
      const std::string core_name = "core" + std::to_string(index);
      sequencer_.attach(
          cores_.emplace_back(core_name.c_str(), index, parts, index == 0 ? probes.grid : nullptr));
    }
  }

  std::vector<Activity> take_activity() {
    if (!sequencer_.done()) {
      throw std::logic_error("the chip stopped with commands waiting");
    }
    return ledger_.take();
  }

 private:
  void report_progress() {
    const Cycles period(spec_.mxu.model == MxuModel::Wired ? 4 : 512);
    Kernel::guarded([&] { pulse_(busy_cycles_); });
    busy_cycles_ += ledger_.is_busy(spec_.mxu.model == MxuModel::Timed ? Unit::Hbm : Unit::Mxu)
                        ? period
                        : Cycles(0);
    if (time_now() == Picoseconds(0) || sc_core::sc_pending_activity()) {
      next_trigger(to_sc_time(Clock(spec_.clock).edge(period)));
    }
  }

  const ChipSpec& spec_;
  std::function<void(Cycles)> pulse_;
  Cycles busy_cycles_;
  Hbm hbm_;
  std::optional<Sram> shared_;
  Ledger ledger_;
  Sequencer sequencer_;
  Links links_;
  std::deque<Core> cores_;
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
