#include "models/memory/dram/transfer_model.h"

#include <algorithm>
#include <cmath>

#include <limits>
#include "models/base/integer.h"

namespace tpusim {
namespace {

int64_t last_address(const AccessPattern& pattern) {
  int64_t offset = pattern.run.count() - 1;
  for (const AccessPattern::Level& level : pattern.levels) {
    offset += (level.count - 1) * level.stride;
  }
  return offset;
}

}  // namespace

TransferModel::TransferModel(const HbmSpec& spec)
    : spec_(spec),
      map_(spec),
      clock_(spec.clock_picoseconds()),
      burst_(real(std::max(spec.burst_clocks(), spec.timing.ccd_s)) * clock_),
      channels_(static_cast<size_t>(spec.buses())),
      rows_(static_cast<size_t>(map_.row_weight() / map_.digit(AddressField::Column).period())) {
  const DramTimings& t = spec.timing;
  const auto time = [&](Picoseconds timing) { return real(spec.clocks(timing)) * clock_; };
  const double data = real(spec.burst_clocks()) * clock_;
  read_ = {time(t.rcd_read), time(t.cl) + data, time(t.rtp),
           time(t.cl) + data + 2 * clock_ - time(t.cwl)};
  write_ = {time(t.rcd_write), time(t.cwl) + data, time(t.cwl) + data + time(t.wr),
            time(t.cwl) + data + time(t.wtr_s)};
  rp_ = time(t.rp);
  ras_ = time(t.ras);
  activate_pitch_ = std::max(time(t.rrd_s), time(t.faw) / 4);
  refresh_interval_ = std::floor(t.refi.real() / clock_) * clock_;
  // The rows close before a refresh and open again after it.
  refresh_loss_ = std::clamp(read_.precharge + rp_ + time(t.rfc) + read_.activate - burst_, 0.0,
                             std::max(0.0, refresh_interval_ - burst_));
  if (spec.refreshes_per_bank()) {
    // Each bank is refreshed while others hold the bus.
    refresh_loss_ = 0;
  }
}

// A refresh starts at each multiple of the interval.
double TransferModel::to_channel_time(double time) const {
  const double refreshes = std::floor(time / refresh_interval_);
  return refreshes == 0 ? time
                        : std::max(time - refresh_loss_, refreshes * refresh_interval_) -
                              (refreshes - 1) * refresh_loss_;
}

double TransferModel::from_channel_time(double time) const {
  const double refreshes = std::floor((time - refresh_loss_) / (refresh_interval_ - refresh_loss_));
  return time + std::max(0.0, refreshes) * refresh_loss_;
}

/// The mean time between two bursts of a channel. Bursts follow each other at tCCD_S only while the
/// queue holds bursts for another bank group. If a channel gets a run of bursts for one group and
/// then a run for the next, a run shares the queue with its neighbours only during its first and
/// last `queue_depth` bursts.
double TransferModel::burst_pitch(const AccessProfile& profile) const {
  const auto pitch = [&](double groups) {
    return std::max(burst_,
                    real(spec_.timing.ccd_l) * clock_ / std::min(groups, real(profile.groups)));
  };
  const AddressMap::Digit& group = map_.digit(AddressField::Group);
  if (group.weight < map_.digit(AddressField::Column).weight) {
    return pitch(real(profile.groups));
  }
  const AddressMap::Digit& bank = map_.digit(AddressField::Bank);
  const int64_t rows_a_group = bank.weight < group.weight ? profile.banks / profile.groups : 1;
  const double run = real(rows_a_group) * real(profile.bursts) / profile.rows;
  const double runs_queued = real(spec_.queue_depth) / run;
  const double shared = std::min(1.0, 2 * runs_queued);
  return shared * pitch(std::max(2.0, runs_queued)) + (1 - shared) * pitch(1);
}

/// The time for which a transfer holds each of its channels: the longest of what the data bus, the
/// rate of ACTs and the banks' own cycles allow.
double TransferModel::occupancy(const AccessProfile& profile, const Direction& way) const {
  const double bursts = profile.channel_bursts;
  const double rows = std::max(1.0, profile.rows / real(profile.channels.count));
  const double pitch = burst_pitch(profile);
  const double later_rows = std::max(0.0, rows - profile.rows_at_once);

  // Opening the next rows is hidden behind the bursts that are still queued, for as long as those
  // bursts last.
  const double queued = real(spec_.queue_depth);
  const double exposed = std::max(0.0, rp_ + way.activate - queued * pitch);
  double bus =
      bursts * pitch + exposed * std::min(later_rows / profile.rows_at_once, bursts / queued);

  // A row conflict stalls the bus only if the queue holds no other run to serve meanwhile.
  const double stalls = profile.conflicts * std::min(1.0, bursts / real(profile.runs) / queued);
  bus += stalls * std::max(0.0, way.precharge + rp_ + way.activate - pitch);

  const double row_bursts = bursts / rows;
  const double bank_cycle =
      rp_ + std::max(ras_, way.activate + way.precharge +
                               (row_bursts - 1) * real(spec_.timing.ccd_l) * clock_);
  const double banks = real(profile.banks);
  return std::max({bus, (rows - 1) * activate_pitch_ + pitch,
                   (rows / banks - 1) * bank_cycle + row_bursts * pitch});
}

TransferModel::OpenRow& TransferModel::row_at(int64_t address) {
  const int64_t stripe = address / map_.digit(AddressField::Column).period();
  return rows_[static_cast<size_t>(stripe) % rows_.size()];
}

/// Returns the time at which the last of the transfer's channels is free.
double TransferModel::occupy_channels(const AccessProfile& profile, int64_t address, bool write,
                                      double ready, double duration) {
  const FieldReach& reach = profile.channels;
  const double turn = std::max(0.0, (write ? read_ : write_).turn - burst_);
  const auto occupy = [&](Channel& channel) {
    channel = {std::max(ready, channel.free + (channel.writing == write ? 0 : turn)) + duration,
               write};
    return channel.free;
  };
  const bool takes_all = reach.count == std::ssize(channels_);
  if (in_step_ && takes_all) {
    return occupy(channels_.front());
  }
  if (in_step_) {
    std::ranges::fill(channels_, channels_.front());
  }
  double end = 0;
  if (takes_all) {
    double first_end = std::numeric_limits<double>::infinity();
    for (Channel& channel : channels_) {
      const double free = occupy(channel);
      end = std::max(end, free);
      first_end = std::min(first_end, free);
    }
    in_step_ = first_end == end;
    return end;
  }
  in_step_ = false;
  auto at = static_cast<size_t>(map_.digit(AddressField::Channel).of(address));
  for (int64_t taken = 0, adjacent = 0; taken < reach.count; ++taken) {
    end = std::max(end, occupy(channels_[at]));
    ++at;
    if (++adjacent == reach.width) {
      adjacent = 0;
      at += static_cast<size_t>(reach.period - reach.width);
    }
    at -= at >= channels_.size() ? channels_.size() : 0;
  }
  return end;
}

// The counts are cached by pattern: a program copies a few shapes of tile many times, and the count
// does not depend on which channel comes first.
void TransferModel::count_busiest_channel(AccessPattern pattern, AccessProfile& profile) {
  const AddressMap::Digit& digit = map_.digit(AddressField::Channel);
  if (pattern.depth == 0 || pattern.run.count() % digit.period() == 0) {
    return;
  }
  pattern.address = static_cast<uint64_t>(map_.wrap(pattern.address) % digit.weight);
  auto* known = std::ranges::find(counted_, pattern, &Counted::first);
  if (known == counted_.end()) {
    known = &counted_[cache_misses_++ % counted_.size()];
    *known = {pattern, busiest_channel(digit, pattern)};
  }
  profile.channel_bursts =
      real(profile.bursts) * real(known->second.visits) / real(known->second.all_visits);
}

Picoseconds TransferModel::serve(const AccessPattern& pattern, bool write, Picoseconds arrival,
                                 bool is_interleaved) {
  AccessProfile profile = profile_access(map_, spec_.burst_bytes(), pattern);
  count_busiest_channel(pattern, profile);
  const Direction& way = write ? write_ : read_;
  const int64_t first = map_.wrap(pattern.address);
  const int64_t last = first + last_address(pattern);

  const auto refreshes_by = [&](double time) {
    return static_cast<int64_t>(time / refresh_interval_);
  };
  const OpenRow& found = row_at(first);
  const bool open = found.row >= 0 && found.refreshes >= refreshes_by(arrival.real());
  const bool hit = open && found.row == first / map_.row_weight();
  // Interleaved banks are activated one after another, and the first bursts wait for those
  // activates.
  const double activate =
      way.activate + (profile.rows_at_once > 1 ? std::max(0.0, activate_pitch_ - burst_) : 0);
  const double start = std::ceil(arrival.real() / clock_) * clock_;
  double ready = to_channel_time(start + (hit ? 0 : activate));
  if (open && !hit) {
    ready = std::max(to_channel_time(start), found.may_precharge) + rp_ + activate;
  }
  const double queues =
      is_interleaved && write ? profile.channel_bursts / real(spec_.queue_depth) : 0;
  const double duration =
      occupancy(profile, way) + queues * (read_.turn + write_.turn - 2 * burst_);
  const double last_command = occupy_channels(profile, first, write, ready, duration) - burst_;
  const double issued = from_channel_time(last_command);

  const int64_t stripe = map_.digit(AddressField::Column).period();
  const int64_t stripes = std::min(last / stripe - first / stripe + 1, std::ssize(rows_));
  const double stripe_time = duration / real(last / stripe - first / stripe + 1);
  for (int64_t back = 0; back < stripes; ++back) {
    const int64_t address = last - back * stripe;
    row_at(address) = {address / map_.row_weight(), refreshes_by(issued),
                       std::max(last_command - real(back) * stripe_time + way.precharge,
                                ready - way.activate + ras_)};
  }

  const double side_by_side = profile.rows_at_once * real(profile.channels.count);
  const double reopened = real(refreshes_by(issued) -
                               refreshes_by(from_channel_time(last_command + burst_ - duration)));
  const double activates =
      profile.rows + side_by_side * ((refresh_loss_ > 0 ? reopened : 0) - (hit ? 1 : 0));
  counts_.bursts += profile.bursts;
  counts_.activates += std::clamp<int64_t>(std::llround(activates), 0, profile.bursts);
  return std::max(arrival, Picoseconds(static_cast<int64_t>(std::ceil(issued + way.data))));
}

double TransferModel::mean_picoseconds(const AccessPattern& pattern) const {
  return occupancy(profile_access(map_, spec_.burst_bytes(), pattern), read_) * refresh_interval_ /
         (refresh_interval_ - refresh_loss_);
}

}  // namespace tpusim
