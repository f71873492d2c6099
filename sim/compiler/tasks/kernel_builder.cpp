#include "sim/compiler/tasks/kernel_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "models/base/integer.h"
#include "sim/compiler/tasks/vector_products.h"

namespace tpusim {
namespace {

/// Pieces from `first` up to but without `end`, which are of one size and follow each other.
struct EqualPieces {
  int64_t first = 0;
  int64_t end = 0;
  int64_t offset = 0;
  int64_t bytes = 0;

  [[nodiscard]] std::vector<ir::Condition> include(const Affine& index) const {
    return end - first == 1 ? std::vector{ir::equal(index, first)}
                            : std::vector{ir::at_least(index, first), ir::less(index, end)};
  }
  [[nodiscard]] Affine offset_of(const Affine& index) const {
    return (index - first) * (end - first == 1 ? 0 : bytes) + offset;
  }
};

/// Cuts `total` bytes into `count` pieces of whole granules, the longer pieces first, and returns
/// what lies between the bytes `from` and `to`.
std::vector<EqualPieces> cut_into_pieces(int64_t total, int64_t granule, int64_t count,
                                         int64_t from, int64_t to) {
  if (from >= to) {
    return {};
  }
  const int64_t each = ceil_div(total, granule) / count;
  const int64_t longer = ceil_div(total, granule) % count;
  const auto start = [&](int64_t piece) {
    return std::clamp(granule * (each * piece + std::min(piece, longer)), from, to);
  };
  const auto piece_with = [&](int64_t byte) {
    const int64_t past_longer = byte / granule - longer * (each + 1);
    return past_longer < 0 ? byte / granule / (each + 1) : longer + past_longer / each;
  };
  const int64_t first = piece_with(from);
  const int64_t last = piece_with(to - 1);
  std::array cuts{first, first + 1, std::clamp(longer, first, last), last, last + 1};
  std::ranges::sort(cuts);
  std::vector<EqualPieces> pieces;
  for (size_t at = 0; at + 1 < cuts.size(); ++at) {
    const int64_t bytes = start(cuts[at] + 1) - start(cuts[at]);
    if (cuts[at] == cuts[at + 1]) {
      continue;
    }
    if (pieces.empty() || pieces.back().bytes != bytes) {
      pieces.push_back({cuts[at], 0, start(cuts[at]) - from, bytes});
    }
    pieces.back().end = cuts[at + 1];
  }
  return pieces;
}

bool is_written(const Stream& stream) { return stream.payload == Payload::WriteBack; }

}  // namespace

Places operator+(Places a, const Places& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Whole turns of the ring are left out, so that slot 16*m + 4*n + k of two reads as k.
Places SlotRing::operator[](const Affine& slot) const {
  if (!buffer) {
    return {};
  }
  Affine within = slot.constant % slots;
  for (const ir::Term& term : slot.terms) {
    if (term.factor % slots != 0) {
      within.terms.push_back({term.factor % slots, term.counter, term.table});
    }
  }
  return {{false, *buffer, std::move(within)}};
}

std::optional<size_t> KernelTensors::find(const Stream& stream) const {
  const auto found = std::ranges::find_if(streams, [&](const Stream& other) {
    return other.tensor == stream.tensor && is_written(other) == is_written(stream);
  });
  return found == streams.end() ? std::nullopt : std::optional<size_t>(found - streams.begin());
}

KernelBuilder::KernelBuilder(const KernelTensors& tensors, const OverlappedWork& overlapped,
                             const ChipSpec& chip, const Room& scratch, Extent extent)
    : tensors_(tensors),
      overlapped_(overlapped),
      chip_(chip),
      steps_(extent.steps),
      kernel_{.cores = static_cast<int>(extent.cores)} {
  std::exclusive_scan(scratch.of.values.begin(), scratch.of.values.end(),
                      next_offset_.of.values.begin(), Bytes(0));
  constexpr std::array kPrefixes{"in", "out", "ahead"};
  std::array<int, kPrefixes.size()> numbers{};
  for (const Stream& stream : tensors.streams) {
    const bool is_prefetch =
        kernel_.parameters.size() + overlapped.prefetches >= tensors.streams.size();
    const size_t use = is_prefetch ? 2 : (is_written(stream) ? 1 : 0);
    kernel_.parameters.push_back({fmt::format("{}{}", kPrefixes[use], numbers[use]++),
                                  stream.payload, stream.type, stream.space,
                                  std::clamp(stream.parts, 1.0, real(extent.cores))});
    if (stream.space == Space::Shared && !is_written(stream)) {
      loads_ = {Queue::Load, Queue::LoadShared};
    }
  }
  for (size_t at = 0; at < overlapped.collectives.size(); ++at) {
    kernel_.collectives.push_back(fmt::format("exchange{}", at));
  }
  if (overlapped.prefetches > 0) {
    earlier_steps_ = semaphore("earlier_steps", 0);
  }
}

SlotRing KernelBuilder::ring(std::string name, Payload part, Bytes bytes, int64_t slots) {
  if (bytes == Bytes(0)) {
    return {};
  }
  Bytes& offset = next_offset_.of[chip_.vmem.buffer_of(part)];
  kernel_.buffers.push_back({std::move(name), offset.count(), bytes, slots});
  offset += bytes;
  return {kernel_.buffers.size() - 1, slots};
}

StageRings KernelBuilder::rings(const std::string& name, const PieceBytes& each, int64_t slots) {
  return {ring(name + "_in", Payload::Activations, each.read * slots, slots),
          ring(name + "_out", Payload::Activations, each.written * slots, slots)};
}

SemaphoreId KernelBuilder::semaphore(std::string name, int64_t tokens) {
  kernel_.semaphores.push_back({std::move(name), tokens});
  return {kernel_.semaphores.size() - 1};
}

Affine KernelBuilder::look_up(std::string name, std::vector<int64_t> values,
                              const Affine& counter) {
  const int64_t step = values.size() > 1 ? values[1] - values[0] : 0;
  const auto is_uneven = [&](int64_t value, int64_t next) { return next - value != step; };
  if (std::ranges::adjacent_find(values, is_uneven) == values.end()) {
    return counter * step + values[0];
  }
  kernel_.tables.push_back({std::move(name), std::move(values)});
  return Affine(ir::Term{1, counter.terms.at(0).counter, kernel_.tables.size() - 1});
}

Affine KernelBuilder::begin_repeat(std::string counter, const Affine& from, const Affine& to) {
  ranges_.at(depth_) = {from.range(ranges_, kernel_.tables).low,
                        to.range(ranges_, kernel_.tables).high - 1};
  add(ir::Repeat{std::move(counter), from, to});
  return Affine(ir::Term{1, depth_++});
}

void KernelBuilder::end_repeat(size_t position) {
  --depth_;
  std::get<ir::Repeat>(kernel_.code[position].action).end = kernel_.code.size();
  add(ir::EndRepeat());
}

std::optional<bool> KernelBuilder::begin_guard(std::vector<ir::Condition> conditions) {
  bool may_hold = true;
  std::erase_if(conditions, [&](const ir::Condition& condition) {
    const std::optional<bool> holds =
        condition.holds_for(condition.difference.range(ranges_, kernel_.tables));
    may_hold &= holds.value_or(true);
    return holds.has_value();
  });
  if (!may_hold || conditions.empty()) {
    return may_hold ? std::optional(false) : std::nullopt;
  }
  add(ir::Guard{std::move(conditions)});
  return true;
}

void KernelBuilder::end_guard(size_t position, bool is_guarded) {
  if (is_guarded && position + 1 == kernel_.code.size()) {
    kernel_.code.pop_back();
  } else if (is_guarded) {
    std::get<ir::Guard>(kernel_.code[position].action).end = kernel_.code.size();
  }
}

void KernelBuilder::operation(ir::Operation operation) {
  if (const auto* product = std::get_if<ir::Product>(&operation.work);
      product != nullptr && chip_.mxu.leaves_to_vector(product->multiply.block.type)) {
    operation.work = product_work(product->multiply.block);
  }
  add(std::move(operation));
}

void KernelBuilder::copy(const Stream& stream, const AccessPattern& pattern, const Affine& offset,
                         Places place, const After& after) {
  if (!stream.is_copied() || pattern.bytes() == Bytes(0)) {
    return;
  }
  const size_t parameter = tensors_.find(stream).value();
  Affine start =
      offset + static_cast<int64_t>(stream.address - tensors_.streams[parameter].address);
  for (const auto& [shifted, bytes] : shifts_) {
    start = shifted == &stream ? start + bytes : start;
  }
  ir::Operation transfer = ir::make_transfer(kernel_, parameter, pattern, std::move(start));
  transfer.after = after;
  (is_written(stream) ? transfer.reads : transfer.writes) = std::move(place);
  add(std::move(transfer));
}

void KernelBuilder::copy_pieces(const std::vector<Stream>& streams, const Affine& index,
                                int64_t count, const Places& place, const After& after) {
  for (const Stream& stream : streams) {
    const int64_t bytes = stream.is_copied() ? stream.bytes.count() : 0;
    for (const EqualPieces& pieces : cut_into_pieces(bytes, kStreamGranule, count, 0, bytes)) {
      when(pieces.include(index), [&] {
        copy(stream, {.run = Bytes(pieces.bytes)}, pieces.offset_of(index), place, after);
      });
    }
  }
}

void KernelBuilder::read_pieces(ir::Operation operation, const std::vector<Stream>& streams,
                                const Affine& index, const Places& place) {
  int64_t pieces = 0;
  for (const Stream& stream : streams) {
    pieces =
        std::max(pieces, stream.is_copied() ? ceil_div(stream.bytes.count(), kStreamGranule) : 0);
  }
  operation.reads = operation.reads + in_place(streams);
  when({ir::at_least(index, pieces)}, [&] { add(operation); });
  operation.reads = operation.reads + place;
  when({ir::less(index, pieces)}, [&] { add(std::move(operation)); });
}

Places KernelBuilder::in_place(std::span<const Stream> streams) const {
  Places places;
  for (const Stream& stream : streams) {
    if (!stream.is_copied()) {
      places.push_back({true, tensors_.find(stream).value()});
    }
  }
  return places;
}

void KernelBuilder::begin_step(const Affine& index) {
  if (overlapped_.prefetches > 0) {
    release(earlier_steps_, {Queue::Matrix, Queue::Finish});
  }
  for (size_t at = 0; at < overlapped_.collectives.size(); ++at) {
    const OverlappedWork::Collective& collective = overlapped_.collectives[at];
    when({ir::equal(index, collective.step)}, [&] {
      const ir::Exchange exchange{at, collective.is_start};
      add(collective.is_start
              ? ir::Operation{exchange, Queue::Finish, {Queue::Matrix, Queue::Finish}}
              : ir::Operation{exchange, Queue::Load});
    });
  }
}

// The steps share the prefetches, laid end to end, and each sends its share as it begins to
// compute. A share is a multiple of a page, so that many steps do not make many tiny DMAs.
void KernelBuilder::end_step(const Affine& index) {
  constexpr int64_t kPage = 4096;
  if (overlapped_.prefetches == 0) {
    return;
  }
  acquire(earlier_steps_);
  const size_t first = tensors_.streams.size() - overlapped_.prefetches;
  int64_t total = 0;
  for (const Stream& stream : std::span(tensors_.streams).subspan(first)) {
    total += stream.bytes.count();
  }
  int64_t to = 0;
  for (size_t parameter = first; parameter < tensors_.streams.size(); ++parameter) {
    const int64_t from = std::exchange(to, to + tensors_.streams[parameter].bytes.count());
    for (const EqualPieces& pieces : cut_into_pieces(total, kPage, steps_, from, to)) {
      ir::Operation prefetch = ir::make_transfer(kernel_, parameter, {.run = Bytes(pieces.bytes)},
                                                 pieces.offset_of(index));
      prefetch.queue = Queue::Prefetch;
      prefetch.after = loads_ | earlier_steps_;
      when(pieces.include(index), [&] { add(std::move(prefetch)); });
    }
  }
}

}  // namespace tpusim
