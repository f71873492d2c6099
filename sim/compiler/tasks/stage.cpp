#include "sim/compiler/tasks/stage.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim {
namespace {

int64_t granules(const Stream& stream, int64_t part, int64_t whole) {
  const Int128 total = ceil_div(stream.bytes.count(), kStreamGranule);
  return static_cast<int64_t>((total * part + whole - 1) / whole);
}

Bytes offset(const Stream& stream, int64_t progress, int64_t whole) {
  return std::min(stream.bytes, Bytes(granules(stream, progress, whole) * kStreamGranule));
}

}  // namespace

AccessPattern Stream::piece(int64_t from, int64_t to, int64_t whole) const {
  const Bytes begin = offset(*this, from, whole);
  return {address + static_cast<uint64_t>(begin.count()), offset(*this, to, whole) - begin};
}

Stage Stage::share(int64_t from, int64_t to, int64_t whole) const {
  Stage part{.work = work.share(to - from, whole)};
  for (const auto member : {&Stage::reads, &Stage::writes}) {
    for (const Stream& stream : this->*member) {
      if (const AccessPattern piece = stream.piece(from, to, whole); piece.run > Bytes(0)) {
        Stream& own = (part.*member).emplace_back(stream);
        own.address = piece.address;
        own.bytes = piece.run;
      }
    }
  }
  return part;
}

Stage Stage::first_of_all(int64_t part, int64_t whole) const {
  Stage first = *this;
  first.work = work.share(part, whole);
  for_each_stream(first, [&](Stream& stream) {
    if (const Bytes own = offset(stream, part, whole); own > Bytes(0)) {
      stream.parts *= stream.bytes.real() / own.real();
      stream.bytes = own;
    }
  });
  return first;
}

Bytes Stage::buffer_bytes(int64_t part, int64_t whole) const {
  Bytes total;
  for (const auto* streams : {&reads, &writes}) {
    for (const Stream& stream : *streams) {
      total += stream.is_copied() ? offset(stream, part, whole) : Bytes(0);
    }
  }
  return total;
}

TileLoad Stage::load(const CostGuide& guide, int64_t pieces) const {
  TileLoad load{.vector = guide.vector(work)};
  for (const auto* streams : {&reads, &writes}) {
    for (const Stream& stream : *streams) {
      const AccessPattern piece = stream.piece(0, 1, pieces);
      load =
          load + guide.transfer(stream.copy(piece)) * (stream.bytes.real() / piece.bytes().real());
    }
  }
  return load * (1 / static_cast<double>(pieces)) +
         TileLoad{.vector = work.empty() ? 0 : guide.loop_cycles()};
}

bool Stage::same_work(const Stage& other) const {
  const auto kind = [](const Stream& stream) {
    return std::tuple(stream.bytes, stream.space, stream.parts);
  };
  return work == other.work && std::ranges::equal(reads, other.reads, {}, kind, kind) &&
         std::ranges::equal(writes, other.writes, {}, kind, kind);
}

}  // namespace tpusim
