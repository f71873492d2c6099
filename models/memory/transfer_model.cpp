#include "models/memory/transfer_model.h"

#include <algorithm>
#include <cmath>

namespace tpusim {

TransferModel::TransferModel(const HbmSpec& spec)
    : spec_(spec),
      map_(spec),
      open_((spec.timing.refi - spec.timing.rfc).real()),
      channel_free_(static_cast<size_t>(spec.buses())) {}

Picoseconds TransferModel::latency() const { return spec_.timing.rcd_read + spec_.timing.cl; }

double TransferModel::channel_time(const AccessProfile& profile, bool /*write*/) const {
  return std::ceil(static_cast<double>(profile.bursts) /
                   static_cast<double>(profile.channels.count)) *
         static_cast<double>(spec_.burst_clocks()) * spec_.clock_picoseconds();
}

Picoseconds TransferModel::serve(const AccessPattern& pattern, bool write, Picoseconds arrival) {
  const AccessProfile profile = profile_access(map_, spec_.burst_bytes(), pattern);
  counts_.bursts += profile.bursts;
  counts_.activates += static_cast<int64_t>(profile.rows);
  const double interval = spec_.timing.refi.real();
  const double start = std::floor(arrival.real() / interval) * open_ +
                       std::min(open_, std::fmod(arrival.real(), interval));
  const double end = channel_free_[0] =
      std::max(channel_free_[0], start + latency().real()) + channel_time(profile, write);
  return Picoseconds(
      static_cast<int64_t>(std::floor(end / open_) * interval + std::fmod(end, open_)));
}

double TransferModel::mean_picoseconds(const AccessPattern& pattern) const {
  return channel_time(profile_access(map_, spec_.burst_bytes(), pattern), false) *
         spec_.timing.refi.real() / open_;
}

}  // namespace tpusim
