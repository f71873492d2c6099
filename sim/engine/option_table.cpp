#include "sim/engine/option_table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sim/config/scalesim_config.h"
#include "sim/support/checks.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

using Printed = std::optional<SettingValue>;

template <typename Enum, size_t Size>
using EnumNames = EnumArray<Enum, std::string_view, Size>;

template <typename Enum, size_t Size>
Enum parse_enum(const std::string& text, const std::string& place, std::string_view what,
                const EnumNames<Enum, Size>& names) {
  return static_cast<Enum>(parse_choice(text, names.values, what, place));
}

template <typename Enum, size_t Size>
Printed print_enum(std::optional<Enum> value, const EnumNames<Enum, Size>& names) {
  return value ? Printed(std::string(names[*value])) : std::nullopt;
}

constexpr EnumNames<DecoderPhase, 2> kDecoderPhaseNames{{"prefill", "decode"}};

/// One NAME=N, or several with commas between them, as a Result lists them.
void parse_dims(const std::string& text, const std::string& place, RunOptions& options) {
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    if (sides.size() != 2 || trim(sides[0]).empty()) {
      throw InputError(place, "expected NAME=N, such as seq=128, but found " + quote(item));
    }
    const std::string name(trim(sides[0]));
    if (!options.shapes.dims.emplace(name, parse_integer(sides[1], place, 0)).second) {
      throw InputError(place, quote(name) + " is given twice; give it once");
    }
  }
}

Printed print_dims(const RunOptions& options) {
  std::string text;
  for (const auto& [name, value] : options.shapes.dims) {
    text += (text.empty() ? "" : ",") + name + "=" + std::to_string(value);
  }
  return text.empty() ? std::nullopt : Printed(text);
}

constexpr int64_t kMaxAccumulate = 4096;
constexpr int64_t kMaxReplicas = 65536;
/// These two keep every time and cost finite.
constexpr double kMinInputRate = 1e-6;
constexpr double kMaxAmount = 1e15;

double parse_amount(const std::string& text, const std::string& place, double min) {
  const double amount = parse_real(text, place);
  require(amount >= min && amount <= kMaxAmount, "{}: {} is out of range; give {:g} to {:g}", place,
          quote(text), min, kMaxAmount);
  return amount;
}

template <bool CompileOptions::*Switch>
void parse_switch(const std::string& text, const std::string& place, RunOptions& options) {
  options.compile.*Switch = parse_bool(text, place);
}

template <bool CompileOptions::*Switch>
Printed print_switch(const RunOptions& options) {
  return options.compile.*Switch ? Printed(true) : std::nullopt;
}

constexpr std::array kOptions{
    Option{"batch", "N", "examples in one run, on each replica (default: the workload's own)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.batch = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.batch; }},
    Option{"seq", "N", "tokens in each example; when decoding, those in the KV cache",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.seq = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.seq; }},
    Option{"image-size", "N", "the height and width of a vision model's input",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.image_size = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.image_size; }},
    Option{"phase", "P", "of a decoder: prefill (default), or decode, one new token an example",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.phase = parse_enum(text, place, "phase", kDecoderPhaseNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.shapes.phase, kDecoderPhaseNames);
           }},
    Option{"dim", "NAME=N", "an ONNX file's symbolic dimension, or a trace's variable; repeatable",
           parse_dims, print_dims, true},
    Option{"precision", "P",
           "float32, mixed_bfloat16, bfloat16, mixed_float16, float16 or int8 (default: the "
           "workload's types, else bfloat16)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.precision = parse_enum(text, place, "precision", kPrecisionNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.compile.precision, kPrecisionNames);
           }},
    Option{"matmul-precision", "P",
           "default, high or highest: 1, 3 or 6 bf16 passes over operands wider than bf16",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.matmul_precision =
                 parse_enum(text, place, "matmul precision", kMatmulPrecisionNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.compile.matmul_precision, kMatmulPrecisionNames);
           }},
    Option{"train", "", "a whole training step: forward, backward and update",
           parse_switch<&CompileOptions::train>, print_switch<&CompileOptions::train>},
    Option{"optimizer", "O", "sgd, momentum (default) or adam",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.optimizer = parse_enum(text, place, "optimizer", kOptimizerNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.compile.optimizer, kOptimizerNames);
           }},
    Option{"accumulate", "N", "sum the gradients of N batches before each update",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.accumulate = parse_integer(text, place, 1, kMaxAccumulate);
           },
           [](const RunOptions& options) -> Printed { return options.compile.accumulate; }},
    Option{"replicas", "N", "data parallel over N devices, each with a batch of its own",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.replicas = parse_integer(text, place, 1, kMaxReplicas);
           },
           [](const RunOptions& options) -> Printed { return options.compile.replicas; }},
    Option{"remat", "", "recompute as many activations as it takes to fit in HBM",
           parse_switch<&CompileOptions::remat>, print_switch<&CompileOptions::remat>},
    Option{"sync-batch-norm", "", "take batch norm's statistics over all replicas",
           parse_switch<&CompileOptions::sync_batch_norm>,
           print_switch<&CompileOptions::sync_batch_norm>},
    Option{"examples", "N", "examples in an epoch; gives the time to finish",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.job.examples = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.job.examples; }},
    Option{"epochs", "N", "passes over the examples (default: 1)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.job.epochs = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.job.epochs; }},
    Option{"input-rate", "X", "examples/s that the host delivers to all replicas together",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.job.input_rate = parse_amount(text, place, kMinInputRate);
           },
           [](const RunOptions& options) -> Printed { return options.job.input_rate; }},
    Option{"price", "X", "the price of one device (one replica) for an hour, in any currency",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.job.price = parse_amount(text, place, 0);
           },
           [](const RunOptions& options) -> Printed { return options.job.price; }},
};

/// An option that would do nothing without another.
struct Need {
  std::string_view option;
  std::string_view needs;
};

constexpr auto kNeeds = std::to_array<Need>({
    {"optimizer", "train"},
    {"accumulate", "train"},
    {"remat", "train"},
    {"sync-batch-norm", "train"},
    {"epochs", "examples"},
    {"price", "examples"},
});

bool is_set(std::string_view name, const RunOptions& options) {
  return find_option(name)->print(options).has_value();
}

}  // namespace

void check_options(const RunOptions& options) {
  for (const auto& [option, needs] : kNeeds) {
    require(!is_set(option, options) || is_set(needs, options),
            "--{0} has no effect without --{1}; add --{1}, or leave --{0} out", option, needs);
  }
  const CompileOptions& compile = options.compile;
  require(
      !compile.sync_batch_norm || compile.replicas.value_or(1) > 1,
      "--sync-batch-norm has no effect on one replica; give --replicas 2 or more, or leave it out");
  require(!compile.train || compile.precision != Precision::Int8,
          "--train needs floating-point gradients, and the precision is int8; give another, such "
          "as --precision mixed_bfloat16");
  require(!compile.train || options.shapes.phase != DecoderPhase::Decode,
          "--train runs whole sequences and --phase decode one token; leave one of them out");
}

std::span<const Option> all_options() { return kOptions; }

const Option* find_option(std::string_view name) {
  const auto* found = std::ranges::find(kOptions, name, &Option::name);
  return found == kOptions.end() ? nullptr : found;
}

RunOptions default_options(const std::string& workload, std::string_view chip) {
  RunOptions options{.workload = workload};
  // SCALE-Sim's words are bytes. Real values, which come with no workload, keep their own type.
  if (!workload.empty() && is_scalesim_config(chip)) {
    options.compile.precision = Precision::Int8;
  }
  return options;
}

std::vector<Setting> option_settings(const RunOptions& options) {
  std::vector<Setting> settings{{"workload", options.workload}};
  for (const Option& option : kOptions) {
    if (Printed value = option.print(options)) {
      settings.push_back({std::string(option.name), std::move(*value)});
    }
  }
  return settings;
}

}  // namespace tpusim
