#include "models/chip/core.h"

#include "models/chip/matrix_feed.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

Core::Core(const sc_core::sc_module_name& name, size_t index, const ChipSpec& chip,
           CompletionSink& sink, Ledger& ledger, GridObserver* observer)
    : sc_module(name),
      index_(index),
      chip_(chip),
      sink_(sink),
      ledger_(ledger),
      vmem_("vmem", chip.vmem, Clock(chip.clock)),
      dma_("dma", chip.dma, chip.ideal_memory(), Clock(chip.clock), sink),
      vector_("vector", chip, sink),
      link_("link", chip.link, Clock(chip.clock), sink,
            [this](int change) {
              ledger_.advance(cycle_now(Clock(chip_.clock)));
              ledger_.sends_queued(change);
            }),
      arrays_(make_array_model(
          chip.mxu, Clock(chip.clock), [this](const PeriodicInterval& fed) { block_finished(fed); },
          observer)) {
  dma_.vmem.bind(vmem_.dma_port);
}

void Core::issue(const Command& command, Ticket ticket) {
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    ledger_.accesses().count(*copy);
    dma_.issue(*copy, ticket);
  } else if (const auto* multiply = std::get_if<Multiply>(&command.work)) {
    const MatrixBlock& block = multiply->block;
    const FoldPlan plan = plan_folds(chip_.mxu, block);
    ledger_.accesses().count(*multiply, chip_.mxu, plan);
    blocks_.push_back(ticket);
    arrays_->submit(block, feed_period(chip_, block, plan));
  } else if (const auto* send = std::get_if<Send>(&command.work)) {
    ledger_.accesses().link_bytes += send->bytes * send->steps;
    link_.issue(*send, ticket);
  } else {
    const auto& work = std::get<VectorWork>(command.work);
    ledger_.accesses().count(work);
    vector_.issue(work, ticket);
  }
}

void Core::block_finished(const PeriodicInterval& streaming) {
  ledger_.streamed(index_, streaming);
  sink_.complete(blocks_.front());
  blocks_.pop_front();
}

}  // namespace tpusim
