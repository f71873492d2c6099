#include "sim/studies/advice/advice.h"
#include "sim/compiler/graph_cache.h"
#include "sim/workload/workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/config/memory_standards.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/option_table.h"
#include "sim/result/metrics.h"
#include "sim/result/verdict.h"
#include "sim/studies/advice/change.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kLossesListed = 5;

void add_workload_changes(std::vector<Change>& changes, const Result& result, const ChipSpec& chip,
                          const CompileOptions& options) {
  for (const int64_t factor : {2, 8}) {
    changes.push_back({fmt::format("{} times the batch", factor),
                       {{"batch", std::to_string(result.batch * factor)}}});
  }
  const bool by_bfloat16 = chip.mxu.rate[DataType::BFloat16] > 0;
  const Precision narrow = options.train
                               ? (by_bfloat16 ? Precision::MixedBFloat16 : Precision::MixedFloat16)
                               : (by_bfloat16 ? Precision::BFloat16 : Precision::Float16);
  const bool is_wide = options.precision ? element_bits(compute_type(*options.precision)) > 8
                                         : options.train || !chip.mxu.multiplies_only_integers();
  const bool is_narrow =
      options.precision == narrow ||
      std::ranges::count(result.chosen,
                         Setting{"precision", std::string(kPrecisionNames[narrow])}) > 0;
  if (!is_narrow && is_wide) {
    changes.push_back(
        {"16-bit activations", {{"precision", std::string(kPrecisionNames[narrow])}}});
  }
  if (result.setup.compiler == kCompilerModeNames[CompilerMode::Eager]) {
    changes.push_back({"a compiler that fuses operators", {{"compiler", "xla"}}});
  }
  if (result.attention == kAttentionNames[AttentionKernel::Eager]) {
    changes.push_back({"flash attention", {{"attention", "flash"}}});
  }
  if (!options.train && is_wide) {
    changes.push_back({"8-bit weights and activations", {{"precision", "int8"}}});
  }
}

void add_chip_changes(std::vector<Change>& changes, const Result& result,
                      const ChipConfig& config) {
  const ChipSpec& chip = config.hardware;
  if (!chip.ideal_memory()) {
    changes.push_back(
        {fmt::format("twice the {} bandwidth", memory_name(config)),
         {{"hbm.bandwidth", fmt::format("{}GB/s", chip.hbm.bandwidth.real() * 2 / 1e9)}}});
  }
  if (chip.vmem.capacity < kUnlimitedBytes) {
    changes.push_back(
        {"twice the VMEM",
         {{"vmem.capacity", fmt::format("{}MiB", chip.vmem.capacity.real() * 2 / 0x1p20)}}});
  }
  const MxuSpec& mxu = chip.mxu;
  const auto arrays = [&](const char* name, int64_t number, int64_t rows, int64_t cols) {
    changes.push_back({name,
                       {{"mxu.count", std::to_string(number)},
                        {"mxu.rows", std::to_string(rows)},
                        {"mxu.cols", std::to_string(cols)}}});
  };
  changes.push_back({"twice the MXUs", {{"mxu.count", std::to_string(mxu.count * 2)}}});
  if (mxu.rows % 2 == 0 && mxu.cols % 2 == 0) {
    arrays("the same PEs in smaller MXUs", mxu.count * 4, mxu.rows / 2, mxu.cols / 2);
  }
  if (mxu.count % 2 == 0) {
    arrays("the same PEs in wider MXUs", mxu.count / 2, mxu.rows, mxu.cols * 2);
  }
  if (!config.compiler.fusion) {
    changes.push_back({"fusion", {{"compiler.fusion", "true"}}});
  } else if (config.compiler.reduction_ends_fusion) {
    changes.push_back({"fusion through reductions", {{"compiler.reduction_ends_fusion", "false"}}});
  }
  if (result.total.link_bytes > Bytes(0)) {
    changes.push_back(
        {"twice the links' bandwidth",
         {{"link.bandwidth", fmt::format("{}GB/s", chip.link.bandwidth.real() * 2 / 1e9)}}});
  }
  if (result.total.link_bytes > Bytes(0) && result.training && !chip.link.overlap) {
    changes.push_back({"exchange behind the backward pass", {{"link.overlap", "true"}}});
  }
}

double per_device(const Result& result) {
  return result.examples_per_second / real(result.mesh[MeshAxis::Tensor]);
}

/// Simulates the run with the change. Returns nothing if the workload or the chip refuses it.
/// The changes that keep the batch share `graph`.
std::optional<Advice> measure(const Change& change, const Result& before, ChipConfig chip,
                              RunOptions options, std::optional<GraphCache>& graph) {
  try {
    const std::optional<int64_t> batch = options.shapes.batch;
    const std::string flags = change.apply(chip, options);
    options.takes_account = false;
    const bool keeps_graph = options.shapes.batch == batch;
    if (keeps_graph) {
      options.graph_cache =
          graph ? &*graph : &graph.emplace(load_workload(options.workload, options.shapes));
    }
    const Result after =
        keeps_graph ? simulate(graph->workload(), chip, options) : simulate(chip, options);
    const std::string choices = describe_choices(after.chosen);
    const bool needs_others = !choices.empty() && choices != describe_choices(before.chosen);
    return Advice{change.name + (needs_others ? ", with " + choices : ""), flags,
                  per_device(after) / per_device(before), after.memory.fits};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<PaddingLoss> padding_losses(const Result& result) {
  std::vector<PaddingLoss> losses;
  for (const LayerResult& layer : result.layers) {
    const Cycles lost = layer.cost.padding_cycles();
    if (lost > Cycles(0) && layer.cost.macs > 0) {
      losses.push_back({layer.name, lost});
    }
  }
  std::ranges::stable_sort(losses, std::greater(), &PaddingLoss::cycles);
  losses.resize(std::min(losses.size(), kLossesListed));
  return losses;
}

}  // namespace

std::string Change::apply(ChipConfig& chip, RunOptions& options) const {
  std::vector<std::string> flags;
  std::vector<GivenKey> keys;
  for (const auto& [key, value] : settings) {
    if (const Option* option = find_option(key)) {
      option->parse(value, key, options);
      flags.push_back(option->placeholder.empty() ? "--" + key
                                                  : fmt::format("--{} {}", key, value));
    } else {
      keys.push_back({key, value, "--advise"});
      flags.push_back(fmt::format("--set {}={}", key, value));
    }
  }
  set_chip_keys(chip, keys);
  check_chip(chip, "--advise");
  return fmt::to_string(fmt::join(flags, " "));
}

void add_advice(Result& result, const ChipConfig& chip, const RunOptions& options,
                const std::function<void(double)>& progress) {
  const RunOptions chosen = with_plan(options, result);
  std::vector<Change> changes =
      result.memory.fits ? std::vector<Change>() : find_remedies(result, chip, chosen);
  if (result.examples_per_second > 0) {
    add_workload_changes(changes, result, chip.hardware, options.compile);
    add_chip_changes(changes, result, chip);
  }
  // The trials use the timed array model, which gives the same cycles as the PE grids and is
  // faster.
  ChipConfig timed = chip;
  timed.hardware.mxu.model = MxuModel::Timed;
  std::optional<GraphCache> graph;
  for (size_t i = 0; i < changes.size(); ++i) {
    const bool is_new = std::ranges::count(std::span(changes).first(i), changes[i].settings,
                                           &Change::settings) == 0;
    if (std::optional<Advice> advice =
            is_new ? measure(changes[i], result, timed, chosen, graph) : std::nullopt) {
      result.advice.push_back(std::move(*advice));
    }
    if (progress) {
      progress(static_cast<double>(i + 1) / static_cast<double>(changes.size()));
    }
  }
  // Drop a change whose speed-up prints as 1.00x, unless it makes the model fit.
  std::erase_if(result.advice, [&](const Advice& advice) {
    return std::abs(advice.speedup - 1) < 0.005 && (result.memory.fits || !advice.fits);
  });
  std::ranges::stable_sort(result.advice, std::greater(), [](const Advice& advice) {
    return std::pair(advice.fits, advice.speedup);
  });
  result.padding_losses = padding_losses(result);
}

}  // namespace tpusim
