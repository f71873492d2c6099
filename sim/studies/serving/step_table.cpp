#include "sim/studies/serving/step_table.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/base/integer.h"
#include "sim/driver/simulate.h"
#include "sim/studies/serving/decoder.h"

namespace tpusim {
namespace {

/// The host's work between two steps, in operations of `host.dispatch`. It prepares and sends each
/// of its devices the inputs, starts the model and the sampler there, and reads the result. It
/// also updates each request and streams its token out. docs/trust/accuracy.md says how the two
/// counts were calibrated.
constexpr int64_t kOperationsOfDevice = 32;
constexpr int64_t kOperationsOfRequest = 3;

/// `from`, its multiples by powers of `ratio` below `to`, and `to`.
std::vector<int64_t> geometric(int64_t from, int64_t to, int64_t ratio) {
  std::vector<int64_t> sizes;
  for (; from < to; from = checked_mul(from, ratio)) {
    sizes.push_back(from);
  }
  sizes.push_back(to);
  return sizes;
}

/// Interpolates between the values at the two sizes around `size`. `value` takes a size's position.
template <typename Value, typename Mix>
auto interpolate(const std::vector<int64_t>& sizes, double size, Value value, Mix mix) {
  const auto high =
      static_cast<size_t>(std::ranges::lower_bound(sizes.begin(), sizes.end() - 1, size, {},
                                                   [](int64_t one) { return real(one); }) -
                          sizes.begin());
  if (high == 0 || real(sizes[high]) <= size) {
    return value(high);
  }
  return mix(value(high - 1), value(high),
             (size - real(sizes[high - 1])) / real(sizes[high] - sizes[high - 1]));
}

template <typename Value, typename Make>
Value once(std::optional<Value>& slot, Make make) {
  return slot ? *slot : slot.emplace(make());
}

}  // namespace

StepTable::StepTable(const ChipConfig& chip, RunOptions options, const StepRange& range)
    : chip_(chip),
      options_(std::move(options)),
      range_(range),
      devices_of_host_(std::min(options_.compile.mesh.value_or(Mesh())[MeshAxis::Tensor],
                                chip.hardware.host.devices)),
      batches_(geometric(1, range.most_running, 2)),
      // A step's time is nearly linear in its context, so few of those are simulated.
      contexts_(geometric(range.shortest_prompt + 1,
                          std::max(range.longest, range.shortest_prompt + 1), 4)),
      cache_tokens_(geometric(round_up(range.shortest_prompt, kPageTokens), range.longest, 4)) {
  constexpr int64_t kFewTokens = 64;
  std::set<int64_t> tokens{1, range.longest_prompt};
  for (const int64_t size : geometric(kFewTokens, range.longest, 2)) {
    tokens.insert(size);
  }
  for (const int64_t prompts : geometric(1, ceil_div(range.step_tokens, range.longest), 2)) {
    tokens.insert(prompts * range.longest);
  }
  tokens_.assign(tokens.begin(), tokens.end());
  prefills_.resize(tokens_.size());
  decodes_.resize(batches_.size() * contexts_.size());
  cache_bytes_.resize(cache_tokens_.size());
  options_.takes_account = false;
}

StepTable::Sample StepTable::mix(const Sample& low, const Sample& high, double share) {
  const auto part = [&](double Sample::*member) {
    return low.*member + share * (high.*member - low.*member);
  };
  return {part(&Sample::attention), part(&Sample::sampling), part(&Sample::rest),
          part(&Sample::joules)};
}

/// More tokens than any request has are those of several prompts.
RunOptions StepTable::prefill_options(int64_t tokens) const {
  const int64_t prompts = ceil_div(tokens, range_.longest);
  RunOptions options = step_options(options_, tokens / prompts, 0);
  options.shapes.batch = prompts;
  return options;
}

RunOptions StepTable::decode_options(int64_t batch, int64_t context) const {
  const int64_t prompt = std::clamp<int64_t>(context - 1, 1, range_.longest_prompt);
  RunOptions options = step_options(options_, prompt, std::max<int64_t>(1, context - prompt));
  options.shapes.batch = batch;
  return options;
}

StepTable::Sample StepTable::simulate_step(const RunOptions& options) const {
  Graph graph = load_decoder(options);
  add_sampling(graph);
  const Result result = simulate(graph, chip_, options);
  const Cost& total = result.total;
  Sample sample{.attention = total.seconds * result.scores_cycles.real() / total.cycles.real(),
                .joules = (total.watts - result.die.total_static_watts()) * total.seconds};
  for (const LayerResult& layer : result.layers) {
    sample.attention += layer.op == info(Opcode::FlashAttention).name ? layer.cost.seconds : 0;
    sample.sampling += layer.name.starts_with(kSampling) ? layer.cost.seconds : 0;
  }
  sample.rest = total.seconds - sample.seconds();
  return sample;
}

StepTable::Sample StepTable::prefill(int64_t tokens) {
  const auto at = [&](size_t size) {
    return once(prefills_[size], [&] { return simulate_step(prefill_options(tokens_[size])); });
  };
  return tokens == 0 ? Sample() : interpolate(tokens_, real(tokens), at, mix);
}

StepTable::Sample StepTable::decode(int64_t batch, double context) {
  const auto at_batch = [&](size_t row) {
    const auto at = [&](size_t column) {
      return once(decodes_[row * contexts_.size() + column],
                  [&] { return simulate_step(decode_options(batches_[row], contexts_[column])); });
    };
    return interpolate(contexts_, context, at, mix);
  };
  return interpolate(batches_, real(batch), at_batch, mix);
}

// In a step with chunks, all tokens pass through the weights together, as in a prefill of as many.
// A chunk's attention is what it adds to the attention of the prompt before it.
StepCost StepTable::cost(const ServerStep& step) {
  const Sample decoding = step.decoding > 0
                              ? decode(step.decoding, real(step.context) / real(step.decoding))
                              : Sample();
  StepCost cost{decoding.seconds(), decoding.joules};
  if (!step.chunks.empty()) {
    int64_t tokens = step.decoding;
    double attention = decoding.attention;
    for (const auto& [cached, own] : step.chunks) {
      tokens += own;
      attention += std::max(0.0, prefill(cached + own).attention - prefill(cached).attention);
    }
    const Sample all = prefill(tokens);
    cost.seconds =
        std::max(all.rest, decoding.rest) + attention + std::max(all.sampling, decoding.sampling);
    cost.joules = all.joules * cost.seconds / all.seconds();
  }
  cost.seconds += chip_.hardware.host.dispatch.real() / kPicosecondsPerSecond *
                  real(kOperationsOfDevice * devices_of_host_ +
                       kOperationsOfRequest * (step.decoding + std::ssize(step.chunks)));
  return cost;
}

int64_t StepTable::cache_bytes(int64_t tokens) {
  const auto at = [&](size_t size) {
    return once(cache_bytes_[size], [&] {
      const RunOptions options = decode_options(1, cache_tokens_[size]);
      return plan_only(load_decoder(options), chip_, options)
          .by_category[MemoryCategory::KvCache]
          .real();
    });
  };
  const auto between = [](double low, double high, double share) {
    return std::lerp(low, high, share);
  };
  return std::llround(interpolate(cache_tokens_, real(tokens), at, between));
}

MemoryResult StepTable::largest_step() const {
  const RunOptions options = prefill_options(range_.step_tokens);
  return plan_only(load_decoder(options), chip_, options);
}

}  // namespace tpusim
