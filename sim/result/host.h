// What a run keeps in the host's RAM.
#pragma once

#include <optional>
#include <string>

#include "models/chip/chip_spec.h"

namespace tpusim {

/// The data of a run that passes through the host.
struct HostData {
  /// The parameters of the whole model, and one device's share of them.
  Bytes model;
  Bytes model_on_device;
  /// The examples that one device takes at a time.
  Bytes batch;
  /// What one device offloads.
  Bytes optimizer_state;
  Bytes activations;
};

struct HostMemory {
  /// The processes that each hold the whole model, or 0 if the host holds only its devices' shares.
  int64_t processes = 0;
  /// Of all copies of the model, and of all batches in flight.
  Bytes model_bytes;
  Bytes batch_bytes;
  Bytes capacity_bytes;
  /// What the host's devices offload.
  Bytes state_bytes;
  Bytes activation_bytes;

  [[nodiscard]] Bytes offloaded_bytes() const {
    return Bytes(checked_add(state_bytes.count(), activation_bytes.count()));
  }
  [[nodiscard]] Bytes peak_bytes() const {
    return Bytes(checked_add(checked_add(model_bytes.count(), batch_bytes.count()),
                             offloaded_bytes().count()));
  }
  [[nodiscard]] bool fits() const { return peak_bytes() <= capacity_bytes; }
  /// The largest batch for which the host has room, if the run's own batch is `batch`.
  [[nodiscard]] int64_t largest_batch(int64_t batch) const;
};

/// The memory of one host, in a run on `devices` devices.
HostMemory host_memory(const HostSpec& host, const HostData& data, int64_t devices,
                       std::optional<int64_t> processes);

/// "THE HOST RUNS OUT: it needs 17.0 GiB of RAM, and has 14.9 GiB. The devices fit."
std::string host_runs_out_sentence(const HostMemory& memory);

/// The least change that lets a run of `batch` fit in the host's RAM.
std::string host_remedy_sentence(const HostMemory& memory, int64_t batch);

/// "8 models take 16.7 GiB; 24 MiB of batches"
std::string describe_host_memory(const HostMemory& memory);

}  // namespace tpusim
