#include "sim/engine/command_stream.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <utility>

#include "models/base/integer.h"

namespace tpusim {

CommandStream::CommandStream(const ir::Program& program, const ir::ProgramCounts& counts,
                             const ChipSpec& chip, const SkipPolicy* skips,
                             const std::vector<bool>& only_layers,
                             std::function<void(double)> progress)
    : program_(program),
      counts_(counts),
      chip_(chip),
      skips_(skips),
      only_layers_(only_layers),
      progress_(std::move(progress)),
      rounds_left_(only_layers.empty() ? program.rounds : 1),
      kernels_through_(program.launches.size() + 1),
      written_(program.tensors.size()) {
  for (const ir::Launch& launch : program.launches) {
    total_steps_ +=
        real(counts.kernels[launch.calls[0].kernel].steps) * real(program.runs_of(launch));
    while (cores_.size() < launch.calls.size()) {
      cores_.emplace_back(static_cast<int>(cores_.size()));
    }
  }
  iterations_.resize(cores_.size());
}

void CommandStream::watch(const Ledger& ledger) {
  if (skips_ != nullptr) {
    fast_forward_.emplace(program_, counts_, chip_, *skips_, ledger);
  }
}

Cycles CommandStream::host_time(int layer, Cycles now) {
  return fast_forward_ ? fast_forward_->start_of(layer) : now;
}

bool CommandStream::next(Command& command) {
  while (taken_ == commands_.size()) {
    commands_.clear();
    taken_ = 0;
    if (!advance_a_core() && !start_next_launch()) {
      return false;
    }
  }
  command = commands_[taken_++];
  if (const auto* start = std::get_if<StartCollective>(&command.work); start && fast_forward_) {
    fast_forward_->collective_started(*start->collective);
  }
  return true;
}

// The core that is furthest behind goes next, which keeps all within the sequencer's window.
bool CommandStream::advance_a_core() {
  if (queued_.empty()) {
    return false;
  }
  const size_t core = queued_.top().second;
  queued_.pop();
  if (core == 0 && iterations_[0]) {
    skip_iterations();
  }
  cores_[core].advance(commands_);
  if (fast_forward_) {
    iterations_[core] = cores_[core].iteration(launch_->calls[core].kernel);
  }
  queue_core(core);
  if (core == 0) {
    add_progress(1);
  }
  if (core == 0 && next_stretch_) {
    const auto first = std::ranges::find_if(commands_, [](const Command& command) {
      return command.queue == Queue::Matrix || command.queue == Queue::Finish;
    });
    if (first != commands_.end()) {
      first->next_layer = *std::exchange(next_stretch_, std::nullopt);
    }
  }
  return true;
}

// Cores that multiply the same blocks keep in step, and the others to the same share of their work.
void CommandStream::queue_core(size_t core) {
  if (cores_[core].has_ended()) {
    return;
  }
  const ir::KernelCounts& first = counts_of(0);
  const ir::KernelCounts& own = counts_of(core);
  const auto shape = [](const MatrixBlock& b) { return std::tie(b.groups, b.m, b.n, b.k); };
  const bool in_step = own.block && first.block && shape(*own.block) == shape(*first.block);
  queued_.emplace(real(cores_[core].steps()) / real(in_step ? first.steps : own.steps), core);
}

void CommandStream::add_progress(int64_t steps) {
  constexpr int64_t kStepsPerReport = 1024;
  steps_done_ += steps;
  if (progress_ && steps_done_ >= next_report_ + kStepsPerReport) {
    next_report_ = steps_done_;
    progress_(std::min(1.0, real(steps_done_) / total_steps_));
  }
}

/// The iteration that every unfinished core begins next, or nothing if they differ.
std::optional<Iteration> CommandStream::common_iteration() {
  Iteration all = iterations_[0].value();
  for (size_t core = 1; core < launch_->calls.size(); ++core) {
    if (cores_[core].has_ended()) {
      continue;
    }
    const std::optional<Iteration>& own = iterations_[core];
    if (!own || cores_[core].steps() != cores_[0].steps() || own->steps != all.steps) {
      return std::nullopt;
    }
    all.index = std::min(all.index, own->index);
    all.left_in_series = std::min(all.left_in_series, own->left_in_series);
    all.left_in_repeat = std::min(all.left_in_repeat, own->left_in_repeat);
    boost::hash_combine(all.kind, own->kind);
  }
  return all;
}

/// Before the first core advances.
void CommandStream::skip_iterations() {
  const std::optional<Iteration> iteration = common_iteration();
  if (!iteration) {
    return;
  }
  const auto [skip, stretch, pause] = fast_forward_->before_iteration(*iteration);
  next_stretch_ = stretch || pause ? stretch : next_stretch_;
  if (skip == 0) {
    return;
  }
  add_progress(skip * iteration->steps);
  queued_ = {};
  for (size_t core = 0; core < launch_->calls.size(); ++core) {
    if (!cores_[core].has_ended()) {
      cores_[core].skip(skip);
      if (pause) {
        cores_[core].pause(*pause, commands_);
      }
    }
    if (core > 0) {
      queue_core(core);
    }
  }
}

bool CommandStream::start_next_launch() {
  while (true) {
    if (next_launch_ == program_.launches.size()) {
      if (--rounds_left_ == 0) {
        return false;
      }
      next_launch_ = 0;
      kernels_before_round_ = kernels_;
      skip_rounds(fast_forward_ ? fast_forward_->before_round(rounds_left_ - 1) : 0);
    }
    if (fast_forward_ && only_layers_.empty()) {
      skip_blocks();
    }
    const size_t index = next_launch_++;
    const ir::Launch& launch = program_.launches[index];
    const bool runs = only_layers_.empty() ? rounds_left_ == 1 || !launch.last_round_only
                                           : only_layers_[launch.layer];
    if (runs) {
      start(index);
    }
    kernels_through_[index + 1] = kernels_;
    end(index);
    if (runs) {
      return true;
    }
  }
}

void CommandStream::skip_rounds(int64_t rounds) {
  rounds_left_ -= rounds;
  for (size_t at = 0; rounds > 0 && at < program_.launches.size(); ++at) {
    const ir::Launch& launch = program_.launches[at];
    dispatches_ += launch.last_round_only ? 0 : launch.dispatches.value_or(0) * rounds;
  }
}

/// The time at which the host has issued the launch, if it issues it on its own. The run's clock
/// starts once the first operator has been dispatched.
std::optional<Cycles> CommandStream::dispatch(const ir::Launch& launch) {
  if (!launch.dispatches) {
    return std::nullopt;
  }
  dispatches_ += *launch.dispatches;
  const int64_t awaited = chip_.ideal.host || !only_layers_.empty() ? 0 : dispatches_ - 1;
  return Cycles(checked_mul(Clock(chip_.clock).cycle_at(chip_.host.dispatch).count(), awaited));
}

void CommandStream::begin_kernel(size_t launch, std::optional<Cycles> issued) {
  const int layer = fast_forward_ ? fast_forward_->begin_launch(launch)
                                  : static_cast<int>(program_.launches[launch].layer);
  commands_.emplace_back().work = KernelStart{layer, issued};
  next_stretch_.reset();
  ++kernels_;
}

void CommandStream::start(size_t index) {
  launch_ = &program_.launches[index];
  begin_kernel(index, dispatch(*launch_));
  int result = -1;
  ir::for_each_result(program_, *launch_, [&](size_t tensor) {
    if (result < 0 || program_.tensors[tensor].bytes > program_.tensors[result].bytes) {
      result = static_cast<int>(tensor);
    }
  });
  for (size_t core = 0; core < launch_->calls.size(); ++core) {
    const ir::Call& call = launch_->calls[core];
    const ir::Kernel& kernel = program_.kernels[call.kernel];
    BoundCall& bound = cores_[core].begin(kernel);
    bound.values = call.values;
    bound.result = result;
    bound.after_kernels = launch_->dispatches
                              ? kernels_ - 1
                              : std::max(kernels_before_round_, kernels_through_[launch_->after]);
    for (size_t at = 0; at < call.arguments.size(); ++at) {
      const auto [tensor, offset, for_launch] = call.arguments[at];
      const bool waits = !kernel.parameters[at].is_output() && written_[tensor] <= index;
      bound.tensors.push_back({program_.tensors[tensor].address + static_cast<uint64_t>(offset),
                               static_cast<int>(tensor),
                               waits ? kernels_through_[written_[tensor]] - 1 : -1,
                               program_.tensors[tensor].is_kv_cache});
    }
    for (size_t at = 0; at < call.collectives.size(); ++at) {
      const ir::KernelCounts& counts = counts_of(core);
      bound.collectives.push_back(
          counts.starts[at] + counts.awaits[at] == 0 || !only_layers_.empty()
              ? nullptr
              : bind_collective(call.collectives[at], counts.starts[at] > 0));
    }
    iterations_[core].reset();
    queue_core(core);
  }
  ir::for_each_multicast(*launch_, counts_, [&](size_t parameter, size_t first, size_t cores) {
    const std::vector<ir::Call>& calls = launch_->calls;
    for (size_t core = first; core < first + cores; ++core) {
      std::vector<BoundCall::Tensor>& tensors = cores_[core].call().tensors;
      size_t own = core == first ? parameter : 0;
      while (tensors.at(own).multicast.cores > 1 ||
             !ir::loads_alike(counts_, calls[first], parameter, calls[core], own)) {
        ++own;
      }
      tensors[own].multicast = {kernels_, parameter, 0, static_cast<int>(first),
                                static_cast<int>(cores)};
    }
  });
  if (chip_.is_clocked) {
    bind_addresses();
  }
}

void CommandStream::bind_addresses() {
  for (const ir::Residence& residence : launch_->residences) {
    if (!residence.is_in_cmem) {
      residences_[residence.tensor] = &residence.addresses;
    }
  }
  for (size_t core = 0; core < launch_->calls.size(); ++core) {
    BoundCall& bound = cores_[core].call();
    bound.scratch = &launch_->scratch;
    for (size_t at = 0; at < bound.tensors.size(); ++at) {
      const ir::Argument& argument = launch_->calls[core].arguments[at];
      if (const auto resident = residences_.find(argument.tensor); resident != residences_.end()) {
        bound.tensors[at].vmem_address = ir::address_at(*resident->second, argument.offset);
      }
    }
  }
}

void CommandStream::end(size_t index) {
  ir::for_each_result(program_, program_.launches[index],
                      [&](size_t tensor) { written_[tensor] = index + 1; });
}

/// Null for a wait whose collective was skipped, with none to stand for it.
const Collective* CommandStream::bind_collective(size_t collective, bool is_start) {
  if (is_start) {
    pending_.push_back(collective);
    stands_for_.push_back(collective);
    return &program_.collectives[collective].collective;
  }
  const auto at = std::ranges::find(stands_for_, collective) - stands_for_.begin();
  if (at == std::ssize(stands_for_)) {
    return nullptr;
  }
  const Collective* started = &program_.collectives[pending_[at]].collective;
  pending_.erase(pending_.begin() + at);
  stands_for_.erase(stands_for_.begin() + at);
  return started;
}

// The launches that have just run stand for the last of the skipped ones.
void CommandStream::skip_blocks() {
  const size_t begin = next_launch_;
  next_launch_ = fast_forward_->before_launch(begin, pending_);
  const size_t shift = next_launch_ - begin;
  for (size_t index = begin; index < next_launch_; ++index) {
    kernels_through_[index + 1] = index + 1 > shift ? kernels_through_[index + 1 - shift] : 0;
    end(index);
    dispatch(program_.launches[index]);
    add_progress(counts_.kernels[program_.launches[index].calls[0].kernel].steps);
  }
  if (shift > 0) {
    hand_over_collectives(begin);
  }
}

/// Each pending collective whose wait was skipped stands for one of its group whose start was
/// skipped. If there is none, it is awaited now.
void CommandStream::hand_over_collectives(size_t first_skipped) {
  const std::vector<CollectiveSpan>& spans = fast_forward_->collective_spans();
  const auto group = [&](size_t index) { return program_.collectives[index].collective.group; };
  std::vector<size_t> unstarted;
  for (size_t at = 0; at < spans.size(); ++at) {
    const auto [starter, awaiter] = spans[at];
    if (starter >= first_skipped && starter < next_launch_ && awaiter >= next_launch_) {
      unstarted.push_back(at);
    }
  }
  std::ranges::stable_sort(unstarted, std::greater(),
                           [&](size_t index) { return std::pair(spans[index].starter, index); });
  for (size_t at = stands_for_.size(); at-- > 0;) {
    if (spans[stands_for_[at]].awaiter >= next_launch_) {
      continue;
    }
    if (const auto twin = std::ranges::find(unstarted, group(stands_for_[at]), group);
        twin != unstarted.end()) {
      stands_for_[at] = *twin;
      unstarted.erase(twin);
    } else {
      begin_kernel(spans[stands_for_[at]].awaiter);
      cores_[0].await(*bind_collective(stands_for_[at], /*is_start=*/false), commands_);
    }
  }
}

}  // namespace tpusim
