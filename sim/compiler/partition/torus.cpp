#include "sim/compiler/partition/torus.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include "models/base/integer.h"
#include "sim/config/slices.h"

namespace tpusim {

namespace {

/// Splits off and returns a ring of the first `size` devices. `ring` is left with one device in
/// every `size`.
Ring take(Ring& ring, int64_t size) {
  Ring part = ring;
  part.size = size;
  part.closes = ring.closes && size == ring.size && size > 2;
  ring.size /= size;
  ring.stride *= size;
  ring.sharers *= real(size);
  return part;
}

/// A bit mask of the largest set of rings whose sizes multiply to `devices`. If there is no such
/// set, all bits are set.
unsigned whole_rings(const std::vector<Ring>& free, int64_t devices) {
  unsigned best = 0;
  for (unsigned some = 1; some < 1U << free.size(); ++some) {
    int64_t product = 1;
    for (size_t i = 0; i < free.size(); ++i) {
      product *= (some >> i & 1U) != 0 ? free[i].size : 1;
    }
    best = product == devices && std::popcount(some) > std::popcount(best) ? some : best;
  }
  return best == 0 ? ~0U : best;
}

std::vector<Ring> take(std::vector<Ring>& free, int64_t devices, unsigned allowed) {
  std::vector<Ring> rings;
  for (size_t i = 0; i < free.size(); ++i) {
    if (const int64_t size = std::gcd(free[i].size, devices);
        size > 1 && (allowed >> i & 1U) != 0) {
      rings.push_back(take(free[i], size));
      devices /= size;
    }
  }
  return rings;
}

/// Builds a collective's ring steps, and rounds their bytes so that the total is preserved.
class Router {
 public:
  void begin_ring() { collective_.rings.emplace_back(); }

  void add(const Ring& ring, size_t direction, double bytes, double load = 1) {
    const Bytes own(std::llround(sent_ + bytes) - std::llround(sent_));
    sent_ += bytes;
    if (own > Bytes(0)) {
      collective_.rings.back().push_back(
          {ring.link + (ring.closes ? direction : 0), own, load * ring.sharers,
           (ring.closes ? ring.size / 2 : ring.size - 1) * ring.stride});
    }
  }

  /// A reduce-scatter runs along each ring in order, with less data each time. An all-gather runs
  /// along the rings in reverse order, and an all-reduce does both.
  void add_rings(Opcode opcode, const std::vector<Ring>& rings, size_t direction, double bytes) {
    std::vector<double> sends;
    for (const Ring& ring : rings) {
      bytes /= real(ring.size);
      sends.push_back(bytes * real(ring.size - 1));
    }
    for (size_t i = 0; opcode != Opcode::AllGather && i < rings.size(); ++i) {
      add(rings[i], direction, sends[i]);
    }
    for (size_t i = rings.size(); opcode != Opcode::ReduceScatter && i-- > 0;) {
      add(rings[i], direction, sends[i]);
    }
  }

  Collective take() { return std::move(collective_); }

 private:
  Collective collective_;
  double sent_ = 0;
};

size_t directions(const Ring& ring) { return ring.closes ? 2 : 1; }

/// An all-to-all uses every ring at once. A quarter of the data of all of a ring's devices crosses
/// the ring's bisection in each direction.
Collective all_to_all(const std::vector<Ring>& rings, int64_t devices, double bytes) {
  Router router;
  const double each = bytes * real(devices - 1) / real(devices) / real(std::ssize(rings));
  for (const Ring& ring : rings) {
    for (size_t direction = 0; direction < directions(ring); ++direction) {
      router.begin_ring();
      router.add(ring, direction, each / (ring.closes ? 2 : 1), bytes * real(ring.size) / 4 / each);
    }
  }
  return router.take();
}

/// Every device sends all of its data to its neighbour.
Collective to_neighbour(Ring ring, double bytes) {
  Router router;
  router.begin_ring();
  ring.size = 2;
  router.add(ring, 0, bytes);
  return router.take();
}

/// Divides the data among the rings and their directions, in proportion to their bandwidth. Each
/// part starts on a different ring, so that all links carry their largest steps at the same time.
/// The slow ring between slices comes last, where there is least to send.
Collective along_rings(Opcode opcode, std::vector<Ring> rings, const std::vector<Ring>& slices,
                       double bytes) {
  Router router;
  double all = 0;
  for (const Ring& ring : rings) {
    all += (ring.closes ? 2 : 1) / ring.sharers;
  }
  for (size_t rotation = 0; rotation < rings.size(); ++rotation) {
    std::vector<Ring> order = rings;
    order.insert(order.end(), slices.begin(), slices.end());
    for (size_t direction = 0; direction < directions(rings[0]); ++direction) {
      router.begin_ring();
      router.add_rings(opcode, order, direction, bytes / rings[0].sharers / all);
    }
    std::rotate(rings.begin(), rings.begin() + 1, rings.end());
  }
  return router.take();
}

}  // namespace

Torus::Torus(const ChipConfig& chip, const Mesh& mesh) : sides_(slice_sides(chip)) {
  const LinkSpec& link = chip.hardware.link;
  const int64_t devices = mesh.slice_devices();
  const int64_t on_chip =
      devices <= link.replicas_per_chip ? devices : std::gcd(devices, link.replicas_per_chip);
  // A program that was partitioned for fewer devices takes a part of the slice.
  if (sides_.empty() || slice_devices(chip) > devices) {
    sides_ = torus_sides(devices / on_chip, link);
  }
  const auto is_long = [&](int64_t side) { return side >= link.wraparound_from; };
  const bool may_close =
      !link.wraparound_together || std::ranges::count_if(sides_, is_long) == link.dimensions;
  std::vector<Ring> free{{kLinkWithinChip, on_chip, false, 1, 1 / real(link.within_chip)}};
  for (size_t axis = 0; axis < sides_.size(); ++axis) {
    free.push_back({2 * axis, sides_[axis], may_close && is_long(sides_[axis]), 1, real(on_chip)});
  }
  for (const MeshAxis axis : {MeshAxis::Tensor, MeshAxis::Expert, MeshAxis::Fsdp, MeshAxis::Data}) {
    rings_[axis] = take(free, mesh[axis], whole_rings(free, mesh[axis]));
  }
  rings_[MeshAxis::Slices] = {{kDcnLink, mesh[MeshAxis::Slices], false, 1, real(on_chip)}};
}

Collective Torus::route(Opcode opcode, const Mesh& among, Bytes bytes) const {
  if (opcode == Opcode::Offload || opcode == Opcode::Reload) {
    // Each direction has a channel of its own, after those of the sets of the mesh's axes.
    const int is_back = opcode == Opcode::Reload ? 1 : 0;
    return {{{{kLinkToHost + is_back, bytes}}}, (1 << among.values.size()) + is_back};
  }
  std::vector<Ring> rings;
  std::vector<Ring> slices;
  int channel = 0;
  for (size_t axis = 0; axis < among.values.size(); ++axis) {
    channel = 2 * channel + (among.values[axis] > 1 ? 1 : 0);
    std::vector<Ring> free = rings_.values[axis];
    for (const Ring& ring : take(free, among.values[axis], ~0U)) {
      // Two rings on the same axis of the torus merge into one ring.
      const auto other = std::ranges::find(rings, ring.link, &Ring::link);
      if (other != rings.end()) {
        *other = {ring.link, ring.size * other->size, (ring.closes || other->closes),
                  std::min(ring.stride, other->stride), std::min(ring.sharers, other->sharers)};
      } else {
        (ring.link == kDcnLink && !rings.empty() ? slices : rings).push_back(ring);
      }
    }
  }
  Collective collective;
  if (opcode == Opcode::Permute) {
    collective = to_neighbour(rings.back(), bytes.real());
  } else if (opcode == Opcode::AllToAll) {
    collective = all_to_all(rings, among.devices(), bytes.real());
  } else {
    collective = along_rings(opcode, rings, slices, bytes.real());
  }
  collective.channel = channel;
  return collective;
}

}  // namespace tpusim
