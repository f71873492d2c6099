// The command-level DRAM model as a SystemC module.
#pragma once

#include <functional>
#include <systemc>

#include "models/kernel/alarm_queue.h"
#include "models/memory/dram/descriptor_port.h"
#include "models/memory/dram/dram_counts.h"

namespace tpusim {

class CommandModel : public sc_core::sc_module {
 public:
  struct Access {
    AccessPattern pattern;
    bool write = false;
    /// Optional. Called on arrival, with the delay until the last burst is queued, and the expected
    /// time of the last data.
    std::function<void(sc_core::sc_time, Picoseconds)> accepted;
    /// Called when the last data has moved.
    std::function<void()> done;
  };

  SC_HAS_PROCESS(CommandModel);
  CommandModel(const sc_core::sc_module_name& name, const HbmSpec& spec);

  /// The access arrives after `delay`.
  void submit(Access access, const sc_core::sc_time& delay);

  [[nodiscard]] DramCounts counts() const;

 private:
  void advance();
  void admit(const Access& access);
  [[nodiscard]] Picoseconds time_of(int64_t clock) const;

  HbmSpec spec_;
  DescriptorPort port_;
  AlarmQueue<Access> arrivals_;
  AlarmQueue<std::function<void()>> endings_;
  sc_core::sc_event may_end_;
};

}  // namespace tpusim
