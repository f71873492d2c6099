#include <gmock/gmock.h>

#include <algorithm>

#include "models/memory/dram/request_port.h"
#include "sim/config/chip_config.h"
#include "tests/models/memory/timing_checker.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

using enum DramOp;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using Log = std::vector<DramCommand>;

/// HBM2 with a clock of 1 ns, so that a timing in ns is as many clocks, and no two rules tie.
HbmSpec one_channel() {
  HbmSpec spec{.bandwidth = BytesPerSecond(16'000'000'000),
               .stacks = 1,
               .channels = 1,
               .pseudo_channels = 1};
  spec.timing.ccd_s = 3;
  spec.timing.rrd_l = Picoseconds(6'000);
  spec.timing.faw = Picoseconds(30'000);
  return spec;
}

DramCommand at(int64_t clock, DramOp op, int64_t group = 0, int64_t bank = 0, int64_t row = 0) {
  return {op, clock, {.group = group, .bank = bank, .row = row}};
}

/// The faults of a log whose every RD and WR was asked for.
TimingChecker::Faults faults_of(const Log& log) {
  TimingChecker checker(one_channel());
  for (const auto& [op, clock, place] : log) {
    if (op == Read || op == Write) {
      const int64_t address = place.row * 16384 + place.bank * 4096 + place.group * 32;
      checker.expect(static_cast<uint64_t>(address), 32, op == Write, 0);
    }
    checker.hear({op, clock, place});
  }
  return checker.finish();
}

TEST(TimingChecker, PassesEachRuleOnItsClockAndFailsItOneSooner) {
  const DramCommand open = at(0, Activate);
  const DramCommand open_other = at(4, Activate, 1);
  const std::vector<std::pair<std::string, Log>> cases{
      {"tRCD_RD", {open, at(14, Read)}},
      {"tRCD_WR", {open, at(12, Write)}},
      {"tRAS", {open, at(34, Precharge)}},
      {"tRP", {open, at(40, Precharge), at(54, Activate)}},
      {"tRP", {open, at(40, Precharge), at(54, Refresh)}},
      {"tRRD_S", {open, open_other}},
      {"tRRD_L", {open, at(6, Activate, 0, 1)}},
      {"tFAW", {open, open_other, at(8, Activate, 2), at(12, Activate, 3), at(30, Activate, 0, 1)}},
      {"tCCD_S", {open, open_other, at(50, Read), at(53, Read, 1)}},
      {"tCCD_S", {open, open_other, at(50, Write), at(53, Write, 1)}},
      {"tCCD_L", {open, at(50, Read), at(54, Read)}},
      {"tCCD_L", {open, at(50, Write), at(54, Write)}},
      {"tRTP", {open, at(50, Read), at(55, Precharge)}},
      // The data of a WR at 50 ends at 50 + 5 + 2, and that of a RD at 50 + 14 + 2.
      {"tWR", {open, at(50, Write), at(57 + 16, Precharge)}},
      {"tWTR_S", {open, open_other, at(50, Write), at(57 + 6, Read, 1)}},
      {"tWTR_L", {open, at(50, Write), at(57 + 8, Read)}},
      {"data bus", {open, at(50, Read), at(66 - 5, Write)}},
      {"tRFC", {at(0, Refresh), at(350, Activate)}},
      {"tRFC", {at(0, Refresh), at(350, Refresh)}},
      {"command bus", {open, at(40, Precharge), at(41, Activate, 1)}},
      {"order", {open, at(40, Read), at(40, Activate, 1)}},
  };
  for (auto [rule, log] : cases) {
    EXPECT_THAT(faults_of(log), IsEmpty()) << rule;
    --log.back().clock;
    EXPECT_THAT(faults_of(log), ElementsAre(Key(rule)));
  }
}

TEST(TimingChecker, FindsCommandsThatABanksStateForbids) {
  const DramCommand open = at(0, Activate);
  EXPECT_THAT(faults_of({open, at(99, Activate)}), ElementsAre(Key("ACT to an open bank")));
  EXPECT_THAT(faults_of({open, at(99, Refresh)}), ElementsAre(Key("REF with a bank open")));
  EXPECT_THAT(faults_of({open, at(99, Read, 0, 0, 1)}), ElementsAre(Key("row not open")));
  EXPECT_THAT(faults_of({open, at(50, Precharge), at(99, Write)}),
              ElementsAre(Key("row not open")));
}

TEST(TimingChecker, FindsRefreshesThatAreLateOrTooFew) {
  constexpr int64_t kInterval = 3900;
  EXPECT_THAT(faults_of({at(9 * kInterval - 1, Refresh)}), IsEmpty());
  EXPECT_THAT(faults_of({at(9 * kInterval, Refresh)}), ElementsAre(Key("tREFI")));
  EXPECT_THAT(faults_of({at(8 * kInterval, Refresh), at(16 * kInterval, Refresh)}),
              ElementsAre(Key("tREFI")));
  EXPECT_THAT(faults_of({at(0, Refresh), at(350, Refresh), at(9 * kInterval + 351, Refresh)}),
              ElementsAre(Key("tREFI")));
}

TEST(TimingChecker, FindsRequestsThatAreLostRepeatedOrEarly) {
  const auto served_at = [](std::initializer_list<int64_t> clocks) {
    TimingChecker checker(one_channel());
    checker.expect(0, 32, false, 50);
    checker.hear(at(0, Activate));
    for (const int64_t clock : clocks) {
      checker.hear(at(clock, Read));
    }
    return checker.finish();
  };
  EXPECT_THAT(served_at({50}), IsEmpty());
  EXPECT_THAT(served_at({}), ElementsAre(Key("request never served")));
  EXPECT_THAT(served_at({50, 60}), ElementsAre(Key("burst not requested")));
  EXPECT_THAT(served_at({49}), ElementsAre(Key("served before its request")));
}

/// Runs, jumps among a few rows and among all, and pauses, scheduled for one memory and checked
/// against another.
TimingChecker::Faults faults_of_traffic(const HbmSpec& scheduled, const HbmSpec& checked,
                                        uint64_t seed, int requests) {
  Random random(seed);
  TimingChecker checker(checked);
  RequestPort port(scheduled, [&](const DramCommand& command) { checker.hear(command); });
  const int64_t interval = checked.clocks(checked.timing.refi);
  DramRequest request;
  for (int i = 0; i < requests; ++i) {
    request.address += static_cast<uint64_t>(request.bytes.count());
    if (random.between(0, 2) == 0) {
      request.address = static_cast<uint64_t>(random.log_between(0, checked.capacity.count() / 2));
      request.write = random.between(0, 2) == 0;
    }
    if (random.between(0, 199) == 0) {
      request.earliest += random.log_between(0, 20 * interval);
    }
    request.bytes = Bytes(random.pick({1, 64, 64, 100}));
    checker.expect(request.address, request.bytes.count(), request.write, request.earliest);
    port.offer(request);
  }
  port.drain();
  return checker.finish();
}

TEST(Scheduler, BreaksNoRuleOnThePresetsAtAnySpeed) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> memories{
      {"hbm2-stack", {}},
      {"ddr3-tpu-v1", {}},
      {"tpu-v3", {}},
      {"tpu-v3", {"hbm.bandwidth=919MB/s"}},
      {"tpu-v3", {"hbm.bandwidth=1GB/s"}},
      {"tpu-v3", {"hbm.bandwidth=25GB/s"}},
      {"tpu-v3", {"hbm.bandwidth=20TB/s"}},
      {"ddr3-tpu-v1", {"hbm.timing.tREFI=330ns"}},
  };
  for (const auto& [name, overrides] : memories) {
    const HbmSpec spec = load_chip(name, overrides).hardware.hbm;
    EXPECT_THAT(faults_of_traffic(spec, spec, 1, 3000), IsEmpty())
        << name << testing::PrintToString(overrides);
  }
}

TEST(Scheduler, BreaksNoRuleOnAnyStandardUnderEitherRefresh) {
  for (const std::string name : {"ddr3", "ddr4", "lpddr4", "lpddr5", "hbm2", "hbm2e", "hbm3"}) {
    HbmSpec spec = load_chip("tpu-v3", {"hbm.standard=" + name}).hardware.hbm;
    EXPECT_EQ(spec.refreshes_per_bank(), !name.starts_with("ddr")) << name;
    EXPECT_THAT(faults_of_traffic(spec, spec, 1, 2000), IsEmpty()) << name;
    spec.refresh = RefreshMode::AllBank;
    EXPECT_THAT(faults_of_traffic(spec, spec, 2, 1000), IsEmpty()) << name;
  }
}

TEST(Scheduler, IsCaughtWhenItSkimpsOnPerBankRefresh) {
  HbmSpec checked = one_channel();
  checked.refresh = RefreshMode::PerBank;
  HbmSpec hasty = checked;
  hasty.timing.rfc_pb = Picoseconds(100'000);
  EXPECT_THAT(faults_of_traffic(hasty, checked, 1, 4000), Contains(Key("tRFC_PB")));
  HbmSpec late = checked;
  late.timing.refi = Picoseconds(400'000'000);
  EXPECT_THAT(faults_of_traffic(late, checked, 1, 4000), Contains(Key("tREFI")));
}

HbmSpec random_memory(Random& random) {
  HbmSpec spec{.stacks = 1,
               .channels = random.between(1, 3),
               .pseudo_channels = random.between(1, 2),
               .bus_width = Bytes(random.pick({4, 8, 12, 16})),
               .burst_length = random.pick({2, 4, 8}),
               .bank_groups = random.between(1, 4),
               .banks_per_group = random.between(1, 5),
               .queue_depth = random.pick({1, 2, 8, 64}),
               .bank_queue_depth = random.pick({0, 1, 8}),
               .row_hit_limit = random.pick({1, 4}),
               .idle_write_batch = random.pick({0, 2})};
  spec.row_size = spec.burst_bytes() * random.between(1, 32);
  spec.bandwidth = BytesPerSecond(spec.buses() * spec.bus_width.count() *
                                  random.between(200'000'000, 6'400'000'000));
  for (int64_t i = random.between(0, 23); i > 0; --i) {
    std::ranges::next_permutation(spec.mapping.fields);
  }
  DramTimings& timing = spec.timing;
  for (Picoseconds* time : {&timing.cl, &timing.cwl, &timing.rcd_read, &timing.rcd_write,
                            &timing.rp, &timing.ras, &timing.rrd_s, &timing.rrd_l, &timing.faw,
                            &timing.wr, &timing.wtr_s, &timing.wtr_l, &timing.rtp, &timing.rfc}) {
    *time = Picoseconds(random.between(0, 7) == 0 ? 0 : random.between(0, 2 * time->count()));
  }
  timing.ras = std::max({timing.ras, timing.rcd_read, timing.rcd_write});
  timing.rrd_l += timing.rrd_s;
  timing.wtr_l += timing.wtr_s;
  timing.ccd_s = spec.burst_clocks() + random.between(0, 1);
  timing.ccd_l = timing.ccd_s + random.between(0, 3);
  timing.refi = timing.rfc + Picoseconds(random.between(200'000, 4'000'000));
  return spec;
}

TEST(Scheduler, BreaksNoRuleOnRandomGeometriesAndTimings) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const HbmSpec spec = random_memory(random);
    EXPECT_THAT(faults_of_traffic(spec, spec, seed, 600), IsEmpty()) << "seed " << seed;
  }
}

TEST(Scheduler, IsCaughtWhenItSkimpsOnAnyTiming) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tCL=10ns", "data bus"},    {"tCWL=2ns", "tWR"},      {"tRCD_RD=13ns", "tRCD_RD"},
      {"tRCD_WR=11ns", "tRCD_WR"}, {"tRP=13ns", "tRP"},      {"tRAS=33ns", "tRAS"},
      {"tCCD_S=2", "tCCD_S"},      {"tCCD_L=3", "tCCD_L"},   {"tRRD_S=3ns", "tRRD_S"},
      {"tRRD_L=5ns", "tRRD_L"},    {"tFAW=29ns", "tFAW"},    {"tWR=15ns", "tWR"},
      {"tWTR_S=5ns", "tWTR_S"},    {"tWTR_L=6ns", "tWTR_L"}, {"tRTP=4ns", "tRTP"},
      {"tRFC=349ns", "tRFC"},      {"tREFI=40us", "tREFI"},
  };
  for (const auto& [assignment, rule] : cases) {
    ChipConfig chip;
    chip.hardware.hbm = one_channel();
    const size_t equals = assignment.find('=');
    set_chip_key(chip, "hbm.timing." + assignment.substr(0, equals), assignment.substr(equals + 1),
                 "test");
    EXPECT_THAT(faults_of_traffic(chip.hardware.hbm, one_channel(), 1, 4000), Contains(Key(rule)));
  }
}

}  // namespace
}  // namespace tpusim
