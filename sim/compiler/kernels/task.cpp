#include "sim/compiler/kernels/task.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Streams are cut at multiples of this, so that a small tensor does not become many tiny DMAs.
constexpr int64_t kGranule = 1024;

int64_t granules(const Stream& stream, int64_t part, int64_t whole) {
  const Int128 total = ceil_div(stream.bytes.count(), kGranule);
  return static_cast<int64_t>((total * part + whole - 1) / whole);
}

Bytes offset(const Stream& stream, int64_t progress, int64_t whole) {
  return std::min(stream.bytes, Bytes(granules(stream, progress, whole) * kGranule));
}

template <typename Size>
Bytes sum_over_streams(const Stage& stage, Size size) {
  Bytes total;
  for (const auto* streams : {&stage.reads, &stage.writes}) {
    for (const Stream& stream : *streams) {
      total += size(stream);
    }
  }
  return total;
}

}  // namespace

Copy Stream::piece(int64_t from, int64_t to, int64_t whole) const {
  const Bytes begin = offset(*this, from, whole);
  return {{address + static_cast<uint64_t>(begin.count()), offset(*this, to, whole) - begin},
          payload,
          type};
}

Bytes Stage::streamed_bytes() const {
  return sum_over_streams(*this, [](const Stream& stream) { return stream.bytes; });
}

Bytes Stage::buffer_bytes(int64_t part, int64_t whole) const {
  return sum_over_streams(*this, [=](const Stream& stream) { return offset(stream, part, whole); });
}

TileLoad Stage::load(const CostGuide& guide, int64_t pieces) const {
  TileLoad load{.vector = guide.vector(work)};
  for (const auto* streams : {&reads, &writes}) {
    for (const Stream& stream : *streams) {
      const AccessPattern piece = stream.piece(0, 1, pieces).pattern;
      load.memory += guide.transfer(piece) * stream.bytes.real() / piece.bytes().real();
    }
  }
  return load * (1 / static_cast<double>(pieces)) +
         TileLoad{.vector = work.empty() ? 0 : guide.loop_cycles()};
}

}  // namespace tpusim
