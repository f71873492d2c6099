#include "models/array/operand_fetcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "models/kernel/sim_time.h"

namespace tpusim {
namespace {

template <typename Word>
Word word_at(const unsigned char* bytes) {
  Word word{};
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

float decode(DataType type, const unsigned char* bytes) {
  switch (type) {
    case DataType::BFloat16:
      return bfloat16_from_bits(word_at<uint16_t>(bytes));
    case DataType::Float16:
      return float16_from_bits(word_at<uint16_t>(bytes));
    case DataType::Int8:
      return word_at<int8_t>(bytes);
    default:
      return word_at<float>(bytes);
  }
}

}  // namespace

OperandFetcher::OperandFetcher(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock)
    : sc_module(name), mxu_(mxu), clock_(clock) {
  SC_THREAD(fetch);
}

void OperandFetcher::enqueue(const Request& request) {
  requests_.push_back(request);
  may_go_on_.notify(sc_core::SC_ZERO_TIME);
}

// Operands that come by the end of a cycle are in time for it.
bool OperandFetcher::admit(int64_t /*step*/) {
  if (fetched_.empty() || fetched_.front().ready > clock_.edge(cycle_now(clock_))) {
    *(fetched_.empty() ? requests_.front().stalls : fetched_.front().stalls) += Cycles(1);
    return false;
  }
  fetched_.pop_front();
  may_go_on_.notify(sc_core::SC_ZERO_TIME);
  return true;
}

void OperandFetcher::fetch() {
  Cycles next;
  for (;; requests_.pop_front()) {
    while (requests_.empty()) {
      wait(may_go_on_);
    }
    const Request& request = requests_.front();
    const FoldPlan plan = plan_folds(mxu_, request.block);
    for (int64_t step = 0; step < plan.waves * plan.feed_cycles; ++step) {
      while (std::ssize(fetched_) == kStepsAhead) {
        wait(may_go_on_);
      }
      next = std::max(next, cycle_now(clock_));
      wait(delay_until(clock_, next));
      next += Cycles(1);
      Picoseconds ready;
      const int64_t first = step / plan.feed_cycles * plan.arrays;
      for (int64_t fold = first; fold < std::min(first + plan.arrays, plan.folds); ++fold) {
        const FoldTiles tiles = fold_tiles(mxu_, request.block, plan, fold);
        for (const OperandEdge* tile : {&tiles.north, &tiles.west}) {
          ready =
              std::max(ready, read_step(request, *tile, step % plan.feed_cycles, plan.feed_cycles));
        }
      }
      fetched_.push_back({ready, request.stalls});
    }
  }
}

/// Reads what a tile needs in feed cycle `step` of a wave's `steps`, and returns when that has
/// come. The arrays take no vector of a tile before the feed cycle with the same number.
Picoseconds OperandFetcher::read_step(const Request& request, const OperandEdge& tile, int64_t step,
                                      int64_t steps) {
  const int64_t end = step + 1 == steps ? tile.length : std::min(tile.length, step + 1);
  Picoseconds ready;
  for (int64_t at = step; at < end && tile.wires > 0; ++at) {
    if (tile.values.col_stride == 1) {
      ready = std::max(ready, read(request, &tile.values.at(at, 0), tile.wires));
      continue;
    }
    // The vectors lie across the rows of the matrix, so each row is read for several at once.
    for (int64_t wire = 0; at % kStepsAhead == 0 && wire < tile.wires; ++wire) {
      ready = std::max(
          ready, read(request, &tile.values.at(at, wire), std::min(kStepsAhead, tile.length - at)));
    }
  }
  return ready;
}

Picoseconds OperandFetcher::read(const Request& request, const float* first, int64_t count) {
  const std::span<float> left = request.lhs.buffer;
  const bool is_lhs =
      !std::less()(first, left.data()) && std::less()(first, left.data() + left.size());
  const Source& source = is_lhs ? request.lhs : request.rhs;
  const int64_t offset = first - source.buffer.data();
  const int64_t size = bytes_of(request.stored, 1).count();
  std::vector<unsigned char> bytes(count * size);
  tlm::tlm_generic_payload transaction;
  transaction.set_read();
  transaction.set_address(source.address + static_cast<uint64_t>(offset * size));
  transaction.set_data_ptr(bytes.data());
  transaction.set_data_length(static_cast<unsigned>(bytes.size()));
  transaction.set_streaming_width(static_cast<unsigned>(bytes.size()));
  sc_core::sc_time delay;
  if (socket.size() == 0) {
    SC_REPORT_ERROR("tpusim",
                    "a product's operands are in a memory, and the socket is not bound to one");
  }
  socket->b_transport(transaction, delay);
  if (transaction.is_response_error()) {
    SC_REPORT_ERROR("tpusim",
                    fmt::format("the read of {} bytes at {:#x} ended with {}", bytes.size(),
                                source.address + static_cast<uint64_t>(offset * size),
                                transaction.get_response_string())
                        .c_str());
  }
  for (int64_t at = 0; at < count; ++at) {
    source.buffer[offset + at] = decode(request.stored, &bytes[at * size]);
  }
  return time_now() + from_sc_time(delay);
}

}  // namespace tpusim
