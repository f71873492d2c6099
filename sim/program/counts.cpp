#include "sim/program/counts.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <tuple>

#include "models/array/wave_timing.h"
#include "models/base/integer.h"
#include "models/chip/matrix_feed.h"
#include "sim/program/alike.h"
#include "sim/program/fault.h"
#include "sim/support/interrupt.h"

namespace tpusim::ir {
namespace {

/// Limits the walk over one kernel's code to a second or two of host time.
constexpr int64_t kMostInstructionsWalked = 100'000'000;

/// How often some code runs, and the kernel's step in which it first does.
struct Executions {
  int64_t times = 0;
  int64_t first_step = 0;
};

/// Finds how often each instruction of a kernel runs.
class ExecutionCounter {
 public:
  explicit ExecutionCounter(const Kernel& kernel)
      : kernel_(kernel), executions_(kernel.code.size()) {
    steps_ = walk(0, kernel.code.size(), 0, {1, 0});
  }

  [[nodiscard]] Executions executions(size_t position) const { return executions_[position]; }
  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] int64_t longest_step() const { return longest_step_; }

 private:
  /// Walks the instructions from `begin` to `end`, which run as `runs` says. Returns the
  /// steps, as Cursor::steps() counts them, of one pass over those instructions.
  int64_t walk(size_t begin, size_t end, size_t depth, Executions runs) {
    int64_t steps = 0;
    int64_t operations = 0;
    for (size_t at = begin; at < end; ++at) {
      const Instruction& instruction = kernel_.code[at];
      if (const auto* guard = instruction.as<Guard>()) {
        const bool holds = std::ranges::all_of(guard->conditions, [&](const Condition& condition) {
          return condition.holds_for(condition.difference.at(counters_, kernel_.tables));
        });
        at = holds ? at : guard->end - 1;
      } else if (const auto* repeat = instruction.as<Repeat>()) {
        steps = checked_add(
            steps, walk_repeat(at, depth, {runs.times, checked_add(runs.first_step, steps)}));
        at = repeat->end;
      } else {
        Executions& own = executions_[at];
        own.first_step = own.times == 0 ? checked_add(runs.first_step, steps) : own.first_step;
        own.times = checked_add(own.times, runs.times);
        operations += instruction.as<Operation>() != nullptr ? 1 : 0;
        longest_step_ = std::max(longest_step_, operations);
      }
    }
    return steps;
  }

  int64_t walk_repeat(size_t position, size_t depth, Executions runs) {
    const Repeat& repeat = *kernel_.code[position].as<Repeat>();
    const int64_t to = repeat.to.at(counters_, kernel_.tables);
    int64_t steps = 0;
    for (int64_t index = repeat.from.at(counters_, kernel_.tables); index < to;) {
      spend(position, repeat);
      counters_[depth] = index;
      const int64_t alike =
          to - index > 2
              ? find_alike_iterations(kernel_, position, depth, counters_, to - index).count
              : 1;
      const int64_t each =
          walk(position + 1, repeat.end, depth + 1,
               {checked_mul(runs.times, alike), checked_add(runs.first_step, steps)});
      steps = checked_add(steps, checked_mul(std::max<int64_t>(1, each), alike));
      index += alike;
    }
    return steps;
  }

  void spend(size_t position, const Repeat& repeat) {
    constexpr int64_t kPassesPerPoll = 1 << 16;
    if (++passes_ % kPassesPerPoll == 0) {
      poll_interrupt();
    }
    walked_ += static_cast<int64_t>(repeat.end - position);
    if (walked_ > kMostInstructionsWalked) {
      fault(kernel_.code[position].line,
            "too many iterations of this repeat differ in their guards or inner bounds; make the "
            "loops shorter or more regular");
    }
  }

  const Kernel& kernel_;
  Counters counters_{};
  std::vector<Executions> executions_;
  int64_t steps_ = 0;
  int64_t longest_step_ = 0;
  int64_t passes_ = 0;
  int64_t walked_ = 0;
};

template <typename... Work>
void count_times(Accesses& accesses, int64_t times, const Work&... work) {
  Accesses once;
  once.count(work...);
  accesses.add(once, times);
}

/// Each of `cores` multiplies the block `times` times.
void count_product(KernelCounts& counts, const Multiply& multiply, int64_t times, int cores,
                   const ChipSpec& chip) {
  const MxuSpec& mxu = chip.mxu;
  const MatrixBlock& block = multiply.block;
  const FoldPlan plan = plan_folds(mxu, block);
  const WaveTiming timing = wave_timing(mxu, plan);
  const int64_t waves = checked_mul(plan.waves, times);
  count_times(counts.accesses, checked_mul(times, cores), multiply, mxu, plan);
  counts.macs += real(times) * cores * real(block.groups) * real(block.m) * real(block.n) *
                 real(block.k) * real(block.taps);
  counts.block = counts.block.value_or(block);
  counts.streaming =
      Cycles(checked_add(counts.streaming.count(), checked_mul(timing.stream.count(), waves)));
  counts.array_cycles += timing.period.real() * real(waves);
  const WaveWords words = wave_words(chip, block, plan);
  const int64_t lost =
      chip.has_few_banks() ? words.lhs + words.rhs : words.on_one_port - plan.stream_cycles();
  counts.port_cycles += real(std::max<int64_t>(0, lost)) * real(waves);
}

double port_cycles(const ChipSpec& chip, const VectorWork& work) {
  if (chip.has_few_banks()) {
    return real(chip.vmem_words(work.loads) + chip.vmem_words(work.stores));
  }
  ChipSpec ideal = chip;
  ideal.ideal.on_chip = true;
  return (pipeline_cycles(chip, plan_loop(chip, work)) -
          pipeline_cycles(ideal, plan_loop(ideal, work)))
      .real();
}

void count_load(ParameterLoads& loads, const Operation& operation, Executions executions,
                int64_t steps) {
  const auto [times, first_step] = executions;
  const auto& [copy, parameter, offset] = std::get<Transfer>(operation.work);
  const Bytes bytes = copy.pattern.bytes() * times;
  loads.bytes += bytes;
  loads.from_hbm +=
      copy.outer == Space::Hbm && operation.queue != Queue::Prefetch ? bytes : Bytes(0);
  boost::hash_combine(loads.signature, std::tuple(steps, times, first_step, operation.queue,
                                                  operation.after.queues.to_ulong(), copy.outer,
                                                  copy.pattern.run.count(), offset.constant));
  for (const AccessPattern::Level& level : copy.pattern.levels) {
    boost::hash_combine(loads.signature, std::pair(level.count, level.stride));
  }
  for (const Term& term : offset.terms) {
    boost::hash_combine(loads.signature, std::pair(term.factor, term.counter));
  }
}

}  // namespace

KernelCounts count_kernel(const Kernel& kernel, const ChipSpec& chip) {
  const ExecutionCounter counter(kernel);
  KernelCounts counts{.loads = std::vector<ParameterLoads>(kernel.parameters.size()),
                      .longest_step = counter.longest_step(),
                      .starts = std::vector<int64_t>(kernel.collectives.size()),
                      .awaits = std::vector<int64_t>(kernel.collectives.size()),
                      .steps = std::max<int64_t>(1, counter.steps())};
  for (size_t at = 0; at < kernel.code.size(); ++at) {
    const auto* operation = kernel.code[at].as<Operation>();
    const int64_t times = counter.executions(at).times;
    if (operation == nullptr || times == 0) {
      continue;
    }
    counts.commands = checked_add(counts.commands, times);
    if (const auto* transfer = std::get_if<Transfer>(&operation->work)) {
      const bool is_prefetch = operation->queue == Queue::Prefetch;
      counts.prefetches.resize(is_prefetch ? kernel.parameters.size() : counts.prefetches.size());
      count_times(is_prefetch ? counts.prefetches[transfer->parameter] : counts.accesses, times,
                  transfer->copy);
      if (!transfer->copy.is_store() && transfer->copy.inner == Space::Vmem) {
        count_load(counts.loads[transfer->parameter], *operation, counter.executions(at),
                   counts.steps);
      }
    } else if (const auto* product = std::get_if<Product>(&operation->work)) {
      count_product(counts, product->multiply, times, kernel.cores, chip);
    } else if (const auto* exchange = std::get_if<Exchange>(&operation->work)) {
      (exchange->is_start ? counts.starts : counts.awaits)[exchange->collective] += times;
    } else {
      const auto& work = std::get<VectorWork>(operation->work);
      count_times(counts.accesses, checked_mul(times, kernel.cores), work);
      counts.vector_cycles +=
          real(times) * (vector_cycles(chip, work) + real(chip.vector.loop_cycles));
      counts.port_cycles += real(times) * port_cycles(chip, work);
    }
  }
  return counts;
}

ProgramCounts count_program(const Program& program, const ChipSpec& chip) {
  constexpr int64_t kCommandsOfChunk = 4;
  ProgramCounts counts{.multicasts = chip.noc.multicast};
  counts.kernels.reserve(program.kernels.size());
  for (const Kernel& kernel : program.kernels) {
    counts.kernels.push_back(count_kernel(kernel, chip));
  }
  const auto add = [&](const Launch& launch, int64_t commands) {
    counts.commands = checked_add(counts.commands, checked_mul(commands, program.runs_of(launch)));
  };
  for (const Launch& launch : program.launches) {
    for (const Call& call : launch.calls) {
      add(launch, counts.kernels[call.kernel].commands);
    }
  }
  for (const NamedCollective& named : program.collectives) {
    add(program.launches[named.launch], checked_mul(named.collective.chunks(), kCommandsOfChunk));
  }
  return counts;
}

bool loads_alike(const ProgramCounts& counts, const Call& call, size_t parameter, const Call& other,
                 size_t others) {
  const auto source = [&](const Call& of, size_t at) {
    return std::tuple(of.arguments[at].tensor, of.arguments[at].offset,
                      counts.kernels[of.kernel].loads[at].signature);
  };
  return source(call, parameter) == source(other, others);
}

void for_each_multicast(const Launch& launch, const ProgramCounts& counts,
                        const std::function<void(size_t, size_t, size_t)>& visit) {
  // Cores that wait for each other's loads must all have them in the sequencer's window.
  constexpr int64_t kMostCommandsOfStep = 48;
  const std::vector<Call>& calls = launch.calls;
  if (!counts.multicasts || calls.size() == 1) {
    return;
  }
  struct Group {
    size_t parameter;
    size_t first;
    size_t end;
  };
  std::vector<Group> open;
  for (size_t core = 0; core <= calls.size(); ++core) {
    const KernelCounts* kernel =
        core < calls.size() ? &counts.kernels[calls[core].kernel] : nullptr;
    const bool takes_part = kernel != nullptr && kernel->longest_step <= kMostCommandsOfStep;
    for (size_t parameter = 0; takes_part && parameter < kernel->loads.size(); ++parameter) {
      const auto joined = std::ranges::find_if(open, [&](const Group& group) {
        return group.end == core &&
               loads_alike(counts, calls[group.first], group.parameter, calls[core], parameter);
      });
      if (joined != open.end()) {
        ++joined->end;
      } else if (kernel->loads[parameter].bytes > Bytes(0)) {
        open.push_back({parameter, core, core + 1});
      }
    }
    std::erase_if(open, [&](const Group& group) {
      if (group.end == core && group.end > group.first + 1) {
        visit(group.parameter, group.first, group.end - group.first);
      }
      return group.end == core;
    });
  }
}

std::vector<Accesses> count_layers(const Program& program, const ProgramCounts& counts) {
  std::vector<Accesses> layers(program.layers.size());
  const auto layer_of = [&](size_t launch) -> Accesses& {
    return layers[program.launches[launch].layer];
  };
  for (size_t at = 0; at < program.launches.size(); ++at) {
    const int64_t runs = program.runs_of(program.launches[at]);
    for (const Call& call : program.launches[at].calls) {
      const KernelCounts& kernel = counts.kernels[call.kernel];
      layer_of(at).add(kernel.accesses, runs);
      for (size_t i = 0; i < kernel.prefetches.size(); ++i) {
        layer_of(call.arguments[i].for_launch.value_or(at)).add(kernel.prefetches[i], runs);
      }
      for (size_t i = 0; i < call.collectives.size(); ++i) {
        const NamedCollective& named = program.collectives[call.collectives[i]];
        count_times(layer_of(named.launch), kernel.starts[i] * runs, named.collective);
      }
    }
    for_each_multicast(
        program.launches[at], counts, [&](size_t parameter, size_t first, size_t cores) {
          const Call& call = program.launches[at].calls[first];
          const KernelCounts& kernel = counts.kernels[call.kernel];
          const Bytes saved =
              kernel.loads[parameter].bytes * runs * static_cast<int64_t>(cores - 1);
          Accesses& layer = layer_of(call.arguments[parameter].for_launch.value_or(at));
          const bool is_in_hbm =
              program.kernels[call.kernel].parameters[parameter].space == Space::Hbm;
          (is_in_hbm ? layer.hbm_read_bytes : layer.on_chip_bytes) -= saved;
          layer.multicast_bytes += saved;
        });
  }
  return layers;
}

std::vector<LayerProducts> count_products(const Program& program, const ProgramCounts& counts) {
  std::vector<LayerProducts> layers(program.layers.size());
  for (const Launch& launch : program.launches) {
    layers[launch.layer].rounds = std::max(layers[launch.layer].rounds, program.runs_of(launch));
  }
  for (const Launch& launch : program.launches) {
    LayerProducts& layer = layers[launch.layer];
    for (const Call& call : launch.calls) {
      const KernelCounts& kernel = counts.kernels[call.kernel];
      layer.macs += kernel.macs * (real(program.runs_of(launch)) / real(layer.rounds));
      layer.block = layer.block ? layer.block : kernel.block;
    }
  }
  return layers;
}

std::vector<Bytes> vmem_in_use(const Program& program) {
  std::vector<Bytes> layers(program.layers.size());
  std::vector<Bytes> freed_after(program.launches.size());
  Bytes resident;
  for (size_t at = 0; at < program.launches.size(); ++at) {
    const Launch& launch = program.launches[at];
    for (const Residence& residence : launch.residences) {
      const Bytes bytes = residence.is_in_cmem ? Bytes(0) : size_of(residence.addresses);
      resident += bytes;
      freed_after[residence.last_launch] += bytes;
    }
    layers[launch.layer] = std::max(layers[launch.layer], resident + size_of(launch.scratch));
    resident -= freed_after[at];
  }
  return layers;
}

}  // namespace tpusim::ir
