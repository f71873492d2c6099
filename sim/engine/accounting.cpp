#include "sim/engine/accounting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "models/base/clock.h"
#include "models/base/integer.h"
#include "sim/engine/layer_kinds.h"

namespace tpusim {
namespace {

/// Whether the mean layer is so long that its overlap with its neighbours, and the moment at which
/// DRAM is refreshed, hardly change its time.
bool has_long_layers(const ir::Program& program, const ir::ProgramCounts& counts) {
  constexpr double kCommandsOfLongCall = 2000;
  double calls = 0;
  for (const ir::Launch& launch : program.launches) {
    calls += real(std::ssize(launch.calls)) * real(program.runs_of(launch));
  }
  return real(counts.commands) > kCommandsOfLongCall * calls;
}

struct Experiment {
  Unit unit;
  /// The share of the breakdown that the experiment finds. The arrays have none, since what is left
  /// of their time follows from the program's counts.
  std::optional<Cause> cause;
  void (*make_ideal)(ChipSpec& chip);
};

/// From the outside in, which is the order of the breakdown's steps.
constexpr auto kExperiments = std::to_array<Experiment>({
    {Unit::Host, Cause::Host, [](ChipSpec& chip) { chip.ideal.host = true; }},
    {Unit::Link, Cause::Interconnect, [](ChipSpec& chip) { chip.ideal.links = true; }},
    {Unit::Hbm, Cause::Memory, [](ChipSpec& chip) { chip.hbm.model = HbmModel::Ideal; }},
    {Unit::OnChip, Cause::OnChip, [](ChipSpec& chip) { chip.ideal.on_chip = true; }},
    {Unit::Vector, Cause::Vector, [](ChipSpec& chip) { chip.ideal.vector = true; }},
    {Unit::Mxu, std::nullopt, [](ChipSpec& chip) { chip.ideal.arrays = true; }},
});

/// What a layer or a run asks of the units, in cycles.
struct Load {
  double cycles = 0;
  /// How long each unit works at the most, and at the least whichever other unit is ideal.
  PerUnit<double> most;
  PerUnit<double> least;
  /// For each unit that has had its step of the breakdown, the cycles that the step left.
  PerUnit<double> left_by_step;

  Load& operator+=(const Load& other) {
    cycles += other.cycles;
    most += other.most;
    least += other.least;
    left_by_step += other.left_by_step;
    return *this;
  }

  /// An ideal unit saves no more than its own work, leaves the work of the others, and saves no
  /// more alone than together with the parts that were ideal in its step.
  [[nodiscard]] double most_saved(Unit unit) const {
    PerUnit<double> others = least;
    others[unit] = 0;
    // The vector unit's least time includes its waits for its port.
    others[Unit::Vector] *= unit == Unit::OnChip ? 0 : 1;
    return std::min(most[unit],
                    cycles - std::max(std::ranges::max(others.values), left_by_step[unit]));
  }
};

std::vector<Load> loads_of(const ir::Program& program, const ir::ProgramCounts& counts,
                           const ChipSpec& chip, const EngineRun& run) {
  const bool port_limits_hbm =
      chip.has_path_to_hbm() || chip.has_few_banks() ||
      chip.vmem_port_cycles(Bytes(chip.hbm.bandwidth.count())) > chip.clock.real();
  const bool offloads = std::ranges::any_of(program.collectives, &Collective::uses_host,
                                            &ir::NamedCollective::collective);
  std::vector<Load> loads;
  for (const Activity& layer : run.layers) {
    Load& load = loads.emplace_back(Load{layer.cycles.real()});
    std::ranges::transform(layer.busy.values, load.most.values.begin(), &Cycles::real);
    load.most[Unit::OnChip] += port_limits_hbm ? load.most[Unit::Hbm] : 0;
    load.most[Unit::Host] += offloads ? load.most[Unit::Link] : 0;
  }
  for (const ir::Launch& launch : program.launches) {
    Load& load = loads[launch.layer];
    const double runs = real(program.runs_of(launch));
    const Roofline roofline = roofline_of(launch, counts, chip);
    load.least[Unit::Mxu] += roofline.arrays * runs;
    load.least[Unit::Vector] += roofline.vector * runs;
    load.least[Unit::Hbm] += roofline.memory * runs;
    double ports = 0;
    for (const ir::Call& call : launch.calls) {
      ports = std::max(ports, counts.kernels[call.kernel].port_cycles);
    }
    load.most[Unit::OnChip] += ports * runs;
  }
  return loads;
}

/// Scales how much shorter each layer became down to what the whole run saved, and returns that.
Cycles share_saving(std::vector<Cycles>& shorter, Cycles saved) {
  saved = std::clamp(saved, Cycles(0), std::accumulate(shorter.begin(), shorter.end(), Cycles(0)));
  apportion(shorter, saved);
  return saved;
}

/// Divides a layer's memory stalls as its own waits were divided or, if it was not seen to wait, as
/// the whole run's were.
MemoryStalls divide_stalls(Cycles stalls, const MemoryStalls& own, const MemoryStalls& of_run) {
  const auto has_waits = [](const MemoryStalls& waits) {
    return waits.awaiting != PerTraffic<Cycles>{};
  };
  MemoryStalls parts = has_waits(own) ? own : of_run;
  parts.awaiting[Traffic::Activations] += Cycles(has_waits(parts) ? 0 : 1);
  std::array reasons{parts.latency,
                     std::max(parts.bandwidth, Cycles(parts.latency > Cycles(0) ? 0 : 1))};
  apportion(parts.awaiting.values, stalls);
  apportion(reasons, stalls);
  return {parts.awaiting, reasons[0], reasons[1]};
}

class Accountant {
 public:
  Accountant(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
             const EngineRun& run, bool exact, const std::function<void(double)>& progress)
      : program_(program),
        counts_(counts),
        fast_(chip.with_fast_models()),
        run_(run),
        pace_(exact ? Pace::EveryStep : Pace::Automatic),
        progress_(progress),
        accounts_(matrix_accounts(program, counts)),
        base_(chip.is_detailed() ? replay(fast_, pace_) : run),
        loads_(loads_of(program, counts, fast_, base_)) {
    for (size_t at = 0; at < accounts_.size(); ++at) {
      whole_load_ += loads_[at];
      unexplained_.push_back(run.layers[at].cycles - accounts_[at].breakdown[Cause::Matrix]);
    }
    for (size_t at = 0; const Cycles launch : launch_cycles(program, chip)) {
      book(at, Cause::Launch, std::min(unexplained_[at], launch));
      ++at;
    }
  }

  std::vector<Account> take() {
    const EngineRun arrays_alone = take_steps();
    find_savings();
    MemoryStalls waits;
    for (const Activity& layer : run_.layers) {
      waits += layer.waits;
    }
    for (size_t at = 0; at < accounts_.size(); ++at) {
      Account& account = accounts_[at];
      book(at, Cause::FillDrain, unexplained_[at]);
      account.weight_load =
          std::min(arrays_alone.layers[at].weight_load, account.breakdown[Cause::FillDrain]);
      account.memory_stalls =
          divide_stalls(account.breakdown[Cause::Memory], run_.layers[at].waits, waits);
    }
    return std::move(accounts_);
  }

 private:
  EngineOptions next_replay(Pace pace) {
    // Most runs need about this many replays.
    constexpr double kUsualReplays = 6;
    EngineOptions options{pace};
    if (progress_) {
      options.progress = [this, before = real(replays_++)](double done) {
        progress_(std::min(0.99, (before + done) / kUsualReplays));
      };
    }
    return options;
  }

  EngineRun replay(const ChipSpec& chip, Pace pace) {
    return time_layers(program_, counts_, chip, next_replay(pace));
  }

  void book(size_t layer, Cause cause, Cycles cycles) {
    accounts_[layer].breakdown[cause] += cycles;
    unexplained_[layer] -= cycles;
  }

  /// Makes one more part ideal at each step, and returns the last step's run.
  EngineRun take_steps() {
    ChipSpec chip = fast_;
    EngineRun latest = base_;
    bool is_first = true;
    for (const Experiment& experiment : kExperiments) {
      const Unit unit = experiment.unit;
      const bool had_transfers = has_transfers(chip);
      experiment.make_ideal(chip);
      if (!experiment.cause || whole_load_.most[unit] == 0) {
        continue;
      }
      if (pace_ == Pace::EveryStep || has_transfers(chip)) {
        latest = replay(chip, pace_);
      } else {
        replay_kinds(
            program_, counts_, chip, next_replay(Pace::Automatic),
            [&](size_t at) { return had_transfers || loads_[at].most[unit] > 0; }, latest);
      }
      for (size_t at = 0; at < loads_.size(); ++at) {
        loads_[at].left_by_step[unit] = latest.layers[at].cycles.real();
      }
      whole_load_.left_by_step[unit] = latest.cycles().real();
      if (std::exchange(is_first, false)) {
        note_savings(unit, latest);
      }
      share_out(*experiment.cause, latest, /*has_hbm=*/!chip.ideal_memory());
    }
    return latest;
  }

  /// Layers compute one after another, so they overlap only while some transfer takes time.
  [[nodiscard]] bool has_transfers(const ChipSpec& chip) const {
    return has_contention(counts_, chip) || !(chip.ideal.links || program_.collectives.empty());
  }

  /// Shares what a step saves among the layers, in proportion to how much shorter each has become.
  /// What a detailed model of HBM adds to the fast one stays for the step that makes HBM ideal.
  void share_out(Cause cause, const EngineRun& next, bool has_hbm) {
    std::vector<Cycles> shorter;
    Cycles saved;
    for (size_t at = 0; at < accounts_.size(); ++at) {
      const PerCause<Cycles>& breakdown = accounts_[at].breakdown;
      const Cycles before =
          has_hbm ? base_.layers[at].cycles - breakdown[Cause::Host]
                  : unexplained_[at] + breakdown[Cause::Matrix] + breakdown[Cause::Launch];
      saved += before - next.layers[at].cycles;
      shorter.push_back(std::clamp(before - next.layers[at].cycles, Cycles(0), unexplained_[at]));
    }
    share_saving(shorter, saved);
    for (size_t at = 0; at < accounts_.size(); ++at) {
      book(at, cause, shorter[at]);
    }
  }

  /// Shares what a part saves alone among the layers, by the same rule as a step's saving.
  void note_savings(Unit unit, const EngineRun& alone) {
    std::vector<Cycles> shorter;
    Cycles saved;
    for (size_t at = 0; at < accounts_.size(); ++at) {
      const Cycles own = base_.layers[at].cycles - alone.layers[at].cycles;
      saved += own;
      // A layer that does not use the unit has only passed time on to a neighbour.
      shorter.push_back(loads_[at].most[unit] > 0 ? std::max(own, Cycles(0)) : Cycles(0));
    }
    whole_savings_[unit] = share_saving(shorter, saved);
    is_saving_known_[unit] = true;
    for (size_t at = 0; at < accounts_.size(); ++at) {
      accounts_[at].savings[unit] = shorter[at];
    }
  }

  /// Makes each part ideal alone, wherever it could save more than another is known to.
  void find_savings() {
    std::array experiments = kExperiments;
    std::ranges::stable_sort(experiments, std::greater(), [&](const Experiment& experiment) {
      return whole_load_.most_saved(experiment.unit);
    });
    for (const auto& experiment : experiments) {
      const Unit unit = experiment.unit;
      if (is_saving_known_[unit] || whole_load_.most[unit] == 0) {
        continue;
      }
      ChipSpec chip = fast_;
      experiment.make_ideal(chip);
      const bool could_bind_run =
          whole_load_.most_saved(unit) > std::ranges::max(whole_savings_.values).real();
      if (could_bind_run && (!program_.collectives.empty() || whole_load_.most[Unit::Host] > 0 ||
                             !has_long_layers(program_, counts_))) {
        note_savings(unit, replay(chip, Pace::Coarse));
        continue;
      }
      const auto is_wanted = [&](size_t at) {
        const Cycles known =
            could_bind_run ? Cycles(0) : std::ranges::max(accounts_[at].savings.values);
        // Without its collective, a layer that only waits for one would seem to take no time.
        return program_.layers[at].phase != Phase::Exchange &&
               loads_[at].most_saved(unit) > known.real();
      };
      EngineRun alone = base_;
      replay_kinds(program_, counts_, chip, next_replay(Pace::Coarse), is_wanted, alone);
      note_savings(unit, alone);
    }
  }

  const ir::Program& program_;
  const ir::ProgramCounts& counts_;
  ChipSpec fast_;
  const EngineRun& run_;
  /// Of the replays that give the breakdown.
  Pace pace_;
  const std::function<void(double)>& progress_;
  int64_t replays_ = 0;
  std::vector<Account> accounts_;
  /// The run on the fast models, with which the replays are compared.
  EngineRun base_;
  std::vector<Load> loads_;
  Load whole_load_;
  /// For each layer, the cycles that no cause has been given yet.
  std::vector<Cycles> unexplained_;
  PerUnit<bool> is_saving_known_;
  PerUnit<Cycles> whole_savings_;
};

}  // namespace

std::vector<Account> matrix_accounts(const ir::Program& program, const ir::ProgramCounts& counts) {
  std::vector<Account> accounts;
  for (const Cycles streaming : streaming_cycles(program, counts)) {
    accounts.emplace_back().breakdown[Cause::Matrix] = streaming;
  }
  return accounts;
}

std::vector<Account> take_account(const ir::Program& program, const ir::ProgramCounts& counts,
                                  const ChipSpec& chip, const EngineRun& run, bool exact,
                                  const std::function<void(double)>& progress) {
  return Accountant(program, counts, chip, run, exact, progress).take();
}

}  // namespace tpusim
