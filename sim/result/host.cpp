#include "sim/result/host.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/support/terminal/figures.h"

namespace tpusim {

int64_t HostMemory::largest_batch(int64_t batch) const {
  if (batch_bytes == Bytes(0) || capacity_bytes == kUnlimitedBytes) {
    return fits() ? std::numeric_limits<int64_t>::max() : 0;
  }
  const double room = std::max(Bytes(0), capacity_bytes - model_bytes - state_bytes).real();
  return static_cast<int64_t>(
      std::min(room / (batch_bytes + activation_bytes).real() * real(batch), 0x1p60));
}

HostMemory host_memory(const HostSpec& host, const HostData& data, int64_t devices,
                       std::optional<int64_t> processes) {
  // For each device, the host fills one batch while another is on its way.
  constexpr int64_t kBatchesInFlight = 2;
  const int64_t own = std::min(devices, host.devices);
  const auto times = [](Bytes bytes, int64_t count) {
    return Bytes(checked_mul(bytes.count(), count));
  };
  return {processes.value_or(0),
          processes ? times(data.model, *processes)
                    : std::min(data.model, times(data.model_on_device, own)),
          times(data.batch, own * kBatchesInFlight),
          host.ram,
          times(data.optimizer_state, own),
          times(data.activations, own)};
}

std::string host_runs_out_sentence(const HostMemory& memory) {
  return fmt::format("THE HOST RUNS OUT: it needs {} of RAM, and has {}. The devices fit.",
                     format_size(memory.peak_bytes()), format_size(memory.capacity_bytes));
}

std::string host_remedy_sentence(const HostMemory& memory, int64_t batch) {
  const Bytes one_copy(memory.model_bytes.count() / std::max<int64_t>(1, memory.processes));
  if (memory.processes > 1 &&
      one_copy + memory.batch_bytes + memory.offloaded_bytes() <= memory.capacity_bytes &&
      memory.model_bytes > memory.batch_bytes) {
    return "Let the processes share one copy, as MpModelWrapper does: --processes 1";
  }
  if (const int64_t largest = memory.largest_batch(batch); largest > 0) {
    return fmt::format("The host has room for a smaller batch: --batch {}", largest);
  }
  constexpr int64_t kGigabyte = 1'000'000'000;
  return fmt::format("No batch fits; choose a host with more RAM: --set host.ram={}GB",
                     ceil_div(memory.peak_bytes().count(), kGigabyte));
}

std::string describe_host_memory(const HostMemory& memory) {
  const bool offloads = memory.offloaded_bytes() > Bytes(0);
  return fmt::format(
      "{} {}; {} {}",
      memory.processes > 1 ? fmt::format("{} models take", memory.processes) : "the model takes",
      format_size(memory.model_bytes),
      format_size(offloads ? memory.offloaded_bytes() : memory.batch_bytes),
      offloads ? "offloaded" : "of batches");
}

}  // namespace tpusim
