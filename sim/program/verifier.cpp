#include "sim/program/verifier.h"

#include <algorithm>
#include <map>

#include "sim/program/counts.h"
#include "sim/program/fault.h"
#include "sim/program/names.h"
#include "sim/support/text.h"

namespace tpusim::ir {
namespace {

/// Remembers which allocation each address of an on-chip memory was last given to.
class AddressOwners {
 public:
  AddressOwners(std::string_view memory, Bytes capacity) : memory_(memory), capacity_(capacity) {}

  /// Allocates the addresses from the start of `launch` to the end of launch number `last_launch`.
  /// Throws Fault if they exceed the memory or may still be in use.
  void allocate(const Addresses& addresses, const Launch& launch, size_t last_launch, int line) {
    for (const auto& [begin, end] : addresses) {
      if (end > capacity_.count()) {
        fault(line, "the addresses end at {}, and the chip's {} has {} bytes", end, memory_,
              capacity_.count());
      }
      split_at(begin);
      split_at(end);
      const auto first = owners_.lower_bound(begin);
      const auto last = owners_.lower_bound(end);
      for (auto owner = first; owner != last; ++owner) {
        if (owner->second.last_launch >= launch.after) {
          fault(line,
                "{} from {} to {} overlaps what line {} allocates, which may still be in use; "
                "move one of them, or start this launch after a later one",
                memory_, owner->first, owner->second.end, owner->second.line);
        }
      }
      owners_.emplace_hint(owners_.erase(first, last), begin, Owner{end, last_launch, line});
    }
  }

 private:
  struct Owner {
    int64_t end;
    size_t last_launch;
    int line;
  };

  void split_at(int64_t address) {
    if (auto next = owners_.lower_bound(address); next != owners_.begin()) {
      if (Owner& owner = std::prev(next)->second; owner.end > address) {
        owners_.emplace_hint(next, address, owner);
        owner.end = address;
      }
    }
  }

  std::string_view memory_;
  Bytes capacity_;
  /// The allocated ranges, keyed by their first address.
  std::map<int64_t, Owner> owners_;
};

class LaunchChecker {
 public:
  LaunchChecker(const Program& program, const ChipSpec& chip)
      : program_(program),
        chip_(chip),
        counts_(count_program(program, chip)),
        vmem_("VMEM", chip.vmem.room().total()),
        cmem_("CMEM", chip.cmem.capacity),
        tensors_(program.tensors.size()),
        collectives_(program.collectives.size()) {}

  void check_all() {
    for (size_t at = 0; at < program_.kernels.size(); ++at) {
      check_idle_iterations(program_.kernels[at], counts_.kernels[at]);
    }
    for (const NamedCollective& named : program_.collectives) {
      check_links(named);
    }
    for (at_ = 0; at_ < program_.launches.size(); ++at_) {
      check(program_.launches[at_]);
    }
    for (size_t at = 0; at < collectives_.size(); ++at) {
      if (collectives_[at].starter != nullptr && !collectives_[at].is_awaited) {
        fault(program_.collectives[at].line,
              "this collective is started and never awaited; await it in a later launch");
      }
    }
  }

 private:
  struct TensorState {
    /// For each memory, whether some launch has written the tensor there.
    EnumArray<Space, bool, 3> is_written;
    /// For VMEM and for CMEM, one more than the index of the last launch in which the tensor is
    /// resident there.
    std::array<size_t, 2> resident_before{};
    /// The total size of the tensor's on-chip allocations so far, which bounds the bytes that a
    /// launch may prefetch.
    double kept_bytes = 0;
  };
  struct CollectiveState {
    const Launch* starter = nullptr;
    bool is_awaited = false;
  };

  /// Refuses a kernel whose iterations far outnumber its commands. An iteration without a command
  /// takes no simulated time, so fast-forward cannot measure and skip such iterations.
  static void check_idle_iterations(const Kernel& kernel, const KernelCounts& counts) {
    constexpr double kStepsForEachCommand = 16;
    constexpr double kStepsBeyondThose = 1e7;
    if (real(counts.steps) > kStepsForEachCommand * real(counts.commands) + kStepsBeyondThose) {
      const auto first_repeat = std::ranges::find_if(
          kernel.code,
          [](const Instruction& instruction) { return instruction.as<Repeat>() != nullptr; });
      fault(first_repeat->line,
            "the repeats run {} iterations for only {} commands; narrow their bounds to those that "
            "issue one",
            counts.steps, counts.commands);
    }
  }

  void check_links(const NamedCollective& named) const {
    const auto links = static_cast<size_t>(2 * chip_.link.dimensions);
    for (const std::vector<RingStep>& ring : named.collective.rings) {
      for (const RingStep& step : ring) {
        if (step.link >= links && step.link < kLinkWithinChip) {
          fault(named.line, "a step uses link {}, and the chip's torus has only links below {}",
                step.link, links);
        }
      }
    }
  }

  void check(const Launch& launch) {
    if (std::ssize(launch.calls) > chip_.cores) {
      fault(launch.line, "this launch has {} cores, and the chip has {}", launch.calls.size(),
            chip_.cores);
    }
    if (std::ssize(launch.calls) > chip_.simulated_cores()) {
      fault(launch.line,
            "the chip's cores run in lockstep, so a launch has one 'core' line; say in its kernel "
            "how many cores run it, as in 'kernel NAME cores=8'");
    }
    for (const Call& call : launch.calls) {
      if (const int cores = program_.kernels[call.kernel].cores;
          cores > chip_.cores / chip_.simulated_cores()) {
        fault(call.line, "this kernel runs on {} cores in lockstep, and the chip has {}", cores,
              chip_.lockstep ? std::to_string(chip_.cores) : "lockstep=false");
      }
    }
    for (const Residence& residence : launch.residences) {
      (residence.is_in_cmem ? cmem_ : vmem_)
          .allocate(residence.addresses, launch, residence.last_launch, residence.line);
      size_t& before = tensors_[residence.tensor].resident_before[residence.is_in_cmem ? 1 : 0];
      before = std::max(before, residence.last_launch + 1);
      tensors_[residence.tensor].kept_bytes += size_of(residence.addresses).real();
    }
    vmem_.allocate(launch.scratch, launch, at_, launch.line);
    for (const Call& call : launch.calls) {
      check_scratch(launch, call);
      check_collectives(launch, call);
      check_arguments(call);
    }
    for (const Call& call : launch.calls) {
      const Kernel& kernel = program_.kernels[call.kernel];
      for (size_t i = 0; i < call.arguments.size(); ++i) {
        tensors_[call.arguments[i].tensor].is_written[kernel.parameters[i].space] |=
            kernel.parameters[i].is_output();
      }
    }
  }

  void check_scratch(const Launch& launch, const Call& call) const {
    const int64_t scratch = size_of(launch.scratch).count();
    for (const Buffer& buffer : program_.kernels[call.kernel].buffers) {
      if (const int64_t end = buffer.offset + buffer.bytes.count(); end > scratch) {
        fault(call.line, "the buffer {} ends at byte {} of the scratch, which has {}; enlarge that",
              quote(buffer.name), end, scratch);
      }
    }
  }

  void check_arguments(const Call& call) const {
    const Kernel& kernel = program_.kernels[call.kernel];
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Parameter& parameter = kernel.parameters[i];
      const Space space = parameter.space;
      const TensorState& state = tensors_[call.arguments[i].tensor];
      const bool is_in_cmem = space == Space::Shared && chip_.has_cmem();
      const std::vector<Accesses>& prefetches = counts_.kernels[call.kernel].prefetches;
      const Bytes prefetched = prefetches.empty() ? Bytes(0) : prefetches[i].hbm_read_bytes;
      if (prefetched.real() > state.kept_bytes) {
        fault(call.line,
              "this prefetches {} bytes for {}, and {} are kept for its tensor; give it more with "
              "'keep'",
              prefetched.count(), quote(parameter.name), state.kept_bytes);
      }
      if ((space != Space::Hbm || prefetched > Bytes(0)) &&
          state.resident_before[is_in_cmem ? 1 : 0] <= at_) {
        fault(call.line, "the tensor for {} has no addresses in {}; give it some with 'keep'",
              quote(parameter.name), is_in_cmem ? "CMEM" : "VMEM");
      }
      // Where HBM holds only weights, the host writes an input straight into an on-chip memory.
      const bool is_given = program_.tensors[call.arguments[i].tensor].is_given &&
                            (space == Space::Hbm || chip_.hbm.weights_only);
      if (!parameter.is_output() && !state.is_written[space] && !is_given) {
        fault(call.line,
              "this reads the tensor for {} in {}, where no earlier launch has written it; write "
              "it first{}",
              quote(parameter.name), kSpaceNames[space],
              space == Space::Hbm ? ", or mark the tensor as 'given'" : "");
      }
    }
  }

  void check_collectives(const Launch& launch, const Call& call) {
    const KernelCounts& counts = counts_.kernels[call.kernel];
    for (size_t i = 0; i < call.collectives.size(); ++i) {
      CollectiveState& state = collectives_[call.collectives[i]];
      const std::string name = quote(program_.kernels[call.kernel].collectives[i]);
      if (counts.awaits[i] > 0 && (state.starter == nullptr || state.starter == &launch ||
                                   state.starter->last_round_only != launch.last_round_only)) {
        fault(call.line,
              "the wait for {} never ends, since no earlier launch of each round starts it", name);
      }
      if (counts.starts[i] + (state.starter != nullptr ? 1 : 0) > 1 ||
          counts.awaits[i] + (state.is_awaited ? 1 : 0) > 1) {
        fault(call.line, "{} is started or awaited twice; declare a collective for each time",
              name);
      }
      state.starter = counts.starts[i] > 0 ? &launch : state.starter;
      state.is_awaited |= counts.awaits[i] > 0;
      for (const size_t tensor : program_.collectives[call.collectives[i]].writes) {
        tensors_[tensor].is_written[Space::Hbm] |= state.is_awaited;
      }
    }
  }

  const Program& program_;
  const ChipSpec& chip_;
  ProgramCounts counts_;
  AddressOwners vmem_;
  AddressOwners cmem_;
  std::vector<TensorState> tensors_;
  std::vector<CollectiveState> collectives_;
  size_t at_ = 0;
};

}  // namespace

void verify(const Program& program, const ChipSpec& chip) {
  for (const Kernel& kernel : program.kernels) {
    verify_kernel(kernel, chip);
  }
  LaunchChecker(program, program.hardware_in_use(chip)).check_all();
}

}  // namespace tpusim::ir
