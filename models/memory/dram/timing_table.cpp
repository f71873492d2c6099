#include "models/memory/dram/timing_table.h"

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

struct Rule {
  DramOp first;
  DramOp second;
  DramScope scope;
  int64_t clocks;
};

/// The data bus rests while its driver changes from the DRAM to the controller.
constexpr int64_t kBusTurnaround = 2;

}  // namespace

TimingTable::TimingTable(const HbmSpec& spec)
    : cl(spec.clocks(spec.timing.cl)),
      cwl(spec.clocks(spec.timing.cwl)),
      burst(spec.burst_clocks()),
      faw(spec.clocks(spec.timing.faw)),
      // Unlike the other timings, tREFI is a maximum, so it rounds down. It stays longer than tRFC,
      // so that some time is left between refreshes.
      refi(std::max(static_cast<int64_t>(spec.timing.refi.real() / spec.clock_picoseconds()),
                    std::max<int64_t>(spec.clocks(spec.timing.rfc), 1) + 1)) {
  using enum DramOp;
  using enum DramScope;
  const DramTimings& t = spec.timing;
  const bool per_bank = spec.refreshes_per_bank();
  const DramScope refreshed = per_bank ? Bank : Channel;
  const int64_t rfc = spec.clocks(per_bank ? t.rfc_pb : t.rfc);
  const auto rules = std::to_array<Rule>({
      {Activate, Read, Bank, spec.clocks(t.rcd_read)},
      {Activate, Write, Bank, spec.clocks(t.rcd_write)},
      {Activate, Precharge, Bank, spec.clocks(t.ras)},
      {Activate, Activate, Group, spec.clocks(t.rrd_l)},
      {Activate, Activate, Channel, spec.clocks(t.rrd_s)},
      {Read, Read, Group, t.ccd_l},
      {Read, Read, Channel, std::max(t.ccd_s, burst)},
      {Read, Write, Group, t.ccd_l},
      {Read, Write, Channel, std::max(t.ccd_s, data_end(false) + kBusTurnaround - cwl)},
      {Read, Precharge, Bank, spec.clocks(t.rtp)},
      {Write, Write, Group, t.ccd_l},
      {Write, Write, Channel, std::max(t.ccd_s, burst)},
      {Write, Read, Group, std::max(t.ccd_l, data_end(true) + spec.clocks(t.wtr_l))},
      {Write, Read, Channel, std::max(t.ccd_s, data_end(true) + spec.clocks(t.wtr_s))},
      {Write, Precharge, Bank, data_end(true) + spec.clocks(t.wr)},
      {Precharge, Activate, Bank, spec.clocks(t.rp)},
      // A refresh of one bank opens rows in it, as an ACT does.
      {Activate, Refresh, Channel, per_bank ? spec.clocks(t.rrd_l) : 0},
      {Refresh, Activate, Channel, per_bank ? spec.clocks(t.rrd_l) : 0},
      {Precharge, Refresh, refreshed, spec.clocks(t.rp)},
      {Refresh, Activate, refreshed, rfc},
      {Refresh, Refresh, Channel, rfc},
  });
  for (const Rule& rule : rules) {
    gaps[rule.first][rule.scope][rule.second] = rule.clocks;
  }
}

}  // namespace tpusim
