#include "models/memory/dram/request_port.h"

#include <algorithm>

#include "models/memory/dram/channels.h"

namespace tpusim {

RequestPort::RequestPort(const HbmSpec& spec, const DramListener& listener)
    : cursor_(spec), channels_(make_channels(spec, listener)) {}

RequestPort::~RequestPort() = default;

void RequestPort::offer(const DramRequest& request) {
  now_ = std::max(now_, request.earliest);
  cursor_.walk(request.address, request.bytes, [&](const DramLocation& at) {
    now_ = channels_[static_cast<size_t>(at.channel)].accept(at, request.write, now_, nullptr);
  });
}

void RequestPort::drain() {
  for (ChannelController& channel : channels_) {
    channel.run_until(now_);
    channel.drain();
  }
  now_ = std::max(now_, statistics().last_clock);
  for (ChannelController& channel : channels_) {
    channel.run_until(now_);
  }
}

DramStatistics RequestPort::statistics() const { return statistics_of(channels_); }

}  // namespace tpusim
