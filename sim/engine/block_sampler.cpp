#include "sim/engine/block_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tpusim {
namespace {

/// The most of their time that steady blocks may divide differently among their launches.
constexpr double kMostUnevenness = 0.1;
/// A role counts if it takes more than this share of its blocks' time.
constexpr double kShareOfMajorRole = 0.01;
/// Links that are idle for less than this share of a sample may be falling behind.
constexpr double kLeastIdleLinks = 0.01;

size_t count_of(std::span<const size_t> blocks) { return blocks.size() - 1; }

/// The last `count` blocks.
std::span<const size_t> last_of(std::span<const size_t> blocks, size_t count) {
  return blocks.last(count + 1);
}

std::array<std::span<const size_t>, 2> halves_of(std::span<const size_t> blocks) {
  const size_t half = count_of(blocks) / 2;
  return {blocks.first(half + 1), blocks.subspan(half)};
}

}  // namespace

BlockSampler::BlockSampler(const ir::Program& program, const ir::ProgramCounts& counts,
                           const ChipSpec& chip, const SkipPolicy& policy, double least_cycles,
                           const Ledger& ledger, SkipLog& log)
    : program_(program),
      policy_(policy),
      least_cycles_(least_cycles),
      ledger_(ledger),
      log_(log),
      repeats_(find_repeats(program, counts, chip, policy.difference_of_blocks)),
      spans_(find_collective_spans(program, counts)) {}

void BlockSampler::begin_round() {
  series_ = judged_ = 0;
  marks_.clear();
}

/// The whole blocks before the last computing launch that the chip has begun.
std::vector<size_t> BlockSampler::finished_blocks() {
  log_.catch_up(ledger_.booked(), ledger_.layer());
  std::vector<size_t> starts;
  for (size_t launch = series().begin + marks_.size(); launch-- > series().begin;) {
    if (starts.empty() ? repeats_.computes[launch] && log_.elapsed(mark(launch))
                       : series().role(launch) == series().role(starts[0])) {
      starts.push_back(launch);
    }
  }
  std::ranges::reverse(starts);
  return starts;
}

SkipLog::Sample BlockSampler::sample_of(Blocks blocks) const {
  return {mark(blocks.front()), mark(blocks.back()), std::ssize(blocks) - 1};
}

double BlockSampler::cycles_of(Blocks blocks) const {
  return log_.elapsed(mark(blocks.back())).value().cycles -
         log_.elapsed(mark(blocks.front())).value().cycles;
}

/// The cycles that the blocks took for each cycle of their forecast.
double BlockSampler::pace_of(Blocks blocks) const {
  const auto weights =
      std::span(repeats_.weights).subspan(blocks.front(), blocks.back() - blocks.front());
  return cycles_of(blocks) / std::accumulate(weights.begin(), weights.end(), 0.0);
}

std::vector<BlockSampler::RoleSum> BlockSampler::sum_roles(Blocks blocks) const {
  const size_t begin = blocks.front();
  const size_t end = blocks.back();
  const std::vector<ActivitySum> times = log_.book(sample_of(blocks), ledger_.booked(), begin, end);
  std::vector<RoleSum> roles(series().role_count);
  for (size_t launch = begin; launch < end; ++launch) {
    roles[series().role(launch)].time.add(times[launch - begin], 1);
    roles[series().role(launch)].weight += repeats_.weights[launch];
  }
  return roles;
}

// The later half of the finished blocks is steady if its blocks hardly vary. Blocks that vary in a
// pattern, as short ones do with DRAM's refreshes, are steady if the two halves agree.
std::optional<BlockSampler::Blocks> BlockSampler::find_steady(Blocks finished) const {
  const Blocks later = last_of(finished, std::max<size_t>(2, finished.size() / 2));
  const double mean = pace_of(later);
  double squares = 0;
  for (size_t block = 0; block < count_of(later); ++block) {
    squares += std::pow(pace_of(later.subspan(block, 2)) - mean, 2);
  }
  const auto count = static_cast<double>(count_of(later));
  // Two blocks say little about how much blocks vary, so their error counts double.
  const double error = std::sqrt(squares / (count - 1) / count) * (count > 2 ? 1 : 2);
  const Blocks all = last_of(finished, count_of(finished) / 2 * 2);
  const double difference = pace_of(halves_of(all)[0]) - pace_of(halves_of(all)[1]);
  for (const auto& [blocks, is_steady] :
       {std::pair{later, error < policy_.error_of_blocks * mean},
        {all, std::abs(difference) <= policy_.tolerance * pace_of(all)}}) {
    if (is_steady && cycles_of(blocks) >= least_cycles_ && is_even(blocks)) {
      return blocks;
    }
  }
  return std::nullopt;
}

/// Whether the two halves of some blocks divide their time among the roles in the same way.
bool BlockSampler::is_even(Blocks blocks) const {
  const std::vector<RoleSum> first = sum_roles(halves_of(blocks)[0]);
  const std::vector<RoleSum> second = sum_roles(halves_of(blocks)[1]);
  const double limit = count_of(blocks) > 2 ? kMostUnevenness : policy_.unevenness_of_two;
  const double all_cycles = cycles_of(blocks);
  double all_moved = 0;
  for (size_t role = 0; role < first.size(); ++role) {
    const RoleSum& a = first[role];
    const RoleSum& b = second[role];
    const double cycles = a.time.cycles() + b.time.cycles();
    const double moved = a.weight == 0 || b.weight == 0
                             ? cycles
                             : std::abs(a.time.cycles() / a.weight - b.time.cycles() / b.weight) *
                                   (a.weight + b.weight) / 2;
    // Each layer's own time is reported, so a role that counts must be steady by itself.
    if (cycles > kShareOfMajorRole * all_cycles && moved > limit * cycles) {
      return false;
    }
    all_moved += moved;
  }
  return all_moved <= limit * all_cycles;
}

// Links that never rest may be catching up, or using up the lead that prefetching gave them. The
// blocks then keep one pace for a while, and change it later. So such links must send as much as
// the blocks queue.
bool BlockSampler::links_are_steady(Blocks blocks, std::span<const size_t> pending) const {
  const size_t begin = blocks.front();
  const auto is_from_before = [&](size_t collective) {
    return spans_[collective].starter < begin &&
           ledger_.is_under_way(program_.collectives[collective].collective);
  };
  const SkipLog::Elapsed from = log_.elapsed(mark(begin)).value();
  const SkipLog::Elapsed to = log_.elapsed(mark(blocks.back())).value();
  const double busy = to.links_busy - from.links_busy;
  const double queued = to.link_bytes_queued - from.link_bytes_queued;
  const double sent = to.link_bytes_sent - from.link_bytes_sent;
  const bool rest = busy < (1 - kLeastIdleLinks) * cycles_of(blocks);
  const bool keep_pace = std::abs(sent - queued) <= 2 * policy_.error_of_blocks * queued;
  return std::ranges::none_of(pending, is_from_before) &&
         (queued == 0 ? busy == 0 : rest || keep_pace);
}

void BlockSampler::book(Blocks sample, size_t begin) {
  std::vector<RoleSum> roles = sum_roles(sample);
  SkipLog::SkippedLaunches skipped{begin};
  for (size_t launch = begin; launch < series().last; ++launch) {
    const size_t role = series().role(launch);
    skipped.shares.emplace_back(
        role, roles[role].weight > 0 ? repeats_.weights[launch] / roles[role].weight : 0);
  }
  for (RoleSum& role : roles) {
    skipped.times.push_back(std::move(role.time));
  }
  log_.repeat(sample_of(sample), std::move(skipped));
}

size_t BlockSampler::before_launch(size_t launch, std::span<const size_t> pending) {
  for (; series_ < repeats_.series.size() && launch >= series().last; ++series_) {
    judged_ = 0;
    marks_.clear();
  }
  if (series_ == repeats_.series.size() || launch < series().begin) {
    return launch;
  }
  marks_.push_back(log_.size());
  // Judging takes a pass over the series so far, so a long series is judged ever more rarely.
  if (series().role(launch) != series().role(series().last) ||
      marks_.size() < judged_ + judged_ / 8) {
    return launch;
  }
  judged_ = marks_.size();
  const std::vector<size_t> finished = finished_blocks();
  const std::optional<Blocks> steady = finished.size() > 2 ? find_steady(finished) : std::nullopt;
  if (!steady || !links_are_steady(*steady, pending)) {
    return launch;
  }
  book(*steady, launch);
  return series().last;
}

}  // namespace tpusim
