#include "sim/config/chip_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"
#include "models/memory/dram/address_map.h"
#include "sim/config/quantity.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// A controller queue shallower than this stalls on single bursts, which the `transfer` model does
/// not capture.
constexpr int64_t kLeastQueueDepth = 8;

std::string spell(Picoseconds time) { return format_quantity(time.count(), kTimeUnits); }
std::string spell(Bytes size) { return format_quantity(size.count(), kSizeUnits); }
std::string spell(int64_t clocks) {
  return fmt::format("{} clock{}", clocks, clocks == 1 ? "" : "s");
}

void check_bursts(const HbmSpec& hbm, const std::string& place) {
  if (hbm.burst_length % 2 != 0) {
    throw InputError(place, fmt::format("hbm.burst_length is {}, but a memory clock makes two "
                                        "transfers; use an even length, such as {}",
                                        hbm.burst_length, hbm.burst_length + 1));
  }
  const Bytes burst = hbm.burst_bytes();
  if (hbm.row_size.count() % burst.count() != 0) {
    throw InputError(place, fmt::format("hbm.row_size is {}, but a row holds whole bursts; use a "
                                        "multiple of hbm.bus_width x hbm.burst_length ({})",
                                        spell(hbm.row_size), spell(burst)));
  }
  if (hbm.timing.ccd_s < hbm.burst_clocks()) {
    throw InputError(place,
                     fmt::format("hbm.timing.tCCD_S is {}, so bursts would overlap on the data "
                                 "bus; use at least half of hbm.burst_length ({})",
                                 spell(hbm.timing.ccd_s), spell(hbm.burst_clocks())));
  }
}

void check_order(const DramTimings& timing, const std::string& place) {
  const auto at_least = [&](const char* key, auto value, const char* floor_key, auto floor,
                            const char* reason) {
    if (value < floor) {
      throw InputError(
          place, fmt::format("hbm.timing.{} is {}, but {}; use at least hbm.timing.{} ({})", key,
                             spell(value), reason, floor_key, spell(floor)));
    }
  };
  const char* shared = "the banks of one group share more circuits than those of two";
  at_least("tCCD_L", timing.ccd_l, "tCCD_S", timing.ccd_s, shared);
  at_least("tRRD_L", timing.rrd_l, "tRRD_S", timing.rrd_s, shared);
  at_least("tWTR_L", timing.wtr_l, "tWTR_S", timing.wtr_s, shared);
  const char* open = "a row cannot close before it has opened";
  at_least("tRAS", timing.ras, "tRCD_RD", timing.rcd_read, open);
  at_least("tRAS", timing.ras, "tRCD_WR", timing.rcd_write, open);
}

/// The shortest refresh interval in which a burst moves: REF, ACT, RD or WR, PRE and REF again.
/// `measure` turns a timing into the unit of `burst` and of the result.
template <typename Measure>
int64_t shortest_interval(const DramTimings& timing, int64_t burst, const Measure& measure) {
  const int64_t read = measure(timing.rcd_read) + measure(timing.rtp);
  const int64_t write =
      measure(timing.rcd_write) + measure(timing.cwl) + burst + measure(timing.wr);
  return measure(timing.rfc) + std::max({measure(timing.ras), read, write}) + measure(timing.rp);
}

/// Whether a burst fits between two refreshes. Timings are counted in whole clocks, since a command
/// waits for a clock edge however short its timing is.
bool burst_fits_between_refreshes(const HbmSpec& hbm) {
  const int64_t clocks = shortest_interval(hbm.timing, hbm.burst_clocks(), [&](Picoseconds time) {
    return std::max<int64_t>(1, hbm.clocks(time));
  });
  return static_cast<double>(clocks) * hbm.clock_picoseconds() <= hbm.timing.refi.real();
}

void check_refresh(const HbmSpec& hbm, const std::string& place) {
  const DramTimings& timing = hbm.timing;
  const Picoseconds least(
      shortest_interval(timing, 0, [](Picoseconds time) { return time.count(); }));
  if (timing.refi <= least) {
    throw InputError(
        place, fmt::format("hbm.timing.tREFI is {}, which leaves no time for data: a refresh "
                           "(hbm.timing.tRFC, {}) and then opening, using and closing a row take "
                           "{}; use a longer tREFI or shorter timings",
                           spell(timing.refi), spell(timing.rfc), spell(least)));
  }
  require(!hbm.refreshes_per_bank() ||
              (hbm.banks() > 1 &&
               real(hbm.banks() * (hbm.clocks(timing.rfc_pb) + 2)) * hbm.clock_picoseconds() <=
                   timing.refi.real()),
          "{}: per-bank refresh needs two banks or more, and time to refresh each in turn: there "
          "are {}, of {} each (hbm.timing.tRFC_PB), in {} (hbm.timing.tREFI); use a shorter "
          "tRFC_PB, or set hbm.refresh to all-bank",
          place, hbm.banks(), spell(timing.rfc_pb), spell(timing.refi));
  if (!burst_fits_between_refreshes(hbm)) {
    throw InputError(
        place,
        fmt::format("hbm.bandwidth is {}, which over {} pseudo-channels makes a memory clock {} "
                    "long, so that no burst fits between refreshes (hbm.timing.tREFI, {}); use "
                    "more bandwidth, fewer hbm.stacks or hbm.channels, or a longer tREFI",
                    format_quantity(hbm.bandwidth.count(), kBandwidthUnits), hbm.buses(),
                    spell(Picoseconds(std::llround(hbm.clock_picoseconds()))), spell(timing.refi)));
  }
}

}  // namespace

void check_hbm(const HbmSpec& hbm, const std::string& place) {
  check_bursts(hbm, place);
  check_order(hbm.timing, place);
  check_refresh(hbm, place);
}

std::optional<std::string> transfer_warning(const HbmSpec& hbm) {
  // The `transfer` model agrees with the `command` model when consecutive addresses cover every
  // channel and bank group before the next column, and every column before the next bank.
  const AddressMap map(hbm);
  const int64_t column = map.digit(AddressField::Column).weight;
  const auto is_below = [&](AddressField field) {
    return map.digit(field).count == 1 || map.digit(field).weight < column;
  };
  const bool interleaves = is_below(AddressField::Channel) && is_below(AddressField::Group) &&
                           map.digit(AddressField::Bank).weight > column;
  if (hbm.model != HbmModel::Transfer || (interleaves && hbm.queue_depth >= kLeastQueueDepth)) {
    return std::nullopt;
  }
  return fmt::format(
      "with this {}, hbm.model transfer cannot stay within 3% of the DRAM's commands; --set "
      "hbm.model=command is exact, and slower",
      interleaves ? "hbm.queue_depth" : "hbm.mapping");
}

}  // namespace tpusim
