#include "sim/engine/repeats.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <numbers>
#include <unordered_map>
#include <utility>

#include "models/base/clock.h"
#include "sim/engine/engine.h"

namespace tpusim {
namespace {

constexpr size_t kLeastBlocks = 4;
/// Some kind of launch occurs no more often than this in any one block.
constexpr size_t kStridesTried = 8;
/// A launch that lies so far back has ended long before it is waited for.
constexpr size_t kNear = 3;
constexpr size_t kNoLaunch = ~size_t{0};

template <typename... Values>
void add_to_hash(size_t& hash, const Values&... values) {
  (boost::hash_combine(hash, values), ...);
}

struct LaunchProfile {
  /// A small number that is equal for launches that can stand for each other.
  size_t kind = 0;
  /// A hash that is equal for launches that run the same kernels and wait for the same.
  size_t signature = 0;
  /// The cycles of the arrays, the vector unit, HBM and the links.
  std::array<double, 4> work{};

  [[nodiscard]] bool computes() const { return work[0] + work[1] > 0; }
  [[nodiscard]] double all_work() const { return work[0] + work[1] + work[2] + work[3]; }
};

size_t signature_of(const ir::Program& program, size_t index, const std::vector<size_t>& written) {
  const ir::Launch& launch = program.launches[index];
  size_t hash = 0;
  const auto add_wait = [&](size_t launches) {
    add_to_hash(hash, launches == 0 ? kNear : std::min(kNear, index + 1 - launches));
  };
  add_wait(launch.after);
  for (const ir::Call& call : launch.calls) {
    add_to_hash(hash, call.kernel);
    for (const size_t collective : call.collectives) {
      add_to_hash(hash, program.collectives[collective].collective.bytes().count());
    }
  }
  for (const ir::Argument& argument : launch.calls.front().arguments) {
    add_wait(written[argument.tensor]);
  }
  return hash;
}

std::vector<LaunchProfile> profile_launches(const ir::Program& program,
                                            const ir::ProgramCounts& counts, const ChipSpec& chip) {
  std::vector<size_t> kernel_kinds(program.kernels.size());
  std::ranges::transform(program.kernels, counts.kernels, kernel_kinds.begin(), kernel_kind);
  std::unordered_map<size_t, size_t> kinds;
  // For each tensor, the number of launches up to its last writer.
  std::vector<size_t> written(program.tensors.size());
  std::vector<LaunchProfile> profiles;
  profiles.reserve(program.launches.size());
  for (const ir::Launch& launch : program.launches) {
    const ir::Call& first = launch.calls.front();
    size_t kind = kernel_kinds[first.kernel];
    add_to_hash(kind, launch.calls.size(), launch.last_round_only, launch.dispatches.value_or(-1));
    double links = 0;
    for (size_t at = 0; at < first.collectives.size(); ++at) {
      const Collective& collective = program.collectives[first.collectives[at]].collective;
      add_to_hash(kind, collective.channel, collective.group, collective.rings.size());
      links += real(counts.kernels[first.kernel].starts[at]) *
               busiest_link_picoseconds(chip.link, chip.host.bandwidth, collective);
    }
    const Roofline roofline = roofline_of(launch, counts, chip);
    profiles.push_back({kinds.try_emplace(kind, kinds.size()).first->second,
                        signature_of(program, profiles.size(), written),
                        {roofline.arrays, roofline.vector, roofline.memory,
                         links * chip.clock.real() / kPicosecondsPerSecond}});
    ir::for_each_result(program, launch, [&](size_t tensor) { written[tensor] = profiles.size(); });
  }
  return profiles;
}

/// The first launch of each whole block and then of the block that is not whole, and where that
/// ends.
struct BlockBounds {
  std::vector<size_t> starts;
  size_t end = 0;

  [[nodiscard]] size_t begin() const { return starts.front(); }
};

class SeriesFinder {
 public:
  /// `latency` is the cycles that a launch may gain or lose by what it waits for.
  SeriesFinder(const std::vector<LaunchProfile>& launches, double latency, double tolerance)
      : launches_(launches),
        latency_(latency),
        tolerance_(tolerance),
        next_(launches.size()),
        by_kind_(launches.size()) {
    std::vector<size_t> latest(launches.size(), kNoLaunch);
    for (size_t at = launches.size(); at-- > 0;) {
      next_[at] = std::exchange(latest[launches[at].kind], at);
    }
    for (const LaunchProfile& launch : launches) {
      // Any weights from 0 to 1 would do, as long as they differ between kinds.
      const double mixed = std::fmod(static_cast<double>(launch.kind) * std::numbers::phi, 1);
      const double work = launch.all_work() + latency;
      sums_.push_back({sums_.back()[0] + work, sums_.back()[1] + work * mixed});
    }
  }

  /// Of the series whose first block begins at `begin`, the one that lets most launches be skipped.
  std::optional<BlockSeries> series_from(size_t begin) {
    std::optional<BlockBounds> best;
    const auto skippable = [](const BlockBounds& series) {
      return series.end - series.starts[kLeastBlocks - 1];
    };
    for (size_t stride = 1; stride <= kStridesTried; ++stride) {
      if (best && following(best->starts.back(), 1) == kNoLaunch) {
        break;
      }
      std::optional<BlockBounds> series = with_stride(begin, stride);
      if (series && (!best || skippable(*series) > skippable(*best))) {
        best = std::move(series);
      }
    }
    return best ? std::optional(with_roles(*best)) : std::nullopt;
  }

 private:
  /// The launch that has the same kind as `launch`, and is the `stride`th such launch after it.
  [[nodiscard]] size_t following(size_t launch, size_t stride) const {
    for (; stride > 0 && launch != kNoLaunch; --stride) {
      launch = next_[launch];
    }
    return launch;
  }

  /// A quick test that the first kLeastBlocks blocks of every series pass.
  [[nodiscard]] bool may_be_series(size_t begin, size_t stride) const {
    constexpr double kRoundingError = 1e-6;
    const size_t second = following(begin, stride);
    for (size_t block = 1, start = second; block < kLeastBlocks; ++block) {
      const size_t end = following(start, stride);
      if (end == kNoLaunch) {
        return false;
      }
      for (size_t sum = 0; sum < 2; ++sum) {
        if (std::abs(sums_[end][sum] - sums_[start][sum] - sums_[second][sum] + sums_[begin][sum]) >
            (tolerance_ + kRoundingError) * (sums_[second][0] - sums_[begin][0])) {
          return false;
        }
      }
      start = end;
    }
    return true;
  }

  [[nodiscard]] double difference(const LaunchProfile& a, const LaunchProfile& b) const {
    double cycles = a.signature == b.signature ? 0 : latency_;
    for (size_t unit = 0; unit < a.work.size(); ++unit) {
      cycles += std::abs(a.work[unit] - b.work[unit]);
    }
    return cycles;
  }

  /// What a launch adds to the difference of two blocks if only one of them has its role. The time
  /// of a role that was not simulated is unknown, so only a launch that computes nothing may be
  /// such.
  [[nodiscard]] double unmatched(const LaunchProfile& launch) const {
    return launch.computes() ? std::numeric_limits<double>::infinity()
                             : launch.all_work() + latency_;
  }

  /// The difference in cycles between the first block of a series and the block from `start`.
  double difference_from_first(const BlockBounds& series, size_t start, size_t end) {
    const size_t first_end = series.starts[1];
    // For each kind, `by_kind_` has the first block's next launch that has not been matched.
    for (size_t at = start; at < end; ++at) {
      by_kind_[launches_[at].kind] = kNoLaunch;
    }
    for (size_t at = first_end; at-- > series.begin();) {
      by_kind_[launches_[at].kind] = at;
    }
    double cycles = 0;
    for (size_t at = start; at < end; ++at) {
      if (size_t& match = by_kind_[launches_[at].kind]; match < first_end) {
        cycles += difference(launches_[at], launches_[match]);
        match = next_[match];
      } else {
        cycles += unmatched(launches_[at]);
      }
    }
    for (size_t at = series.begin(); at < first_end; ++at) {
      cycles += by_kind_[launches_[at].kind] <= at ? unmatched(launches_[at]) : 0;
    }
    return cycles;
  }

  /// The series whose blocks each have `stride` launches of the kind that `begin` has.
  std::optional<BlockBounds> with_stride(size_t begin, size_t stride) {
    if (!may_be_series(begin, stride)) {
      return std::nullopt;
    }
    BlockBounds series{{begin, following(begin, stride)}};
    const double allowed = tolerance_ * (sums_[series.starts[1]][0] - sums_[begin][0]);
    for (size_t end = following(series.starts[1], stride);
         end != kNoLaunch && difference_from_first(series, series.starts.back(), end) <= allowed;
         end = following(end, stride)) {
      series.starts.push_back(end);
    }
    if (series.starts.size() <= kLeastBlocks) {
      return std::nullopt;
    }
    series.end = series.starts.back();
    double cycles = 0;
    for (size_t at = series.starts.end()[-2];
         at < series.starts.back() && series.end < launches_.size() &&
         launches_[at].kind == launches_[series.end].kind &&
         (cycles += difference(launches_[at], launches_[series.end])) <= allowed;
         ++at) {
      ++series.end;
    }
    return series;
  }

  BlockSeries with_roles(const BlockBounds& series) {
    BlockSeries found{series.begin(), series.begin()};
    std::unordered_map<size_t, std::vector<size_t>> roles_of_kind;
    for (size_t block = 0; block < series.starts.size(); ++block) {
      const size_t end = block + 1 < series.starts.size() ? series.starts[block + 1] : series.end;
      // For each kind, `by_kind_` counts the block's launches so far.
      for (size_t at = series.starts[block]; at < end; ++at) {
        by_kind_[launches_[at].kind] = 0;
      }
      for (size_t at = series.starts[block]; at < end; ++at) {
        std::vector<size_t>& roles = roles_of_kind[launches_[at].kind];
        const size_t earlier = by_kind_[launches_[at].kind]++;
        if (earlier == roles.size()) {
          roles.push_back(found.role_count++);
        }
        found.roles.push_back(roles[earlier]);
        found.last = launches_[at].computes() ? at : found.last;
      }
    }
    return found;
  }

  const std::vector<LaunchProfile>& launches_;
  double latency_;
  double tolerance_;
  /// For each launch, the next launch of its kind.
  std::vector<size_t> next_;
  /// The work of all launches before each one: plain, and weighted by their kinds.
  std::vector<std::array<double, 2>> sums_{{}};
  /// Scratch space, indexed by kind.
  std::vector<size_t> by_kind_;
};

}  // namespace

size_t kernel_kind(const ir::Kernel& kernel, const ir::KernelCounts& counts) {
  size_t hash = 0;
  add_to_hash(hash, counts.starts, counts.awaits, counts.block.has_value());
  for (const ir::Semaphore& semaphore : kernel.semaphores) {
    // The semaphore that a prefetch adds has no tokens.
    if (semaphore.tokens > 0) {
      add_to_hash(hash, semaphore.tokens);
    }
  }
  if (kernel.tables.empty() || !counts.block) {
    add_to_hash(hash, counts.steps, counts.macs, counts.array_cycles, counts.vector_cycles);
  }
  return hash;
}

Repeats find_repeats(const ir::Program& program, const ir::ProgramCounts& counts,
                     const ChipSpec& chip, double tolerance) {
  const std::vector<LaunchProfile> launches = profile_launches(program, counts, chip);
  const double latency = 1 + real(chip.mxu.skew() + chip.vector.loop_cycles) +
                         2 * Clock(chip.clock).cycle_at(chip.hbm_latency()).real();
  Repeats repeats;
  for (const LaunchProfile& launch : launches) {
    const auto [arrays, vector, memory, links] = launch.work;
    repeats.weights.push_back(std::max(arrays + vector, memory) + latency);
    repeats.computes.push_back(launch.computes());
  }
  SeriesFinder finder(launches, latency, tolerance);
  for (size_t at = 0; at < launches.size(); ++at) {
    if (std::optional<BlockSeries> series = finder.series_from(at)) {
      at += repeats.series.emplace_back(std::move(*series)).roles.size() - 1;
    }
  }
  return repeats;
}

std::vector<CollectiveSpan> find_collective_spans(const ir::Program& program,
                                                  const ir::ProgramCounts& counts) {
  std::vector<CollectiveSpan> spans(program.collectives.size());
  for (size_t at = 0; at < program.launches.size(); ++at) {
    for (const ir::Call& call : program.launches[at].calls) {
      for (size_t i = 0; i < call.collectives.size(); ++i) {
        if (counts.kernels[call.kernel].starts[i] > 0) {
          spans[call.collectives[i]].starter = at;
        }
        if (counts.kernels[call.kernel].awaits[i] > 0) {
          spans[call.collectives[i]].awaiter = at;
        }
      }
    }
  }
  return spans;
}

}  // namespace tpusim
