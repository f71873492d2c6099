#include <algorithm>
#include <map>

#include "models/array/fold_plan.h"
#include "sim/program/cursor.h"
#include "sim/program/fault.h"
#include "sim/program/names.h"
#include "sim/program/semaphores.h"
#include "sim/program/verifier.h"
#include "sim/support/text.h"

namespace tpusim::ir {
namespace {

/// The limit on an expression's magnitude, which leaves room in 64 bits for differences and
/// products of such values.
constexpr int64_t kLargestValue = int64_t{1} << 61;

/// Checks each instruction on its own, for every value that the counters can have.
class InstructionChecker {
 public:
  InstructionChecker(const Kernel& kernel, const ChipSpec& chip) : kernel_(kernel), chip_(chip) {}

  void check_all() {
    for (size_t at = 0; at < kernel_.code.size(); ++at) {
      const Instruction& instruction = kernel_.code[at];
      line_ = instruction.line;
      if (const auto* repeat = instruction.as<Repeat>()) {
        const Interval counter{range(repeat->from).low, range(repeat->to).high - 1};
        if (counter.low > counter.high) {
          at = repeat->end;
        } else {
          ranges_[depth_++] = counter;
        }
      } else if (instruction.as<EndRepeat>() != nullptr) {
        --depth_;
      } else if (const auto* guard = instruction.as<Guard>()) {
        for (const Condition& condition : guard->conditions) {
          range(condition.difference);
        }
      } else if (const auto* operation = instruction.as<Operation>()) {
        check(*operation);
      }
    }
  }

 private:
  Interval range(const Affine& value) {
    for (const Term& term : value.terms) {
      const auto [low, high] = ranges_[term.counter];
      if (term.table && (low < 0 || high >= std::ssize(kernel_.tables[*term.table].values))) {
        const Table& table = kernel_.tables[*term.table];
        fault(line_, "the table {} has {} entries, and its counter runs from {} to {}",
              quote(table.name), table.values.size(), low, high);
      }
    }
    try {
      const Interval values = value.range(ranges_, kernel_.tables);
      if (values.low > -kLargestValue && values.high < kLargestValue) {
        return values;
      }
    } catch (const std::overflow_error&) {
      // An overflow is reported below, like any other value that is too large.
    }
    fault(line_, "a value here could exceed 2^61; use smaller numbers");
  }

  void check(const Operation& operation) {
    for (const std::vector<Place>* places : {&operation.reads, &operation.writes}) {
      for (const Place& place : *places) {
        range(place.slot);
      }
    }
    if (const auto* transfer = std::get_if<Transfer>(&operation.work)) {
      range(transfer->offset);
      const Copy& copy = transfer->copy;
      for (const Place& place : operation.reads) {
        const Buffer* buffer = place.is_parameter ? nullptr : &kernel_.buffers[place.index];
        if (buffer != nullptr &&
            copy.pattern.bytes().count() > buffer->bytes.count() / buffer->slots) {
          fault(line_, "this stores {} bytes, and a slot of {} has {}; enlarge the buffer",
                copy.pattern.bytes().count(), quote(buffer->name),
                buffer->bytes.count() / buffer->slots);
        }
      }
      if ((copy.outer == Space::Shared || copy.inner == Space::Shared) &&
          !chip_.has_shared_memory()) {
        fault(line_, "this chip has no shared memory; keep the tensor in hbm or vmem");
      }
    } else if (const auto* product = std::get_if<Product>(&operation.work)) {
      check(product->multiply.block);
    }
  }

  void check(const MatrixBlock& block) const {
    const MxuSpec& mxu = chip_.mxu;
    if (mxu.rate[block.type] <= 0) {
      fault(line_, "the MXUs do not multiply {}; give another type", kDataTypeNames[block.type]);
    }
    if (block.skipped.is_sparse() && mxu.skipped_of(block.skipped) != block.skipped) {
      fault(line_, "the MXUs do not skip zeros{}; leave the sparsity out",
            mxu.skips_zeros ? " in this pattern, which is not that of mxu.sparsity" : "");
    }
    if (!loop_mapping(mxu.dataflow).sums_stay()) {
      return;
    }
    if (block.slices > 1) {
      fault(line_, "output-stationary MXUs take no slices; leave them out");
    }
    if ((block.accumulate || !block.last) && plan_folds(mxu, block).waves > 1) {
      fault(line_,
            "unfinished sums stay in the PEs of output-stationary MXUs, and these do not fit "
            "there; take k whole, or a smaller m and n");
    }
  }

  const Kernel& kernel_;
  const ChipSpec& chip_;
  CounterRanges ranges_;
  size_t depth_ = 0;
  int line_ = 0;
};

void check_buffers_apart(const Kernel& kernel) {
  std::vector<const Buffer*> buffers;
  for (const Buffer& buffer : kernel.buffers) {
    buffers.push_back(&buffer);
  }
  std::ranges::stable_sort(buffers, {}, &Buffer::offset);
  for (size_t at = 1; at < buffers.size(); ++at) {
    const Buffer& below = *buffers[at - 1];
    if (const int64_t end = below.offset + below.bytes.count(); end > buffers[at]->offset) {
      fault(buffers[at]->line, "the buffer {} overlaps {}, which ends at {}; move it there",
            quote(buffers[at]->name), quote(below.name), end);
    }
  }
}

/// Runs the kernel with a vector clock for each queue, and finds any command that reads or writes a
/// buffer slot without waiting for the slot's earlier readers or writers.
class HazardChecker {
 public:
  explicit HazardChecker(const Kernel& kernel)
      : kernel_(kernel),
        cursor_(kernel),
        slots_(kernel.buffers.size()),
        filled_(kernel.buffers.size()) {
    semaphores_.reset(kernel);
  }

  void check() {
    int64_t budget = kInstructionsVerified;
    const auto visit = [&](const Instruction& instruction) {
      --budget;
      line_ = instruction.line;
      if (const auto* acquire = instruction.as<Acquire>()) {
        semaphores_.acquire(acquire->semaphore, line_);
      } else if (const auto* release = instruction.as<Release>()) {
        semaphores_.release(release->semaphore, finished_after(release->after), line_);
      } else {
        issue(*instruction.as<Operation>());
      }
    };
    while (--budget > 0 && cursor_.advance(visit)) {
    }
  }

 private:
  /// For each queue, the last command that read a slot, or the last that wrote it: the command's
  /// number in the queue, counted from 1, and its line.
  struct Users {
    QueueCounts counts;
    PerQueue<int> lines;
  };
  struct Slot {
    Users readers;
    Users writers;
    Bytes loaded;
  };

  /// For each queue, the number of commands that are known to have finished once the dependencies
  /// in `after` are met.
  [[nodiscard]] QueueCounts finished_after(const After& after) const {
    QueueCounts counts;
    for (size_t queue = 0; queue < kQueues; ++queue) {
      if (after.queues[queue]) {
        raise_to(counts, finished_before_.values[queue]);
        counts.values[queue] = issued_.values[queue];
      }
    }
    semaphores_.add_tokens(after, counts);
    return counts;
  }

  void issue(const Operation& operation) {
    const Queue queue = operation.queue;
    raise_to(finished_before_[queue], finished_after(operation.after));
    ++issued_[queue];
    for (const Place& place : operation.reads) {
      if (Slot* slot = slot_of(place)) {
        if (slot->writers.counts == QueueCounts{}) {
          fault(line_, "this reads {}, which nothing has written; load or compute it first",
                name_of(place));
        }
        check_finished(slot->writers, queue, place, "reads", "writes");
        use(slot->readers, queue);
      }
    }
    for (const Place& place : operation.writes) {
      if (Slot* slot = slot_of(place)) {
        check_finished(slot->readers, queue, place, "overwrites", "reads");
        Users writers = slot->writers;
        if (const auto* transfer = std::get_if<Transfer>(&operation.work)) {
          // Several loads may each fill a part of one slot.
          writers.counts[Queue::Load] = writers.counts[Queue::LoadShared] = 0;
          fill(place, *slot, transfer->copy.pattern.bytes());
        }
        check_finished(writers, queue, place, "overwrites", "writes");
        use(slot->writers, queue);
      }
    }
  }

  void use(Users& users, Queue queue) const {
    users.counts[queue] = issued_[queue];
    users.lines[queue] = line_;
  }

  /// Throws Fault unless the current command has waited for every command in `users`. Commands in
  /// the same queue need not wait for each other.
  void check_finished(const Users& users, Queue queue, const Place& place, std::string_view own_use,
                      std::string_view their_use) const {
    for (size_t other = 0; other < kQueues; ++other) {
      if (other != static_cast<size_t>(queue) &&
          users.counts.values[other] > finished_before_[queue].values[other]) {
        fault(line_,
              "this {} {} while line {} still {} it; wait for that command with after={}, or with "
              "a semaphore that has no more tokens than the buffer has slots",
              own_use, name_of(place), users.lines.values[other], their_use,
              kQueueNames.values[other]);
      }
    }
  }

  void fill(const Place& place, Slot& slot, Bytes bytes) {
    const Buffer& buffer = kernel_.buffers[place.index];
    Bytes& filled = filled_[place.index];
    filled += bytes - std::exchange(slot.loaded, bytes);
    if (filled > buffer.bytes) {
      fault(line_,
            "with this load the slots of {} hold {} bytes, and the buffer has {}; enlarge it",
            quote(buffer.name), filled.count(), buffer.bytes.count());
    }
  }

  [[nodiscard]] int64_t slot_number(const Place& place) const {
    const int64_t slots = kernel_.buffers[place.index].slots;
    return (cursor_.value(place.slot) % slots + slots) % slots;
  }

  /// The state of the buffer slot at `place`. Null for a parameter, since accesses to a parameter
  /// are ordered between launches instead.
  Slot* slot_of(const Place& place) {
    return place.is_parameter ? nullptr : &slots_[place.index][slot_number(place)];
  }

  [[nodiscard]] std::string name_of(const Place& place) const {
    return fmt::format("{}[{}]", kernel_.buffers[place.index].name, slot_number(place));
  }

  const Kernel& kernel_;
  Cursor cursor_;
  Semaphores semaphores_;
  QueueCounts issued_;
  /// For each queue, the commands that are known to have finished when that queue's latest command
  /// starts.
  PerQueue<QueueCounts> finished_before_;
  /// `slots_` and `filled_` are indexed by buffer.
  std::vector<std::map<int64_t, Slot>> slots_;
  std::vector<Bytes> filled_;
  int line_ = 0;
};

}  // namespace

void verify_kernel(const Kernel& kernel, const ChipSpec& chip) {
  InstructionChecker(kernel, chip).check_all();
  check_buffers_apart(kernel);
  HazardChecker(kernel).check();
}

}  // namespace tpusim::ir
