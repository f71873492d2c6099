// Replays a command log against the JEDEC rules. It shares no code with the scheduler, and works
// in picoseconds where that works in clocks, so that one mistake cannot hide in both.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/memory/dram/command.h"
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

class TimingChecker {
 public:
  /// Each broken rule by name, with the first place where it was broken.
  using Faults = std::map<std::string, std::string>;

  explicit TimingChecker(const HbmSpec& spec);

  /// Declares a request, every burst of which must then be served exactly once.
  void expect(uint64_t address, int64_t bytes, bool write, int64_t earliest_clock);

  void hear(const DramCommand& command);

  /// At the end of the log.
  Faults finish();

 private:
  static constexpr double kNever = -1e30;

  struct Bank {
    int64_t group = 0;
    std::optional<int64_t> row;
    double activate = kNever;
    double precharge = kNever;
    double read = kNever;
    double write = kNever;
    double refresh = kNever;
    int64_t refreshes = 0;
  };
  struct Channel {
    std::vector<Bank> banks;
    std::deque<double> activates;
    double data_end = kNever;
    double row_command = kNever;
    double column_command = kNever;
    double refresh = kNever;
    int64_t refreshes = 0;
  };
  /// Channel, group, bank, row, column, and whether it is written.
  using Burst = std::array<int64_t, 6>;

  void require(bool holds, const std::string& rule);
  void require_gap(double since, double picoseconds, const std::string& rule);
  void check_command_bus(Channel& channel, bool column);
  void check_refresh_debt(const Channel& channel);
  void activate(Channel& channel, Bank& bank, int64_t row);
  void access(Channel& channel, Bank& bank, const DramLocation& at, bool write);
  void use_data_bus(Channel& channel, double start);
  void serve(const Burst& burst);
  void precharge(Bank& bank);
  void refresh(Channel& channel);
  void refresh_bank(Channel& channel, Bank& bank);

  HbmSpec spec_;
  DramTimings timing_;
  std::vector<Channel> channels_;
  double period_;
  double burst_time_;
  /// From WR to the end of its data.
  double write_time_;
  /// The earliest clock of each request for a burst that is yet to be served.
  std::map<Burst, std::deque<int64_t>> wanted_;
  DramCommand command_;
  double now_ = 0;
  Faults faults_;
};

}  // namespace tpusim
