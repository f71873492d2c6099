#include "models/memory/vmem_banks.h"

#include <algorithm>
#include <string>

namespace tpusim {

void VmemBanks::request(VmemPort port, int64_t word, Age issued) {
  ports_[port].push_back({static_cast<size_t>(word) % banks_.size(), issued});
}

bool VmemBanks::arbitrate() {
  for (const size_t bank : in_use_) {
    banks_[bank] = {};
  }
  in_use_.clear();
  for (size_t port = 0; port < ports_.values.size(); ++port) {
    for (Request& request : ports_.values[port]) {
      Bank& bank = banks_[request.bank];
      if (request.is_served) {
        continue;
      }
      if (bank.requests++ == 0) {
        in_use_.push_back(request.bank);
      }
      if (bank.served == nullptr || request.issued < bank.served->issued) {
        bank.served = &request;
        bank.port = port;
      }
    }
  }
  for (const size_t bank : in_use_) {
    banks_[bank].served->is_served = true;
  }
  return !in_use_.empty();
}

bool VmemBanks::take(VmemPort port) {
  std::deque<Request>& requests = ports_[port];
  if (requests.empty() || !requests.front().is_served) {
    return false;
  }
  requests.pop_front();
  return true;
}

void VmemBanks::declare(SignalObserver& observer) const {
  for (size_t at = 0; at < banks_.size(); ++at) {
    const std::string name = "bank_" + std::to_string(at);
    const Bank& bank = banks_[at];
    observer.declare("banks", name + "_port", [&bank] {
      return bank.requests == 0 ? 0 : static_cast<int64_t>(bank.port) + 1;
    });
    observer.declare("banks", name + "_conflicts",
                     [&bank] { return std::max<int64_t>(0, bank.requests - 1); });
  }
}

}  // namespace tpusim
