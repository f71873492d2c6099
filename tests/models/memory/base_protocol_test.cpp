// The memory as a TLM-2.0 target for other people's initiators.
#include <gtest/gtest.h>
#include <tlm_utils/simple_initiator_socket.h>

#include "models/kernel/kernel.h"
#include "models/memory/hbm.h"
#include "sim/config/chip_config.h"

namespace tpusim {
namespace {

using sc_core::SC_NS;
using sc_core::sc_time;

struct Request {
  tlm::tlm_command command = tlm::TLM_READ_COMMAND;
  uint64_t address = 0;
  unsigned length = 64;
  unsigned streaming_width = 0;
  bool has_empty_byte_enables = false;
  double ahead_ns = 0;
};

struct Answer {
  tlm::tlm_response_status status;
  double end_ns;
};

class Requester : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Requester> socket{"socket"};
  std::vector<Answer> answers;

  SC_HAS_PROCESS(Requester);
  Requester(const sc_core::sc_module_name& name, std::vector<Request> requests)
      : sc_module(name), requests_(std::move(requests)) {
    SC_THREAD(send);
  }

 private:
  void send() {
    for (const Request& request : requests_) {
      unsigned char enabled = TLM_BYTE_ENABLED;
      tlm::tlm_generic_payload payload;
      payload.set_command(request.command);
      payload.set_address(request.address);
      payload.set_data_length(request.length);
      payload.set_streaming_width(request.streaming_width);
      payload.set_byte_enable_ptr(request.has_empty_byte_enables ? &enabled : nullptr);
      sc_time delay(request.ahead_ns, SC_NS);
      socket->b_transport(payload, delay);
      answers.push_back(
          {payload.get_response_status(), (sc_core::sc_time_stamp() + delay) / sc_time(1, SC_NS)});
    }
  }

  std::vector<Request> requests_;
};

class BaseProtocol : public testing::TestWithParam<const char*> {
 protected:
  /// What `ours` is told, after another initiator has asked for `theirs`.
  static std::vector<Answer> ask(const std::vector<Request>& ours,
                                 const std::vector<Request>& theirs = {}) {
    Kernel kernel;
    Hbm hbm("hbm", load_chip("hbm2-stack", {std::string("hbm.model=") + GetParam()}).hardware.hbm);
    Requester other("other", theirs);
    Requester initiator("initiator", ours);
    other.socket.bind(hbm.socket);
    initiator.socket.bind(hbm.socket);
    kernel.run();
    return initiator.answers;
  }
};

INSTANTIATE_TEST_SUITE_P(Models, BaseProtocol, testing::Values("transfer", "command"));

TEST_P(BaseProtocol, AnIgnoredCommandTakesNoTime) {
  for (const Answer& answer :
       ask({{tlm::TLM_IGNORE_COMMAND, 0, 0}, {tlm::TLM_IGNORE_COMMAND, 0, 1 << 20}})) {
    EXPECT_EQ(answer.status, tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(answer.end_ns, 0);
  }
}

TEST_P(BaseProtocol, WhatCannotBeServedGetsItsError) {
  constexpr uint64_t kCapacity = uint64_t{8} << 30;
  const auto status = [](Request request) { return ask({request}).at(0).status; };
  EXPECT_EQ(status({.length = 0}), tlm::TLM_BURST_ERROR_RESPONSE);
  EXPECT_EQ(status({.address = kCapacity - 64}), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(status({.address = kCapacity - 63}), tlm::TLM_ADDRESS_ERROR_RESPONSE);
  EXPECT_EQ(status({.address = UINT64_MAX}), tlm::TLM_ADDRESS_ERROR_RESPONSE);
  EXPECT_EQ(status({.has_empty_byte_enables = true}), tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
}

TEST_P(BaseProtocol, AStreamReadsOneAddressAgainAndAgain) {
  // tRCD, 1,024 bursts of 2 ns on one channel, and tCL.
  EXPECT_NEAR(ask({{.length = 4096, .streaming_width = 4}}).at(0).end_ns, 14 + 2048 + 14, 20);
}

TEST_P(BaseProtocol, ARequestForLaterDoesNotDelayOneForNow) {
  // tRCD, tCL and a burst.
  EXPECT_NEAR(ask({{}}, {{.ahead_ns = 10'000}}).at(0).end_ns, 14 + 14 + 2, 2);
}

TEST_P(BaseProtocol, RequestsForLaterStillShareTheBandwidth) {
  const Request large{.length = 1 << 20, .ahead_ns = 10'000};
  const Request behind{.address = 1 << 20, .length = 1 << 20, .ahead_ns = 10'001};
  EXPECT_GT(ask({behind}, {large}).at(0).end_ns, 10'000 + (2 << 20) / 256.0);
}

}  // namespace
}  // namespace tpusim
