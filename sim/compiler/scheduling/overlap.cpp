// Transfers that start before their layer's turn. Layer 1 leaves HBM idle, so it brings a part of
// layer 3's weights (p), and layer 3's first tiles need not wait for layer 2 to end:
//
//   HBM      | 1 | p | 1 | p | 1 | p | 2 | 3 | 3 |   | 3 | 3 |
//   arrays       |        layer 1        | layer 2 |  layer 3  |
#include <algorithm>

#include "sim/compiler/scheduling/scheduling.h"

namespace tpusim {
namespace {

/// Bounds the compiler's time. No network needs its weights earlier than this.
constexpr size_t kMostLayersAhead = 64;
/// Prefetches are whole multiples of this, so that they are never tiny DMAs.
constexpr int64_t kGranule = 4096;

class Prefetcher {
 public:
  Prefetcher(std::vector<ScheduledLayer>& layers, const ChipConfig& chip)
      : layers_(layers), chip_(chip) {}

  void run() {
    for (size_t at = 0; at < layers_.size(); ++at) {
      const ScheduledLayer& layer = layers_[at];
      if (const LayerCollective* collective = layer.task->collective()) {
        idle_.push_back(collective->until_layer == at + 1 ? idle_during(collective->collective)
                                                          : 0);
        continue;
      }
      const Tiling& tiling = layer.cores[0].tiling;
      const CostGuide guide(chip_.hardware, static_cast<int>(layer.cores.size()));
      double memory =
          tiling.demand.memory - (chip_.compiler.tiles_wait ? 0 : first_tiles(at, guide));
      for (const Side side : {Side::Rhs, Side::Lhs}) {
        // Double buffering hides transfers that take half of each step, latency and all.
        memory -= bring(at, side, memory - tiling.demand.core / 2, guide);
      }
      idle_.push_back(tiling.demand.core - memory);
    }
  }

 private:
  /// The cycles for which a collective leaves HBM idle. One that streams through HBM leaves none.
  [[nodiscard]] double idle_during(const Collective& collective) const {
    const LinkSpec& link = chip_.hardware.link;
    double longest = 0;
    for (const std::vector<RingStep>& ring : collective.rings) {
      if (!stays_on_chip(ring)) {
        return 0;
      }
      double time = 0;
      for (const RingStep& step : ring) {
        time += wire_picoseconds(link, chip_.hardware.host.bandwidth, step, step.bytes) +
                link.latency.real() * real(step.hops);
      }
      longest = std::max(longest, time);
    }
    return longest * chip_.hardware.clock.real() / kPicosecondsPerSecond;
  }

  /// The VMEM that a layer can spare for prefetches and still overlap with its neighbours.
  [[nodiscard]] Bytes spare(size_t at, Payload payload) const {
    const VmemSpec& vmem = chip_.hardware.vmem;
    const Room neighbour = most(layers_[at > 0 ? at - 1 : at].scratch(),
                                layers_[std::min(at + 1, layers_.size() - 1)].scratch());
    const Room room = least(resident_room(chip_), vmem.room() - layers_[at].scratch() - neighbour) -
                      layers_[at].kept.vmem;
    return room.of[vmem.buffer_of(payload)];
  }

  /// A layer's first tiles load early in any case, so they have the first claim on HBM's idle
  /// time in the layers before. Returns the idle cycles that those tiles use.
  double first_tiles(size_t reader, const CostGuide& guide) {
    const Tiling& tiling = layers_[reader].cores[0].tiling;
    double wanted = 0;
    for (const Side side : kInputSides) {
      wanted += guide.transfer({{.run = given_bytes(reader, side)}}).memory *
                std::min(1.0, real(tiling.buffers) / real(tiling.steps));
    }
    double left = wanted;
    for (size_t host = reader; host-- > 0 && reader - host <= kMostLayersAhead;) {
      const double taken = std::clamp(idle_[host], 0.0, left);
      idle_[host] -= taken;
      left -= taken;
      // Loads go in order, so they cannot pass a layer whose own loads still wait for buffers.
      if (const Tiling& own = layers_[host].cores[0].tiling;
          own.steps > own.buffers && own.demand.memory > 0) {
        break;
      }
    }
    return wanted - left;
  }

  /// The bytes of the first core's part (the largest part) of an input that is in HBM from the
  /// start, or 0 for any other input.
  [[nodiscard]] Bytes given_bytes(size_t reader, Side side) const {
    const std::optional<TiledInput> input = layers_[reader].cores[0].task->prefetchable(side);
    return input && input->stream.space == Space::Hbm && input->stream.written_by < 0 ? input->bytes
                                                                                      : Bytes(0);
  }

  /// Moves up to `wanted` cycles of an input's transfers to earlier layers, as late as can be, and
  /// returns the cycles that it moved.
  double bring(size_t reader, Side side, double wanted, const CostGuide& guide) {
    const ScheduledLayer& layer = layers_[reader];
    const Bytes whole = given_bytes(reader, side);
    if (whole == Bytes(0) || wanted <= 0) {
      return 0;
    }
    const double cycles_per_byte = guide.transfer({{.run = whole}}).memory / whole.real();
    double left = std::min(whole.real(), wanted / cycles_per_byte);
    const Stream input = layer.cores[0].task->prefetchable(side).value().stream;
    const Payload buffer = input.payload;
    Bytes room = spare(reader, buffer);
    for (size_t host = reader; host-- > 0 && reader - host <= kMostLayersAhead;) {
      room = std::min(room, spare(host, buffer));
      if (std::min(left, room.real()) < kGranule || layers_[host].runs != layer.runs) {
        break;
      }
      const double bytes = std::min({left, room.real(), idle_[host] / cycles_per_byte});
      const bool has_cores = layers_[host].cores.size() >= layer.cores.size() ||
                             layers_[host].task->collective() != nullptr;
      if (bytes >= kGranule && has_cores) {
        const Bytes taken(static_cast<int64_t>(bytes) / kGranule * kGranule);
        allocate(layers_, host, reader, input.tensor,
                 {.vmem = chip_.hardware.vmem.room_for(buffer, taken)});
        add(host, reader, side, taken);
        idle_[host] -= taken.real() * cycles_per_byte;
        left -= taken.real();
        room -= taken;
      }
    }
    return layer.prefetches[0].received[side].real() * cycles_per_byte;
  }

  void add(size_t host, size_t reader, Side side, Bytes bytes) {
    std::vector<CorePrefetches>& hosted = layers_[host].prefetches;
    hosted.resize(std::max(hosted.size(), layers_[reader].cores.size()));
    for (size_t core = 0; core < layers_[reader].cores.size(); ++core) {
      auto [part, whole] = layers_[reader].cores[core].task->prefetchable(side).value();
      Bytes& received = layers_[reader].prefetches[core].received[side];
      part.address += static_cast<uint64_t>(received.count());
      part.bytes = std::min(bytes, whole - received);
      hosted[core].made.push_back({part, reader, side, received});
      received += part.bytes;
    }
  }

  std::vector<ScheduledLayer>& layers_;
  const ChipConfig& chip_;
  /// For each layer so far, the cycles in which HBM is idle and no prefetch has claimed it.
  std::vector<double> idle_;
};

}  // namespace

std::vector<ScheduledLayer> add_prefetches(std::vector<MappedLayer> layers,
                                           const ChipConfig& chip) {
  std::vector<ScheduledLayer> scheduled;
  scheduled.reserve(layers.size());
  for (MappedLayer& layer : layers) {
    scheduled.emplace_back(std::move(layer), scheduled.size());
  }
  if (!chip.compiler.is_eager && !chip.hardware.lockstep) {
    Prefetcher(scheduled, chip).run();
  }
  return scheduled;
}

void overlap_layers(std::vector<ScheduledLayer>& layers, const ChipConfig& chip) {
  // `held` is the on-chip memory that the layers from `first` to the present one take together.
  size_t first = 0;
  Allocation held;
  // For each layer, the room of the tensors that leave the chip with it.
  std::vector<Allocation> freed(layers.size());
  for (size_t at = 0; at < layers.size(); ++at) {
    for (const KeptTensor& resident : layers[at].residents) {
      held += resident.room;
      freed[resident.last_layer] += resident.room;
    }
    held.vmem += layers[at].scratch();
    for (; first < at && (!held.vmem.fits_in(chip.hardware.vmem.room()) ||
                          held.cmem > chip.hardware.cmem.capacity);
         ++first) {
      held.vmem -= freed[first].vmem + layers[first].scratch();
      held.cmem -= freed[first].cmem;
    }
    layers[at].after_layers = chip.compiler.tiles_wait ? at : first;
  }
}

}  // namespace tpusim
