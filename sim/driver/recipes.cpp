#include "sim/driver/recipes.h"

#include <algorithm>

#include "sim/compiler/training/checkpoint.h"
#include "sim/graph/recognition/attention_sites.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"

namespace tpusim {

Batches::Batches(const Graph& graph, const RunOptions& options)
    : graph_(graph), workload_(options.workload), shapes_(options.shapes) {}

Graph Batches::load(int64_t batch) const {
  if (batch == graph_.batch) {
    return graph_;
  }
  require(!workload_.empty(), "{} has a batch of {}, and cannot take {}", graph_.name, graph_.batch,
          batch);
  WorkloadOptions shapes = shapes_;
  shapes.batch = batch;
  return load_workload(workload_, shapes);
}

const Sketch* Batches::sketch(int64_t batch) {
  const auto [entry, is_new] = sketches_.try_emplace(batch);
  std::optional<Sketch>& sketch = entry->second;
  try {
    if (is_new) {
      sketch.emplace(load(batch));
    }
  } catch (const InputError&) {
    // The entry stays empty, and another batch is tried.
  }
  return sketch ? &*sketch : nullptr;
}

Recipes::Recipes(Batches& batches, const ChipConfig& chip, RunOptions options, int64_t examples)
    : batches_(&batches), chip_(&chip), options_(std::move(options)), examples_(examples) {
  CompileOptions& compile = options_.compile;
  const int64_t most = compile.accumulate.value_or(compile.train ? kMaxAccumulate : 1);
  for (int64_t rounds = compile.accumulate.value_or(1); rounds <= std::min(most, examples);
       ++rounds) {
    if (examples % rounds == 0) {
      sizes_.push_back(examples / rounds);
    }
  }
  const auto largest =
      std::ranges::find_if(sizes_, [&](int64_t batch) { return batches.sketch(batch) != nullptr; });
  if (largest == sizes_.end()) {
    std::ignore = batches.load(sizes_.at(0));  // It throws the reader's own message.
  }
  sizes_.erase(sizes_.begin(), largest);
  smallest_ = plain_ = sketch(options_, sizes_.at(0)).value();
  // As in any run, attention is eager unless that does not fit.
  if (!fits(plain_) && !compile.attention && !find_attention(batches.own()).empty()) {
    compile.attention = AttentionKernel::Flash;
    plain_ = sketch(options_, sizes_[0]).value();
  }
}

std::optional<Recipe> Recipes::sketch(RunOptions options, int64_t batch) {
  const Sketch* sketch = batches_->sketch(batch);
  if (sketch == nullptr) {
    return std::nullopt;
  }
  options.shapes.batch = batch;
  if (batch < examples_) {
    options.compile.accumulate = examples_ / batch;
  }
  RunOptions settled = options;
  settled.compile.attention = options.compile.attention.value_or(AttentionKernel::Eager);
  if (options.compile.train || batches_->own().is_training_step()) {
    settled.compile.remat = false;
  }
  const Recipe recipe{std::move(options), sketch->estimate(*chip_, settled)};
  if (recipe.estimate.peak_bytes < smallest_.estimate.peak_bytes &&
      recipe.estimate.host_bytes <= chip_->hardware.host.ram.real()) {
    smallest_ = recipe;
  }
  return recipe;
}

bool Recipes::fits(const Recipe& recipe) const {
  const ChipSpec& chip = chip_->hardware;
  return recipe.estimate.peak_bytes <= chip.hbm.usable().real() &&
         recipe.estimate.host_bytes <= chip.host.ram.real();
}

/// The options at the largest batch that fits, if that is larger than `above`.
std::optional<Recipe> Recipes::with_largest_batch(const RunOptions& options, int64_t above) {
  std::optional<Recipe> largest;
  for (auto batch = sizes_.rbegin(); batch != sizes_.rend(); ++batch) {
    if (std::optional<Recipe> recipe = *batch > above ? sketch(options, *batch) : std::nullopt) {
      if (!fits(*recipe)) {
        break;
      }
      largest = std::move(recipe);
    }
  }
  return largest;
}

/// A recipe that recomputes or offloads more is kept only if it allows a larger batch. `largest`
/// has the batch that each policy has allowed so far.
void Recipes::vary_checkpoints(RunOptions options, std::map<Checkpoint, int64_t>& largest,
                               std::vector<Recipe>& found) {
  const CompileOptions& given = options_.compile;
  const bool is_open = given.train && !given.checkpoint && given.remat != false &&
                       has_repeated_blocks(batches_->own());
  int64_t above = 0;
  for (const Checkpoint policy :
       {Checkpoint::None, Checkpoint::Minimal, Checkpoint::Qkv, Checkpoint::Full}) {
    if (policy != Checkpoint::None) {
      if (!is_open) {
        return;
      }
      options.compile.checkpoint = policy;
    }
    above = std::max(above, largest[policy]);
    if (std::optional<Recipe> recipe = with_largest_batch(options, above)) {
      above = largest[policy] = recipe->options.shapes.batch.value_or(1);
      found.push_back(std::move(*recipe));
    }
  }
}

std::vector<Recipe> Recipes::fitting() {
  using enum Offload;
  if (fits(plain_)) {
    return {plain_};
  }
  std::vector<Recipe> found;
  if (plain_.estimate.fixed_bytes > chip_->hardware.hbm.usable().real()) {
    return found;
  }
  RunOptions options = options_;
  std::map<Checkpoint, int64_t> largest;
  vary_checkpoints(options, largest, found);
  const bool may_offload =
      !options.compile.offload && (options.compile.train || batches_->own().is_training_step());
  for (const std::set<Offload>& what :
       {std::set{Activations}, {Optimizer}, {Activations, Optimizer}}) {
    // The state's transfers have no layers to hide behind, so they are the last resort.
    if (may_offload && (!what.contains(Optimizer) || found.empty())) {
      options.compile.offload = what;
      vary_checkpoints(options, largest, found);
    }
  }
  std::ranges::stable_sort(found, {}, [](const Recipe& recipe) { return recipe.estimate.seconds; });
  return found;
}

}  // namespace tpusim
