#include "models/chip/chip.h"

#include <deque>
#include <optional>
#include <stdexcept>
#include <string>

#include "models/chip/clocked_path.h"
#include "models/chip/core.h"
#include "models/chip/sequencer.h"
#include "models/chip/timed_path.h"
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
        links_("links", spec.link, spec.host.bandwidth, spec.dma, spec.hbm_peak(), spec.vmem_port(),
               {spec.ideal.links, spec.ideal_memory(), spec.ideal.host}, Clock(spec.clock),
               sequencer_, ledger_) {
    if (pulse_) {
      SC_HAS_PROCESS(Chip);
      SC_METHOD(report_progress);
    }
    links_.hbm_socket().bind(hbm_.socket);
    if (spec.has_shared_memory()) {
      const CmemSpec shared = spec.shared_memory();
      shared_.emplace("shared", Clock(spec.clock), shared.read_bandwidth, shared.write_bandwidth);
    }
    while (std::ssize(vmems_) < spec.simulated_cores()) {
      vmems_.emplace_back(spec);
    }
    DmaPath* path = nullptr;
    if (spec.is_clocked) {
      Ticker& ticker = ticker_.emplace("ticker", Clock(spec.clock));
      for (Vmem& vmem : vmems_) {
        ticker.add(Ticker::Phase::Arbitrate,
                   [&vmem](Cycles /*now*/) { return vmem.banks.arbitrate(); });
      }
      path = &clocked_path_.emplace(spec, vmems_, ticker);
    } else {
      path = &timed_path_.emplace(spec, vmems_);
    }
    const SharedParts parts{spec,
                            sequencer_,
                            ledger_,
                            hbm_,
                            shared_ ? &*shared_ : nullptr,
                            links_,
                            *path,
                            gathering_,
                            ticker_ ? &*ticker_ : nullptr};
    for (size_t index = 0; index < vmems_.size(); ++index) {
      const std::string core_name = "core" + std::to_string(index);
      sequencer_.attach(cores_.emplace_back(core_name.c_str(), index, parts, vmems_[index],
                                            index == probes.core ? probes.grid : nullptr));
    }
    if (probes.signals != nullptr) {
      observe(*probes.signals, probes.core);
    }
  }

  std::vector<Activity> take_activity() {
    if (!sequencer_.done()) {
      throw std::logic_error("the chip stopped with commands waiting");
    }
    return ledger_.take();
  }

 private:
  void observe(SignalObserver& observer, size_t core) {
    sequencer_.declare(observer, core);
    cores_[core].declare(observer);
    vmems_[core].banks.declare(observer);
    clocked_path_.value().declare(observer, static_cast<int>(core));
    Ticker& ticker = ticker_.value();
    ticker.add(Ticker::Phase::Observe, [this, &observer](Cycles now) {
      if (!sequencer_.done()) {
        observer.sample(now);
      }
      return !sequencer_.done();
    });
    ticker.wake();
  }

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
  std::optional<SharedMemory> shared_;
  Ledger ledger_;
  Sequencer sequencer_;
  Links links_;
  std::deque<Vmem> vmems_;
  /// A chip has either the first of these, or the other two.
  std::optional<TimedPath> timed_path_;
  std::optional<Ticker> ticker_;
  std::optional<ClockedPath> clocked_path_;
  std::map<Multicast, std::vector<Endpoint>> gathering_;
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
