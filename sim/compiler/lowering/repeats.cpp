#include "sim/compiler/lowering/repeats.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <map>
#include <tuple>

namespace tpusim {
namespace {

constexpr size_t kLeastPeriods = 4;
/// A block has some layer that it does not hold more often than this.
constexpr int kPeriodsTried = 8;
/// What lies so many layers back has ended long before it is needed.
constexpr int kNear = 3;

bool same_commands(const CoreTask& a, const CoreTask& b) {
  const auto choices = [](const Tiling& t) {
    return std::tie(t.steps, t.tile, t.outer, t.hold, t.swapped, t.buffers);
  };
  if (choices(a.tiling) != choices(b.tiling) || !same_work(a.task, b.task)) {
    return false;
  }
  if (const auto* exchange = std::get_if<ExchangeTask>(&a.task)) {
    const Collective& other = std::get<ExchangeTask>(b.task).collective;
    return exchange->collective.rings == other.rings &&
           exchange->collective.channel == other.channel;
  }
  const auto* matrix = std::get_if<MatrixTask>(&a.task);
  return matrix == nullptr || matrix->prefetched == std::get<MatrixTask>(b.task).prefetched;
}

/// A number that is the same for layers of one kind that stand alike among their neighbours.
size_t signature(const Layer& layer, size_t at, size_t kind) {
  size_t hash = kind;
  const auto add = [&](auto... values) { (boost::hash_combine(hash, values), ...); };
  const auto add_layer = [&](int other) {
    add(other < 0 ? -kNear : std::max(-kNear, other - static_cast<int>(at)));
  };
  add(layer.runs);
  add_layer(static_cast<int>(layer.after_layers) - 1);
  for (const Stream& stream : layer.preloads) {
    add(stream.bytes.count());
  }
  const CoreTask& first = layer.cores[0];
  for (const Prefetch& prefetch : first.prefetches) {
    add(prefetch.stream.bytes.count());
    add_layer(prefetch.for_layer);
  }
  if (const auto* exchange = std::get_if<ExchangeTask>(&first.task)) {
    add(exchange->parts_with_reader, exchange->parts_with_writer);
    add_layer(exchange->after_layer);
  }
  for_each_stream(first.task, [&](const Stream& stream) { add_layer(stream.written_by); });
  return hash;
}

}  // namespace

std::vector<size_t> first_of_kind(std::span<const Layer> layers) {
  std::map<std::pair<double, size_t>, std::vector<size_t>> firsts;
  std::vector<size_t> kinds;
  for (const Layer& layer : layers) {
    size_t streams = 0;
    for_each_stream(layer.cores[0].task, [&](const Stream& stream) {
      boost::hash_combine(streams, std::pair(stream.payload, stream.type));
    });
    std::vector<size_t>& near = firsts[{layer.cores[0].tiling.estimated_cycles, streams}];
    const auto same = std::ranges::find_if(near, [&](size_t other) {
      return std::ranges::equal(layer.cores, layers[other].cores, same_commands);
    });
    kinds.push_back(same != near.end() ? *same : near.emplace_back(kinds.size()));
  }
  return kinds;
}

std::vector<RepeatedBlocks> find_repeated_blocks(std::span<const Layer> layers,
                                                 std::span<const size_t> kinds) {
  const size_t count = layers.size();
  std::vector<size_t> signatures(count);
  std::vector<size_t> next_alike(count);
  std::map<size_t, size_t> latest;
  for (size_t at = count; at-- > 0;) {
    signatures[at] = signature(layers[at], at, kinds[at]);
    next_alike[at] = std::exchange(latest.try_emplace(signatures[at], count).first->second, at);
  }
  const auto alike = [&](size_t a, size_t b) {
    return signatures[a] == signatures[b] && kinds[a] == kinds[b];
  };

  std::vector<RepeatedBlocks> found;
  for (size_t at = 0; at < count; ++at) {
    RepeatedBlocks best;
    size_t twin = next_alike[at];
    for (int tried = 0; tried < kPeriodsTried && twin < count; ++tried, twin = next_alike[twin]) {
      RepeatedBlocks run{at, twin, twin - at};
      while (run.end < count && alike(run.end, run.end - run.period)) {
        ++run.end;
      }
      while (run.begin > (found.empty() ? 0 : found.back().end) &&
             alike(run.begin - 1, run.begin - 1 + run.period)) {
        --run.begin;
      }
      if (run.end - run.begin >= kLeastPeriods * run.period &&
          run.end - run.begin > best.end - best.begin) {
        best = run;
      }
    }
    if (best.end > 0) {
      at = found.emplace_back(best).end - 1;
    }
  }
  return found;
}

}  // namespace tpusim
