#include "models/chip/vector_pipeline.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tpusim {
namespace {

constexpr std::array kVectorStages{VectorStage::Index,     VectorStage::Load,
                                   VectorStage::Alu,       VectorStage::Transcendental,
                                   VectorStage::CrossLane, VectorStage::Store};

std::optional<VmemPort> port_of(VectorStage stage) {
  if (stage == VectorStage::Load || stage == VectorStage::Store) {
    return stage == VectorStage::Load ? VmemPort::VectorLoad : VmemPort::VectorStore;
  }
  return std::nullopt;
}

}  // namespace

VectorPipeline::VectorPipeline(const ChipSpec& chip, VmemBanks& banks, Ticker& ticker, Ended ended)
    : chip_(chip), banks_(banks), ticker_(ticker), ended_(std::move(ended)) {
  ticker.add(Ticker::Phase::Request, [this](Cycles now) {
    issuing_ = {};
    if (!queue_.empty() && now >= start_) {
      for (const VectorStage stage : kVectorStages) {
        issue(stage, now);
      }
    }
    return false;
  });
  ticker.add(Ticker::Phase::Settle, [this](Cycles now) { return settle(now); });
}

void VectorPipeline::enqueue(const VectorLoop& loop, const VmemAddresses& addresses, Ticket ticket,
                             Cycles now) {
  queue_.push_back({loop, addresses, ticket, banks_.age_of_next(now)});
  if (queue_.size() == 1) {
    start_ = now + loop.setup;
    advance(now);
  }
  ticker_.wake();
}

void VectorPipeline::issue(VectorStage stage, Cycles now) {
  const auto& [loop, addresses, ticket, issued] = queue_.front();
  const VectorLoop::Stage& plan = loop.stages[stage];
  Progress& progress = progress_[stage];
  const int64_t ready =
      mul_div(progress.admitted, plan.operations, loop.iterations) - progress.issued;
  const std::optional<VmemPort> port = port_of(stage);
  if (ready == 0 || now < progress.free || (port && !banks_.can_request(*port))) {
    return;
  }
  issuing_[stage] = std::min(ready, plan.width);
  if (!port) {
    progress.results.insert(progress.results.end(), issuing_[stage], now + Cycles(plan.latency));
  } else if (stage == VectorStage::Store) {
    banks_.request(*port, chip_.vmem_word_at(addresses.write) + progress.issued, issued);
  } else {
    // A loop with two inputs loads from each in turn.
    const int64_t inputs = addresses.reads[0] == addresses.reads[1] ? 1 : 2;
    const int64_t first_word = chip_.vmem_word_at(addresses.reads[progress.issued % inputs]);
    banks_.request(*port, first_word + progress.issued / inputs, issued);
  }
  progress.issued += issuing_[stage];
  progress.free = now + Cycles(plan.interval);
}

bool VectorPipeline::settle(Cycles now) {
  if (queue_.empty()) {
    return false;
  }
  for (const VectorStage stage : kVectorStages) {
    if (const std::optional<VmemPort> port = port_of(stage); port && banks_.take(*port)) {
      progress_[stage].results.push_back(now + Cycles(queue_.front().loop.stages[stage].latency));
    }
  }
  advance(now + Cycles(1));
  return !queue_.empty();
}

/// Passes on the iterations whose results are there in cycle `now`, and ends finished loops.
void VectorPipeline::advance(Cycles now) {
  while (!queue_.empty() && now >= start_) {
    const VectorLoop& loop = queue_.front().loop;
    int64_t retired = loop.iterations;
    for (const VectorStage stage : kVectorStages) {
      Progress& progress = progress_[stage];
      for (; !progress.results.empty() && progress.results.front() <= now;
           progress.results.pop_front()) {
        ++progress.finished;
      }
      progress.admitted = retired;
      if (const int64_t operations = loop.stages[stage].operations;
          progress.finished < operations) {
        // These are the iterations before the one that has the stage's next operation.
        retired = std::min(
            retired, loop.iterations - 1 -
                         mul_div(operations - progress.finished - 1, loop.iterations, operations));
      }
    }
    for (Progress& progress : progress_.values) {
      progress.admitted = std::min(progress.admitted, retired + chip_.vector.registers);
    }
    if (retired < loop.iterations) {
      return;
    }
    ended_(queue_.front().ticket, now);
    queue_.pop_front();
    progress_ = {};
    start_ = now + (queue_.empty() ? Cycles(0) : queue_.front().loop.setup);
  }
}

void VectorPipeline::declare(SignalObserver& observer) const {
  constexpr PerVectorStage<const char*> kNames{
      {"index", "load", "alu", "transcendental", "cross_lane", "store"}};
  for (const VectorStage stage : kVectorStages) {
    observer.declare("vector", kNames[stage], [this, stage] { return issuing_[stage]; });
  }
}

}  // namespace tpusim
