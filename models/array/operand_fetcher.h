#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <deque>
#include <span>
#include <systemc>
#include <vector>

#include "models/array/array_model.h"
#include "models/array/fold_tiles.h"

namespace tpusim {

/// Reads blocks' operands from a memory over TLM-2.0, in the order in which the arrays need them,
/// and stalls the arrays until they have come. It begins the reads of one feed cycle in each cycle,
/// and runs at most kStepsAhead feed cycles ahead of the arrays.
class OperandFetcher : public sc_core::sc_module, public OperandGate {
 public:
  static constexpr int64_t kStepsAhead = 16;

  /// A matrix in the memory, and the buffer that a block's values refer to, which the reads fill.
  struct Source {
    uint64_t address = 0;
    std::span<float> buffer;
  };
  struct Request {
    MatrixBlock block;
    DataType stored = DataType::Float32;
    Source lhs;
    Source rhs;
    /// Counts the cycles for which the arrays stall.
    Cycles* stalls = nullptr;
  };

  tlm_utils::simple_initiator_socket_optional<OperandFetcher> socket{"operands"};

  OperandFetcher(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock);

  /// Call it when the block is submitted to the arrays, with this as its gate.
  void enqueue(const Request& request);
  bool admit(int64_t step) override;

 private:
  SC_HAS_PROCESS(OperandFetcher);

  /// The feed cycle's reads end at `ready`.
  struct Fetched {
    Picoseconds ready;
    Cycles* stalls = nullptr;
  };

  void fetch();
  Picoseconds read_step(const Request& request, const OperandEdge& tile, int64_t step,
                        int64_t steps);
  Picoseconds read(const Request& request, const float* first, int64_t count);

  MxuSpec mxu_;
  Clock clock_;
  std::deque<Request> requests_;
  /// The feed cycles that the arrays have not yet taken.
  std::deque<Fetched> fetched_;
  sc_core::sc_event may_go_on_;
};

}  // namespace tpusim
