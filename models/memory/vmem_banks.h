// VMEM's banks, cycle by cycle.
//
//   port   DMA ---.                      Word w lies in bank w mod `banks`. In each cycle a port
//   port   lhs ---+--> | bank 0 |        may ask for one word, and each bank serves the request of
//   port   rhs ---+--> | bank 1 |        the oldest command. A request that loses waits, while its
//   port  load ---+--> |  ...   |        port goes on to the next banks. A port gets its words in
//   port store ---'                      order, one a cycle.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "models/base/enum_array.h"
#include "models/kernel/signal_observer.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

/// The arrays read both operands through `Arrays`, unless each has a buffer and a port of its own.
enum class VmemPort : uint8_t { Dma, Arrays, ArraysRhs, VectorLoad, VectorStore };

class VmemBanks {
 public:
  /// The cycle in which a command was issued, and its place among the commands of that cycle.
  using Age = std::pair<Cycles, int64_t>;

  explicit VmemBanks(int64_t count) : banks_(count) {}

  Age age_of_next(Cycles issued) { return {issued, commands_++}; }

  /// The requests of the port that take() has not yet returned.
  [[nodiscard]] int64_t pending(VmemPort port) const { return std::ssize(ports_[port]); }
  [[nodiscard]] bool can_request(VmemPort port) const {
    return pending(port) < VmemSpec::kPortDepth;
  }
  /// `issued` is the age of the word's command. Of one command's requests, a load goes first.
  void request(VmemPort port, int64_t word, Age issued);
  /// Lets each bank serve one request. Returns whether any bank did.
  bool arbitrate();
  /// Takes the port's oldest request, if it has been served.
  bool take(VmemPort port);

  void declare(SignalObserver& observer) const;

 private:
  struct Request {
    size_t bank = 0;
    Age issued;
    bool is_served = false;
  };
  /// A bank in the latest cycle.
  struct Bank {
    Request* served = nullptr;
    size_t port = 0;
    int64_t requests = 0;
  };

  EnumArray<VmemPort, std::deque<Request>, 5> ports_;
  std::vector<Bank> banks_;
  std::vector<size_t> in_use_;
  int64_t commands_ = 0;
};

}  // namespace tpusim
