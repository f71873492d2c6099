#include "tests/models/memory/timing_checker.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Of a clock: room for the rounding of doubles.
constexpr double kSlack = 1e-4;
/// JEDEC lets a controller fall this many refreshes behind.
constexpr double kRefreshLeeway = 8;

/// CL and CWL are programmed as whole clocks.
double on_edge(Picoseconds latency, double period) {
  return std::ceil(latency.real() / period - kSlack) * period;
}

}  // namespace

TimingChecker::TimingChecker(const HbmSpec& spec)
    : spec_(spec),
      timing_(spec.timing),
      channels_(static_cast<size_t>(spec.stacks * spec.channels * spec.pseudo_channels)),
      // Every bus moves its width on both edges of the clock.
      period_(2e12 * spec.bus_width.real() * real(std::ssize(channels_)) / spec.bandwidth.real()),
      burst_time_(real(spec.burst_length) * period_ / 2),
      write_time_(on_edge(timing_.cwl, period_) + burst_time_) {
  for (Channel& channel : channels_) {
    for (int64_t i = 0; i < spec.bank_groups * spec.banks_per_group; ++i) {
      channel.banks.emplace_back().group = i / spec.banks_per_group;
    }
  }
}

void TimingChecker::expect(uint64_t address, int64_t bytes, bool write, int64_t earliest_clock) {
  using enum AddressField;
  const int64_t size = spec_.bus_width.count() * spec_.burst_length;
  const std::map<AddressField, int64_t> radix{{Channel, std::ssize(channels_)},
                                              {Group, spec_.bank_groups},
                                              {Bank, spec_.banks_per_group},
                                              {Column, spec_.row_size.count() / size}};
  const auto first = static_cast<int64_t>(address);
  for (int64_t index = first / size; index * size < first + bytes; ++index) {
    std::map<AddressField, int64_t> at;
    int64_t rest = index;
    for (size_t i = spec_.mapping.fields.size(); i-- > 0;) {
      const AddressField field = spec_.mapping.fields[i];
      at[field] = rest % radix.at(field);
      rest /= radix.at(field);
    }
    wanted_[{at[Channel], at[Group], at[Bank], rest, at[Column], write ? 1 : 0}].push_back(
        earliest_clock);
  }
}

void TimingChecker::hear(const DramCommand& command) {
  command_ = command;
  now_ = real(command.clock) * period_;
  const DramLocation& at = command.at;
  Channel& channel = channels_.at(static_cast<size_t>(at.channel));
  const bool column = command.op == DramOp::Read || command.op == DramOp::Write;
  check_command_bus(channel, column);
  check_refresh_debt(channel);
  if (spec_.refresh == RefreshMode::AllBank) {
    require_gap(channel.refresh, timing_.rfc.real(), "tRFC");
    if (command.op == DramOp::Refresh) {
      refresh(channel);
      return;
    }
  }
  Bank& bank = channel.banks.at(static_cast<size_t>(at.group * spec_.banks_per_group + at.bank));
  require_gap(bank.refresh, timing_.rfc_pb.real(), "tRFC_PB");
  if (command.op == DramOp::Refresh) {
    refresh_bank(channel, bank);
  } else if (column) {
    access(channel, bank, at, command.op == DramOp::Write);
  } else if (command.op == DramOp::Activate) {
    activate(channel, bank, at.row);
  } else {
    precharge(bank);
  }
}

TimingChecker::Faults TimingChecker::finish() {
  require(wanted_.empty(), "request never served");
  return faults_;
}

void TimingChecker::require(bool holds, const std::string& rule) {
  if (!holds) {
    faults_.try_emplace(rule, "channel " + std::to_string(command_.at.channel) + ", clock " +
                                  std::to_string(command_.clock));
  }
}

void TimingChecker::require_gap(double since, double picoseconds, const std::string& rule) {
  require(now_ - since >= picoseconds - kSlack * period_, rule);
}

/// HBM has one bus for row commands and another for column commands.
void TimingChecker::check_command_bus(Channel& channel, bool column) {
  double& last = column ? channel.column_command : channel.row_command;
  require_gap(last, period_, "command bus");
  require_gap(std::max(channel.row_command, channel.column_command), 0, "order");
  last = now_;
}

void TimingChecker::check_refresh_debt(const Channel& channel) {
  const double owed = std::floor(now_ / timing_.refi.real()) - real(channel.refreshes);
  require(owed <= kRefreshLeeway, "tREFI");
  require(now_ - std::max(0.0, channel.refresh) <= (kRefreshLeeway + 1) * timing_.refi.real(),
          "tREFI");
}

void TimingChecker::activate(Channel& channel, Bank& bank, int64_t row) {
  require(!bank.row, "ACT to an open bank");
  require_gap(bank.precharge, timing_.rp.real(), "tRP");
  for (const Bank& other : channel.banks) {
    require_gap(other.refresh, timing_.rrd_s.real(), "tRRD_S");
    if (other.group != bank.group) {
      require_gap(other.activate, timing_.rrd_s.real(), "tRRD_S");
    } else if (&other != &bank) {
      require_gap(other.activate, timing_.rrd_l.real(), "tRRD_L");
    }
  }
  if (channel.activates.size() == 4) {
    require_gap(channel.activates.front(), timing_.faw.real(), "tFAW");
    channel.activates.pop_front();
  }
  channel.activates.push_back(now_);
  bank.row = row;
  bank.activate = now_;
}

void TimingChecker::access(Channel& channel, Bank& bank, const DramLocation& at, bool write) {
  require(bank.row == at.row, "row not open");
  require_gap(bank.activate, (write ? timing_.rcd_write : timing_.rcd_read).real(),
              write ? "tRCD_WR" : "tRCD_RD");
  for (const Bank& other : channel.banks) {
    const bool near = other.group == bank.group;
    require_gap(write ? other.write : other.read,
                real(near ? timing_.ccd_l : timing_.ccd_s) * period_, near ? "tCCD_L" : "tCCD_S");
    if (!write) {
      require_gap(other.write + write_time_, (near ? timing_.wtr_l : timing_.wtr_s).real(),
                  near ? "tWTR_L" : "tWTR_S");
    }
  }
  use_data_bus(channel, now_ + on_edge(write ? timing_.cwl : timing_.cl, period_));
  serve({at.channel, at.group, at.bank, at.row, at.column, write ? 1 : 0});
  (write ? bank.write : bank.read) = now_;
}

/// Data crosses the bus in the order of its commands, one burst at a time.
void TimingChecker::use_data_bus(Channel& channel, double start) {
  require(start >= channel.data_end - kSlack * period_, "data bus");
  channel.data_end = start + burst_time_;
}

void TimingChecker::serve(const Burst& burst) {
  const auto found = wanted_.find(burst);
  require(found != wanted_.end(), "burst not requested");
  if (found != wanted_.end()) {
    require(command_.clock >= found->second.front(), "served before its request");
    found->second.pop_front();
    if (found->second.empty()) {
      wanted_.erase(found);
    }
  }
}

void TimingChecker::precharge(Bank& bank) {
  require_gap(bank.activate, timing_.ras.real(), "tRAS");
  require_gap(bank.read, timing_.rtp.real(), "tRTP");
  require_gap(bank.write + write_time_, timing_.wr.real(), "tWR");
  bank.row.reset();
  bank.precharge = now_;
}

void TimingChecker::refresh(Channel& channel) {
  for (const Bank& bank : channel.banks) {
    require(!bank.row, "REF with a bank open");
    require_gap(bank.precharge, timing_.rp.real(), "tRP");
  }
  channel.refresh = now_;
  ++channel.refreshes;
}

/// The channel counts as refreshed each time that all of its banks have been.
void TimingChecker::refresh_bank(Channel& channel, Bank& bank) {
  require(!bank.row, "REF with a bank open");
  require(bank.refreshes == channel.refreshes, "a bank refreshed twice in a round");
  require_gap(bank.precharge, timing_.rp.real(), "tRP");
  for (const Bank& other : channel.banks) {
    require_gap(other.activate, timing_.rrd_s.real(), "tRRD_S");
    require_gap(other.refresh, timing_.rfc_pb.real(), "tRFC_PB");
  }
  bank.refresh = now_;
  ++bank.refreshes;
  if (std::ranges::min(channel.banks, {}, &Bank::refreshes).refreshes > channel.refreshes) {
    channel.refresh = now_;
    ++channel.refreshes;
  }
}

}  // namespace tpusim
