#include "sim/studies/dram/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/report/json.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr double kPicosecondsPerNanosecond = 1000;

struct Rates {
  double seconds;
  double bytes_per_second;
  double peak_fraction;
  double row_hit_rate;
  double latency_ns;
};

Rates rates_of(const Replay& replay, const HbmSpec& hbm) {
  const double seconds = replay.picoseconds / kPicosecondsPerSecond;
  const double bytes_per_second = (kRequestBytes * replay.requests()).real() / seconds;
  // A refresh can close a row before its burst moves, so there may be more ACTs than bursts.
  const int64_t hits = std::max<int64_t>(0, replay.counts.bursts - replay.counts.activates);
  return {seconds, bytes_per_second, bytes_per_second / hbm.bandwidth.real(),
          static_cast<double>(hits) / static_cast<double>(replay.counts.bursts),
          replay.mean_read_picoseconds / kPicosecondsPerNanosecond};
}

}  // namespace

std::string format_summary(const Replay& replay, const ChipConfig& chip) {
  const HbmSpec& hbm = chip.hardware.hbm;
  const Rates rates = rates_of(replay, hbm);
  return format_text_table(
      {{"Memory", fmt::format("{}, on the {} model", chip.name,
                              hbm.model == HbmModel::Command ? "command" : "transfer")},
       {"Requests", fmt::format("{} read and {} written", format_count(replay.reads),
                                format_count(replay.writes))},
       {"Time", format_duration(rates.seconds)},
       {"Bandwidth",
        fmt::format("{}, {} of the peak of {}", format_si(rates.bytes_per_second, "B/s"),
                    format_percent(rates.peak_fraction), format_si(hbm.bandwidth.real(), "B/s"))},
       {"Row hits",
        fmt::format("{} (bursts: {}, rows opened: {})", format_percent(rates.row_hit_rate),
                    format_count(replay.counts.bursts), format_count(replay.counts.activates))},
       {"Read latency",
        replay.reads > 0 ? format_real(rates.latency_ns) + " ns on average" : "no reads"}},
      "<<");
}

std::string format_json(const Replay& replay, const ChipConfig& chip) {
  const Rates rates = rates_of(replay, chip.hardware.hbm);
  return format_json(chip_settings(chip), {{"requests", replay.requests()},
                                           {"reads", replay.reads},
                                           {"writes", replay.writes},
                                           {"bursts", replay.counts.bursts},
                                           {"activates", replay.counts.activates},
                                           {"seconds", rates.seconds},
                                           {"bytes_per_second", rates.bytes_per_second},
                                           {"peak_fraction", rates.peak_fraction},
                                           {"row_hit_rate", rates.row_hit_rate},
                                           {"mean_read_latency_ns", rates.latency_ns}});
}

std::string format_command(const DramCommand& command) {
  // One format for each DramOp, in order. A format uses only the fields that its command carries.
  static constexpr EnumArray<DramOp, std::string_view, 5> kFormats{
      {"{},ACT,{},{},{},{},\n", "{},RD,{},{},{},{},{}\n", "{},WR,{},{},{},{},{}\n",
       "{},PRE,{},{},{},,\n", "{},REF,{},,,,\n"}};
  const DramLocation& at = command.at;
  return fmt::format(fmt::runtime(kFormats[command.op]), command.clock, at.channel, at.group,
                     at.bank, at.row, at.column);
}

}  // namespace tpusim
