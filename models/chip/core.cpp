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
      vmem_("vmem", Clock(chip.clock), chip.vmem.room(), chip.vmem.bandwidth),
      hbm_to_vmem_("hbm_to_vmem", chip.dma, chip.ideal_memory(), Clock(chip.clock), sink),
      vector_("vector", chip, sink),
      arrays_(make_array_model(
          chip.mxu, Clock(chip.clock), [this](const PeriodicInterval& fed) { block_finished(fed); },
          observer)) {
  if (chip.has_shared_memory()) {
    hbm_to_shared_.emplace("hbm_to_shared", chip.dma, chip.ideal_memory(), Clock(chip.clock), sink);
    shared_to_vmem_.emplace("shared_to_vmem", chip.dma, chip.ideal_memory(), Clock(chip.clock),
                            sink);
  }
}

void Core::connect(Hbm& hbm, Sram* shared, Links& links) {
  links_ = &links;
  hbm_to_vmem_.outer.bind(hbm.socket);
  hbm_to_vmem_.inner.bind(vmem_.socket);
  if (shared != nullptr) {
    hbm_to_shared_->outer.bind(hbm.socket);
    hbm_to_shared_->inner.bind(shared->socket);
    shared_to_vmem_->outer.bind(shared->socket);
    shared_to_vmem_->inner.bind(vmem_.socket);
  }
}

Dma& Core::engine_for(const Copy& copy) {
  if (copy.outer == Space::Shared) {
    return shared_to_vmem_.value();
  }
  return copy.inner == Space::Shared ? hbm_to_shared_.value() : hbm_to_vmem_;
}

void Core::issue(const Command& command, Ticket ticket) {
  Accesses& accesses = ledger_.accesses(command.layer);
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    accesses.count(*copy);
    engine_for(*copy).issue(*copy, ticket);
  } else if (const auto* multiply = std::get_if<Multiply>(&command.work)) {
    const MatrixBlock& block = multiply->block;
    const FoldPlan plan = plan_folds(chip_.mxu, block);
    accesses.count(*multiply, chip_.mxu, plan);
    blocks_.push_back(ticket);
    arrays_->submit(block, feed_period(chip_, block, plan));
  } else if (const auto* start = std::get_if<StartCollective>(&command.work)) {
    accesses.count(*start->collective);
    links_->start(*start->collective);
    sink_.complete(ticket);
  } else if (const auto* await = std::get_if<AwaitCollective>(&command.work)) {
    links_->await(*await->collective, ticket);
  } else {
    const auto& work = std::get<VectorWork>(command.work);
    accesses.count(work);
    vector_.issue(work, ticket);
  }
}

void Core::block_finished(const PeriodicInterval& streaming) {
  ledger_.streamed(index_, streaming);
  sink_.complete(blocks_.front());
  blocks_.pop_front();
}

}  // namespace tpusim
