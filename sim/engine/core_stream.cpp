#include "sim/engine/core_stream.h"

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <utility>

#include "sim/program/alike.h"

namespace tpusim {

BoundCall& CoreStream::begin(const ir::Kernel& kernel) {
  cursor_.emplace(kernel);
  has_ended_ = false;
  semaphores_.reset(kernel);
  call_.tensors.clear();
  call_.collectives.clear();
  return call_;
}

void CoreStream::advance(std::vector<Command>& commands) {
  has_ended_ = !cursor_->advance([&](const ir::Instruction& instruction) {
    if (const auto* operation = instruction.as<ir::Operation>()) {
      issue(*operation, commands);
    } else if (const auto* release = instruction.as<ir::Release>()) {
      semaphores_.release(release->semaphore, counts_after(release->after), instruction.line);
    } else {
      semaphores_.acquire(instruction.as<ir::Acquire>()->semaphore, instruction.line);
    }
  });
}

void CoreStream::await(const Collective& collective, std::vector<Command>& commands) {
  commands.push_back({.work = AwaitCollective{&collective}, .core = core_, .queue = Queue::Load});
  ++issued_[Queue::Load];
}

// A delay of no cycles marks the end of the work before the pause.
void CoreStream::pause(const Pause& pause, std::vector<Command>& commands) {
  for (const auto& [cycles, stretch] :
       {std::pair{Cycles(0), pause.during}, {pause.cycles, pause.after}}) {
    commands.push_back({.work = Delay{cycles},
                        .core = core_,
                        .queue = Queue::Finish,
                        .after = counts_after({Queue::Prepare, Queue::Matrix}),
                        .next_layer = core_ == 0 ? stretch : -1});
    paused_until_ = ++issued_[Queue::Finish];
  }
}

ir::QueueCounts CoreStream::counts_after(const ir::After& after) const {
  ir::QueueCounts counts;
  for (auto bits = after.queues.to_ulong(); bits != 0; bits &= bits - 1) {
    const auto queue = static_cast<size_t>(std::countr_zero(bits));
    counts.values[queue] = issued_.values[queue];
  }
  semaphores_.add_tokens(after, counts);
  return counts;
}

void CoreStream::issue(const ir::Operation& operation, std::vector<Command>& commands) {
  const auto* exchange = std::get_if<ir::Exchange>(&operation.work);
  if (exchange != nullptr && call_.collectives[exchange->collective] == nullptr) {
    return;
  }
  Command& command = commands.emplace_back();
  command.core = core_;
  command.queue = operation.queue;
  command.after = counts_after(operation.after);
  command.after_kernels = call_.after_kernels;
  command.result = call_.result;
  command.step = steps();
  if (computes(operation.queue)) {
    command.after[Queue::Finish] = std::max(command.after[Queue::Finish], paused_until_);
  }
  if (call_.scratch != nullptr) {
    command.addresses = addresses_of(operation);
  }
  ++issued_[operation.queue];
  if (const auto* transfer = std::get_if<ir::Transfer>(&operation.work)) {
    BoundCall::Tensor& tensor = call_.tensors[transfer->parameter];
    Copy& copy = command.work.emplace<Copy>(transfer->copy);
    copy.pattern.address = tensor.address + static_cast<uint64_t>(cursor_->value(transfer->offset));
    copy.tensor = tensor.number;
    copy.is_kv_cache = tensor.is_kv_cache;
    command.producer = tensor.producer;
    if (tensor.multicast.cores > 1 && copy.inner == Space::Vmem) {
      command.multicast = tensor.multicast;
      ++tensor.multicast.load;
    }
  } else if (const auto* product = std::get_if<ir::Product>(&operation.work)) {
    Multiply& multiply = command.work.emplace<Multiply>(product->multiply);
    if (!product->origin.empty()) {
      multiply.block.values = values_of(*product);
    }
  } else if (exchange == nullptr) {
    command.work = std::get<VectorWork>(operation.work);
  } else if (exchange->is_start) {
    command.work = StartCollective{call_.collectives[exchange->collective]};
  } else {
    command.work = AwaitCollective{call_.collectives[exchange->collective]};
  }
}

VmemAddresses CoreStream::addresses_of(const ir::Operation& operation) const {
  const auto address = [&](const std::vector<ir::Place>& places, size_t at) -> int64_t {
    if (places.empty()) {
      // A prefetch goes to its tensor's own place.
      const auto* transfer = std::get_if<ir::Transfer>(&operation.work);
      return transfer == nullptr ? ir::address_at(*call_.scratch, 0)
                                 : call_.tensors[transfer->parameter].vmem_address +
                                       cursor_->value(transfer->offset);
    }
    const ir::Place& place = places[std::min(at, places.size() - 1)];
    if (place.is_parameter) {
      return call_.tensors[place.index].vmem_address;
    }
    const ir::Buffer& buffer = kernel().buffers[place.index];
    const int64_t slot = (cursor_->value(place.slot) % buffer.slots + buffer.slots) % buffer.slots;
    return ir::address_at(*call_.scratch,
                          buffer.offset + slot * (buffer.bytes.count() / buffer.slots));
  };
  VmemAddresses addresses{{address(operation.reads, 0), address(operation.reads, 1)},
                          address(operation.writes, 0)};
  // A loop that names no input works in place.
  if (operation.reads.empty() && std::holds_alternative<VectorWork>(operation.work)) {
    addresses.reads.fill(addresses.write);
  }
  return addresses;
}

BlockValues CoreStream::values_of(const ir::Product& product) const {
  const int64_t m = cursor_->value(product.origin[0]);
  const int64_t n = cursor_->value(product.origin[1]);
  const int64_t k = cursor_->value(product.origin[2]);
  const auto lhs = call_.values.lhs.from(m, k);
  const auto rhs = call_.values.rhs.from(k, n);
  const auto sums = call_.values.sums.from(m, n);
  return product.is_swapped
             ? BlockValues{rhs.transposed(), lhs.transposed(), sums.transposed(), true}
             : BlockValues{lhs, rhs, sums};
}

std::optional<Iteration> CoreStream::iteration(size_t kernel_number) {
  // A skip needs two iterations before it and one after it.
  constexpr int64_t kFewestIterations = 4;
  if (has_ended_ || cursor_->loops().empty()) {
    return std::nullopt;
  }
  const ir::Cursor::Loop& loop = cursor_->loops().back();
  if (loop.to - loop.from < kFewestIterations) {
    return std::nullopt;
  }
  const size_t depth = cursor_->loops().size() - 1;
  const int64_t counter = cursor_->counters()[depth];
  Series& series = series_[depth];
  if (counter == loop.from + 1 || counter >= series.end) {
    const ir::AlikeIterations alike = ir::find_alike_iterations(
        kernel(), loop.position, depth, cursor_->counters(), loop.to - counter);
    series = {counter, counter + alike.count, alike.pattern, semaphores_.levels()};
    boost::hash_combine(series.pattern, std::pair(kernel_number, loop.position));
  }
  // Iterations that gain or lose tokens cannot be left out.
  const size_t levels = semaphores_.levels();
  if (std::exchange(series.levels, levels) != levels || series.end - series.begin == 1) {
    return std::nullopt;
  }
  return Iteration{series.pattern, counter - series.begin + 1, series.end - counter,
                   loop.to - counter, loop.steps_of_previous};
}

}  // namespace tpusim
