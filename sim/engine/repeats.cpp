#include "sim/engine/repeats.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>
#include <utility>

namespace tpusim {
namespace {

constexpr size_t kLeastPeriods = 4;
/// Some launch occurs no more often than this in any one block.
constexpr int kPeriodsTried = 8;
/// A launch that lies so far back has ended long before it is waited for.
constexpr size_t kNear = 3;

/// For each launch, a hash that is the same for launches that do and wait for the same.
std::vector<size_t> launch_signatures(const ir::Program& program) {
  std::vector<size_t> signatures;
  // For each tensor, the number of launches up to its last writer.
  std::vector<size_t> written(program.tensors.size());
  for (const ir::Launch& launch : program.launches) {
    const size_t at = signatures.size();
    size_t& hash = signatures.emplace_back();
    const auto add = [&](auto... values) { (boost::hash_combine(hash, values), ...); };
    const auto add_wait = [&](size_t launches) {
      add(launches == 0 ? kNear : std::min(kNear, at + 1 - launches));
    };
    add(launch.last_round_only);
    add(launch.dispatches.value_or(-1));
    add_wait(launch.after);
    for (const ir::Call& call : launch.calls) {
      add(call.kernel);
      for (const size_t index : call.collectives) {
        const Collective& collective = program.collectives[index].collective;
        add(collective.channel, collective.rings.size(), collective.bytes().count());
      }
    }
    for (const ir::Argument& argument : launch.calls.front().arguments) {
      add_wait(written[argument.tensor]);
    }
    ir::for_each_result(program, launch, [&](size_t tensor) { written[tensor] = at + 1; });
  }
  return signatures;
}

}  // namespace

std::vector<RepeatedBlocks> find_repeated_blocks(const ir::Program& program) {
  const std::vector<size_t> signatures = launch_signatures(program);
  const size_t count = signatures.size();
  std::vector<size_t> next_alike(count);
  std::unordered_map<size_t, size_t> latest;
  for (size_t at = count; at-- > 0;) {
    next_alike[at] = std::exchange(latest.try_emplace(signatures[at], count).first->second, at);
  }

  std::vector<RepeatedBlocks> found;
  for (size_t at = 0; at < count; ++at) {
    RepeatedBlocks best;
    size_t twin = next_alike[at];
    for (int tried = 0; tried < kPeriodsTried && twin < count; ++tried, twin = next_alike[twin]) {
      RepeatedBlocks run{at, twin, twin - at};
      while (run.end < count && signatures[run.end] == signatures[run.end - run.period]) {
        ++run.end;
      }
      while (run.begin > (found.empty() ? 0 : found.back().end) &&
             signatures[run.begin - 1] == signatures[run.begin - 1 + run.period]) {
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

CollectiveSchedule::CollectiveSchedule(const ir::Program& program, const ir::ProgramCounts& counts)
    : starters_(program.collectives.size()),
      awaiters_(program.collectives.size()),
      started_(program.launches.size()) {
  for (size_t at = 0; at < program.launches.size(); ++at) {
    for (const ir::Call& call : program.launches[at].calls) {
      for (size_t i = 0; i < call.collectives.size(); ++i) {
        if (counts.kernels[call.kernel].starts[i] > 0) {
          starters_[call.collectives[i]] = at;
          started_[at].push_back(call.collectives[i]);
        }
        if (counts.kernels[call.kernel].awaits[i] > 0) {
          awaiters_[call.collectives[i]] = at;
        }
      }
    }
  }
}

std::optional<size_t> CollectiveSchedule::counterpart(size_t collective, ptrdiff_t launches) const {
  const std::vector<size_t>& own = started_[starters_[collective]];
  const auto position = static_cast<size_t>(std::ranges::find(own, collective) - own.begin());
  const size_t other = starters_[collective] + static_cast<size_t>(launches);
  return other < started_.size() && position < started_[other].size()
             ? std::optional(started_[other][position])
             : std::nullopt;
}

}  // namespace tpusim
