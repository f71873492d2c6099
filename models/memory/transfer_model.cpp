#include "models/memory/transfer_model.h"

#include <algorithm>
#include <cmath>

#include "models/numerics/integer.h"

namespace tpusim {

TransferModel::TransferModel(const HbmSpec& spec)
    : spec_(spec),
      channel_picoseconds_per_byte_(static_cast<double>(spec.channels) * kPicosecondsPerSecond /
                                    spec.bandwidth.real()),
      channel_free_(static_cast<size_t>(spec.channels)) {}

Picoseconds TransferModel::serve(const AccessPattern& pattern, Picoseconds arrival) {
  const int64_t interleave = spec_.interleave.count();
  const int64_t chunks = ceil_div(pattern.bytes().count(), interleave);
  const auto first = static_cast<int64_t>(pattern.address) % spec_.capacity.count() / interleave;
  Picoseconds done = arrival;
  for (int64_t i = 0; i < std::min(chunks, spec_.channels); ++i) {
    const auto bytes = static_cast<double>(ceil_div(chunks - i, spec_.channels) * interleave);
    const Picoseconds work(static_cast<int64_t>(std::ceil(bytes * channel_picoseconds_per_byte_)));
    Picoseconds& free = channel_free_[static_cast<size_t>((first + i) % spec_.channels)];
    free = finish(std::max(free, arrival + spec_.latency), work);
    done = std::max(done, free);
  }
  return done;
}

double TransferModel::mean_picoseconds(const AccessPattern& pattern) const {
  const Bytes stripe = spec_.interleave * spec_.channels;
  const auto stripes = static_cast<double>(ceil_div(pattern.bytes().count(), stripe.count()));
  return stripes * spec_.interleave.real() * channel_picoseconds_per_byte_ /
         (1 - spec_.refresh_time.real() / spec_.refresh_interval.real());
}

// Each refresh interval ends with its refresh.
Picoseconds TransferModel::finish(Picoseconds start, Picoseconds work) const {
  const int64_t interval = spec_.refresh_interval.count();
  const int64_t open = interval - spec_.refresh_time.count();
  const int64_t worked =
      start.count() / interval * open + std::min(start.count() % interval, open) + work.count() - 1;
  return Picoseconds(worked / open * interval + worked % open + 1);
}

}  // namespace tpusim
