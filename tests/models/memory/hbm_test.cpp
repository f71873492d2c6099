// The command-level memory, on hbm2-stack unless a test says otherwise. Its clock is 1 ns, and
// tRCD = tCL = tRP = 14, tCWL = 4, tRAS = 34, tRTP = 6, tRFC = 260, tREFI = 3900; a burst takes 2.
#include "models/memory/hbm.h"

#include <gmock/gmock.h>
#include <tlm_utils/simple_initiator_socket.h>

#include <list>
#include <optional>
#include <vector>

#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"
#include "models/memory/dram/burst_cursor.h"
#include "models/memory/dram/request_port.h"
#include "models/memory/strided_access.h"
#include "sim/config/chip_config.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

using testing::ElementsAre;

constexpr int64_t kNextChannel = 1 << 11;
constexpr int64_t kNextRow = 1 << 18;

HbmSpec stack() { return load_chip("hbm2-stack").hardware.hbm; }

using Traffic = DramRequest (*)(uint64_t j);

DramRequest sequential(uint64_t j) { return {.address = 64 * j}; }
DramRequest third_written(uint64_t j) { return {.address = 64 * j, .write = j % 3 == 2}; }
DramRequest one_bank(uint64_t j) { return {.address = j * kNextRow}; }
DramRequest one_bank_a_channel(uint64_t j) {
  return {.address = j / 8 * kNextRow + j % 8 * kNextChannel};
}
DramRequest two_streams(uint64_t j) { return {.address = (j % 2 << 30) + 64 * (j / 2)}; }
DramRequest read_and_write_streams(uint64_t j) {
  return j % 3 == 2 ? DramRequest{.address = (uint64_t{1} << 32) + 64 * (j / 3), .write = true}
                    : DramRequest{.address = 64 * (j - j / 3)};
}
/// Uniform over 8 GiB, by SplitMix64's hash.
DramRequest scattered(uint64_t j) {
  j *= 0x9e3779b97f4a7c15;
  j = (j ^ (j >> 30)) * 0xbf58476d1ce4e5b9;
  j = (j ^ (j >> 27)) * 0x94d049bb133111eb;
  return {.address = 64 * (j >> 37)};
}

double peak_fraction(Traffic traffic) {
  constexpr uint64_t kRequests = 200'000;
  RequestPort port(stack());
  for (uint64_t j = 0; j < kRequests; ++j) {
    port.offer(traffic(j));
  }
  port.drain();
  return 64.0 * kRequests / (256.0 * static_cast<double>(port.statistics().last_clock));
}

double lone_latency(Traffic traffic) {
  constexpr uint64_t kRequests = 20'000;
  RequestPort port(stack());
  for (uint64_t j = 0; j < kRequests; ++j) {
    port.offer(traffic(j));
    port.drain();
  }
  return static_cast<double>(port.statistics().read_latency_sum) / kRequests;
}

// The figures were measured with DRAMsim3 (Li et al., 2020; commit 2981759) and its
// HBM2_8Gb_x128.ini.
TEST(CommandHbm, BandwidthIsWithinATenthOfDramsim3) {
  EXPECT_NEAR(peak_fraction(sequential) / 0.92, 1, 0.1);
  EXPECT_NEAR(peak_fraction(third_written) / 0.82, 1, 0.1);
  EXPECT_NEAR(peak_fraction(scattered) / 0.24, 1, 0.1);
  EXPECT_NEAR(peak_fraction(one_bank_a_channel) / 0.0387, 1, 0.1);
  EXPECT_NEAR(peak_fraction(one_bank) / 0.0048, 1, 0.1);
  EXPECT_NEAR(peak_fraction(two_streams) / 0.119, 1, 0.1);
  EXPECT_NEAR(peak_fraction(read_and_write_streams) / 0.79, 1, 0.1);
}

TEST(CommandHbm, LatencyIsWithinATenthOfDramsim3) {
  EXPECT_NEAR(lone_latency(sequential) / 18.9, 1, 0.1);
  EXPECT_NEAR(lone_latency(scattered) / 38.2, 1, 0.1);
  EXPECT_NEAR(lone_latency(one_bank) / 50.7, 1, 0.1);
}

TEST(CommandHbm, RefreshKeepsItsPhaseThroughYearsOfIdleTime) {
  constexpr int64_t kDue = 3900 * 100'000'000'000'000;
  RequestPort port(stack());
  port.offer({});
  port.offer({.earliest = kDue + 100});
  port.drain();
  EXPECT_EQ(port.statistics().last_clock, kDue + 260 + 14 + 14 + 2);
  EXPECT_EQ(port.statistics().activates, 2);
}

TEST(CommandHbm, AFewWritesWaitBehindLaterReads) {
  std::vector<DramOp> ops;
  RequestPort port(stack(), [&](const DramCommand& command) { ops.push_back(command.op); });
  for (uint64_t j = 0; j < 4; ++j) {
    port.offer({.address = 64 * j, .write = j % 2 == 0, .earliest = 100 * static_cast<int>(j)});
  }
  port.offer({.address = kNextChannel, .bytes = Bytes(0), .earliest = 400});
  port.drain();
  using enum DramOp;
  EXPECT_THAT(ops, ElementsAre(Activate, Read, Read, Write, Write));
}

TEST(CommandHbm, SteppingThroughARunFindsTheDecodedLocations) {
  HbmSpec spec;
  spec.channels = 3;
  spec.capacity = Bytes(1 << 20);
  const AddressMap map(spec);
  BurstCursor cursor(spec);
  Random random(1);
  for (int run = 0; run < 100; ++run) {
    const int64_t first = random.between(0, 1 << 22);
    const int64_t bytes = random.log_between(1, 1 << 19);
    int64_t address = first / 32 * 32;
    int64_t wrong = 0;
    cursor.walk(first, Bytes(bytes), [&](const DramLocation& at) {
      const DramLocation want = map.locate(address);
      wrong +=
          static_cast<int>(at.channel != want.channel || at.group != want.group ||
                           at.bank != want.bank || at.column != want.column || at.row != want.row);
      address += 32;
    });
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(address, (first + bytes + 31) / 32 * 32);
  }
}

struct Order {
  AccessPattern pattern{.run = Bytes(64)};
  bool write = false;
  int arrival_ns = 0;
};

struct Outcome {
  /// In ns, in the order of the orders.
  std::vector<int64_t> accepted;
  std::vector<int64_t> ends;
  DramCounts counts;
  uint64_t delta_cycles = 0;
};

struct Manner {
  bool blocking = false;
  /// If set, the initiator keeps each response open for so long.
  std::optional<int> hold_ns;
};

sc_core::sc_time ns(int count) { return to_sc_time(Picoseconds(int64_t{1000} * count)); }

class Initiator : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Initiator> socket{"socket"};
  Outcome outcome;

  SC_HAS_PROCESS(Initiator);
  Initiator(const sc_core::sc_module_name& name, const std::vector<Order>& orders, Manner manner)
      : sc_module(name), orders_(orders), manner_(manner) {
    outcome.accepted.resize(orders.size(), -1);
    outcome.ends.resize(orders.size(), -1);
    socket.register_nb_transport_bw(this, &Initiator::hear);
    SC_THREAD(send);
  }

 private:
  struct Payload : tlm::tlm_generic_payload {
    size_t index = 0;
  };

  void send() {
    for (const Order& order : orders_) {
      Payload& payload = payloads_.emplace_back();
      payload.index = payloads_.size() - 1;
      payload.set_command(order.write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
      payload.set_address(order.pattern.address);
      payload.set_data_length(order.pattern.run.count());
      if (order.pattern.depth > 0) {
        payload.set_extension(new StridedAccess);
        payload.get_extension<StridedAccess>()->pattern = order.pattern;
      }
      sc_core::sc_time delay = ns(order.arrival_ns) - sc_core::sc_time_stamp();
      tlm::tlm_phase phase = tlm::BEGIN_REQ;
      if (manner_.blocking) {
        socket->b_transport(payload, delay);
        hear(payload, phase = tlm::BEGIN_RESP, delay);
      } else {
        EXPECT_EQ(socket->nb_transport_fw(payload, phase, delay), tlm::TLM_ACCEPTED);
      }
    }
    // The thread must end: SystemC 3.0 crashes when it destroys one that still waits.
    for (size_t ended = 0; manner_.hold_ns && ended < orders_.size(); ++ended) {
      wait(responded_);
      wait(ns(*manner_.hold_ns));
      tlm::tlm_phase phase = tlm::END_RESP;
      sc_core::sc_time delay;
      socket->nb_transport_fw(*open_, phase, delay);
    }
  }

  tlm::tlm_sync_enum hear(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                          sc_core::sc_time& delay) {
    const size_t index = static_cast<Payload&>(payload).index;
    const int64_t at = (time_now() + from_sc_time(delay)).count() / 1000;
    if (phase == tlm::END_REQ) {
      outcome.accepted[index] = at;
      return tlm::TLM_ACCEPTED;
    }
    EXPECT_TRUE(payload.is_response_ok());
    outcome.ends[index] = at;
    open_ = &payload;
    responded_.notify();
    return manner_.hold_ns ? tlm::TLM_ACCEPTED : tlm::TLM_COMPLETED;
  }

  std::vector<Order> orders_;
  Manner manner_;
  std::list<Payload> payloads_;
  tlm::tlm_generic_payload* open_ = nullptr;
  sc_core::sc_event responded_;
};

Outcome serve(const std::vector<Order>& orders, Manner manner = {}) {
  Kernel kernel;
  Hbm hbm("hbm", stack());
  Initiator initiator("initiator", orders, manner);
  initiator.socket.bind(hbm.socket);
  kernel.run();
  initiator.outcome.counts = hbm.counts();
  initiator.outcome.delta_cycles = sc_core::sc_delta_count();
  return initiator.outcome;
}

Order rows_of_one_bank(int64_t rows) {
  Order order;
  order.pattern.repeat(rows, kNextRow);
  return order;
}

TEST(HbmTarget, BlockingCallsEndWithTheirLastData) {
  const Outcome outcome = serve({{.write = true}, {.arrival_ns = 100}}, {.blocking = true});
  EXPECT_THAT(outcome.ends, ElementsAre(14 + 4 + 2, 100 + 14 + 2));
  EXPECT_EQ(outcome.counts.bursts, 2);
  EXPECT_EQ(outcome.counts.activates, 1);
}

// Alone: ACT 0, RD 14, PRE 34, ACT 48, RD 62, and the data ends at 78.
TEST(HbmTarget, ALaterRowHitDelaysAnEarlierMissOnlyIfItArrivesBeforeThePrecharge) {
  // RD 33, PRE 39, ACT 53, RD 67.
  EXPECT_THAT(serve({rows_of_one_bank(2), {.arrival_ns = 33}}).ends, ElementsAre(83, 49));
  // PRE 82, ACT 96, RD 110.
  EXPECT_THAT(serve({rows_of_one_bank(2), {.arrival_ns = 35}}).ends, ElementsAre(78, 126));
}

TEST(HbmTarget, AFullChannelDoesNotHoldUpAnother) {
  const Order elsewhere{.pattern = {.address = kNextChannel, .run = Bytes(64)}, .arrival_ns = 5};
  const Outcome outcome = serve({rows_of_one_bank(42), elsewhere});
  // The queue holds 32 and the bank's own 8, so the last burst enters just after the second RD.
  EXPECT_THAT(outcome.accepted, ElementsAre(63, 5));
  EXPECT_THAT(outcome.ends, ElementsAre(41 * 48 + 30, 5 + 30));
}

TEST(HbmTarget, AResponseWaitsUntilTheOneBeforeItIsEnded) {
  EXPECT_THAT(serve({{}, {}}, {.hold_ns = 100}).ends, ElementsAre(30, 130));
}

TEST(HbmTarget, ALongTransferTakesFewEvents) {
  const Outcome outcome = serve({{.pattern = {.run = Bytes(16 << 20)}}});
  EXPECT_EQ(outcome.counts.bursts, (16 << 20) / 64);
  EXPECT_NEAR(static_cast<double>(outcome.ends[0]), (16 << 20) / 256.0 / 0.92, 1000);
  EXPECT_LT(outcome.delta_cycles, 20);
}

}  // namespace
}  // namespace tpusim
