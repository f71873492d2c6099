#include "sim/driver/option_table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <map>
#include <utility>

#include <fmt/format.h>
#include "sim/config/quantity.h"
#include "sim/config/slices.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

using Printed = std::optional<SettingValue>;

constexpr EnumArray<DecoderPhase, std::string_view, 2> kDecoderPhaseNames{{"prefill", "decode"}};

/// Accepted aliases, each with the name that it stands for.
constexpr auto kSpellings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"bf16", "bfloat16"},
                                                                  {"fp32", "float32"},
                                                                  {"f32", "float32"},
                                                                  {"fp16", "float16"},
                                                                  {"f16", "float16"},
                                                                  {"half", "float16"},
                                                                  {"mixed_bf16", "mixed_bfloat16"},
                                                                  {"mixed_fp16", "mixed_float16"},
                                                                  {"float8", "fp8"},
                                                                  {"fp8_e4m3", "fp8"},
                                                                  {"e4m3", "fp8"},
                                                                  {"e5m2", "fp8_e5m2"},
                                                                  {"adamw", "adam"},
                                                                  {"nesterov", "momentum"},
                                                                  {"flash_attention_2", "flash"}});

size_t parse_spelt(const std::string& text, Names names, const std::string& place) {
  std::string spelt = lower_case(trim(text));
  std::ranges::replace(spelt, '-', '_');
  for (const auto& [other, name] : kSpellings) {
    spelt = spelt == other ? name : spelt;
  }
  return parse_choice(find_name(spelt, names) ? spelt : text, names, "value", place);
}

/// Parses one NAME=N, or several with commas between them, which is how a Result lists them.
void parse_dims(const std::string& text, const std::string& place, RunOptions& options) {
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    if (sides.size() != 2 || trim(sides[0]).empty()) {
      throw InputError(place, "expected NAME=N, such as seq=128, but found " + quote(item));
    }
    const std::string name(trim(sides[0]));
    if (!options.shapes.dims.emplace(name, parse_count(sides[1], place, 0)).second) {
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

void parse_offload(const std::string& text, const std::string& place, RunOptions& options) {
  std::set<Offload> all = options.compile.offload.value_or(std::set<Offload>());
  for (const std::string_view item : split(text, ',')) {
    if (!equal_ignoring_case(trim(item), "none")) {
      all.insert(static_cast<Offload>(parse_choice(item, kOffloadNames.values, "value", place)));
    }
  }
  options.compile.offload = std::move(all);
}

Printed print_offload(const RunOptions& options) {
  if (!options.compile.offload) {
    return std::nullopt;
  }
  std::vector<std::string_view> names;
  for (const Offload what : *options.compile.offload) {
    names.push_back(kOffloadNames[what]);
  }
  return names.empty() ? "none" : fmt::to_string(fmt::join(names, ","));
}

constexpr int64_t kMaxRank = 65536;
/// kMinInputRate and kMaxAmount keep every time and cost finite.
constexpr double kMinInputRate = 1e-6;
constexpr double kMaxAmount = 1e15;
constexpr double kMinPrice = 0;
constexpr double kMinCapacityFactor = 0.01;
constexpr double kMaxCapacityFactor = 1024;

// Each template below makes a row of the option table for the field `Field` of the member `Group`
// of RunOptions.

template <auto Group, auto Field, int64_t Max = kMaxInteger, int64_t Kilo = 1024>
constexpr Option count(std::string_view name, std::string_view help) {
  return {name, "N", help,
          [](const std::string& text, const std::string& place, RunOptions& options) {
            options.*Group.*Field = parse_count(text, place, 1, Max, Kilo);
          },
          [](const RunOptions& options) -> Printed { return options.*Group.*Field; }};
}

template <auto Group, auto Field, const double& Min, const double& Max = kMaxAmount>
constexpr Option amount(std::string_view name, std::string_view help) {
  return {name, "X", help,
          [](const std::string& text, const std::string& place, RunOptions& options) {
            options.*Group.*Field = parse_amount(text, place, Min, Max);
          },
          [](const RunOptions& options) -> Printed { return options.*Group.*Field; }};
}

template <auto Group, auto Field, const auto& Choices>
constexpr Option choice(std::string_view name, std::string_view placeholder,
                        std::string_view help) {
  return {name, placeholder, help,
          [](const std::string& text, const std::string& place, RunOptions& options) {
            auto& field = options.*Group.*Field;
            field = static_cast<std::remove_cvref_t<decltype(*field)>>(
                parse_spelt(text, Choices.values, place));
          },
          [](const RunOptions& options) {
            const auto& field = options.*Group.*Field;
            return field ? Printed(std::string(Choices[*field])) : std::nullopt;
          }};
}

template <auto Field>
constexpr Option flag(std::string_view name, std::string_view help) {
  return {name, "", help,
          [](const std::string& text, const std::string& place, RunOptions& options) {
            options.compile.*Field = parse_bool(text, place);
          },
          [](const RunOptions& options) {
            return options.compile.*Field ? Printed(true) : std::nullopt;
          }};
}

/// A repeatable option whose values may also be given at once, with commas between them.
template <auto Group, auto Field>
constexpr Option list(std::string_view name, std::string_view placeholder, std::string_view help) {
  return {name,
          placeholder,
          help,
          [](const std::string& text, const std::string& /*place*/, RunOptions& options) {
            for (const std::string_view item : split(text, ',')) {
              (options.*Group.*Field).emplace_back(trim(item));
            }
          },
          [](const RunOptions& options) {
            const std::vector<std::string>& items = options.*Group.*Field;
            return items.empty() ? std::nullopt : Printed(fmt::to_string(fmt::join(items, ",")));
          },
          true};
}

constexpr auto kShapes = &RunOptions::shapes;
constexpr auto kCompile = &RunOptions::compile;
constexpr auto kJob = &RunOptions::job;

constexpr std::array kOptions{
    count<kShapes, &WorkloadOptions::batch>(
        "batch", "examples in one run, on each replica (default: the workload's own)"),
    count<kJob, &JobOptions::global_batch>(
        "global-batch",
        "examples in a step over all devices, in place of --batch; the accumulation, checkpoints "
        "and offloading are then chosen"),
    count<kShapes, &WorkloadOptions::seq>(
        "seq", "tokens in each example; when decoding, those in the KV cache"),
    count<kShapes, &WorkloadOptions::image_size>("image-size",
                                                 "the height and width of a vision model's input"),
    choice<kShapes, &WorkloadOptions::phase, kDecoderPhaseNames>(
        "phase", "P", "of a decoder: prefill (default), or decode, one new token an example"),
    Option{"dim", "NAME=N", "an ONNX file's symbolic dimension, or a trace's variable; repeatable",
           parse_dims, print_dims, true},
    list<kShapes, &WorkloadOptions::inputs>(
        "inputs", "NAME,...",
        "the arguments of an XLA program that hold the examples (default: inferred)"),
    choice<kCompile, &CompileOptions::precision, kPrecisionNames>(
        "precision", "P",
        "float32, mixed_bfloat16, bfloat16, mixed_float16, float16, fp8, fp8_e5m2, int8 or int4 "
        "(default: the workload's types, else bfloat16; mixed when a trace or a config trains; "
        "int8 "
        "on MXUs that multiply only integers)"),
    choice<kCompile, &CompileOptions::matmul_precision, kMatmulPrecisionNames>(
        "matmul-precision", "P",
        "default, high or highest: 1, 3 or 6 bf16 passes over operands wider than bf16; on a100, "
        "highest is true fp32 and the others are TF32"),
    choice<kCompile, &CompileOptions::compiler, kCompilerModeNames>(
        "compiler", "C",
        "xla; best, which imitates no real compiler; or eager, with a kernel for each operator "
        "(default: as the chip says)"),
    choice<kCompile, &CompileOptions::weights, kStorageNames>(
        "weights", "T",
        "store the weights as bfloat16, fp8, int8 or int4, whatever the activations are"),
    choice<kCompile, &CompileOptions::kv_cache, kStorageNames>("kv-cache", "T",
                                                               "the same for the KV cache"),
    choice<kCompile, &CompileOptions::attention, kAttentionNames>(
        "attention", "A",
        "eager, which stores its scores, or flash (default: eager, but flash when serving or if "
        "eager does not fit)"),
    Option{"sparsity", "N:M",
           "the weights keep N of every M; MXUs that skip zeros gain up to mxu.sparsity",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.sparsity = parse_sparsity(text, place);
           },
           [](const RunOptions& options) {
             const std::optional<Sparsity>& sparsity = options.compile.sparsity;
             return sparsity ? Printed(format_sparsity(*sparsity)) : std::nullopt;
           }},
    amount<kCompile, &CompileOptions::capacity_factor, kMinCapacityFactor, kMaxCapacityFactor>(
        "capacity-factor",
        "each expert takes this many times its even share of the tokens, padded or dropped "
        "(default: all that it is sent)"),
    Option{"mapping", kFilePlaceholder, "pin layers' tilings, from YAML or from a result.json",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.mapping = std::make_shared<MappingFile>(
                 located([&] { return place; }, [&] { return read_mapping_file(text); }));
           },
           [](const RunOptions& options) {
             return options.compile.mapping ? Printed(options.compile.mapping->path) : std::nullopt;
           }},
    flag<&CompileOptions::train>("train", "a whole training step: forward, backward and update"),
    choice<kCompile, &CompileOptions::optimizer, kOptimizerNames>(
        "optimizer", "O",
        "sgd, momentum, adam or adafactor (default: adam for a transformer, else momentum)"),
    count<kCompile, &CompileOptions::accumulate, kMaxAccumulate>(
        "accumulate", "sum the gradients of N batches before each update"),
    count<kCompile, &CompileOptions::replicas, kMaxDevices>(
        "replicas", "data parallel over N devices, each with a batch of its own"),
    Option{"mesh", "AXES",
           "the devices of a slice along each of dp, fsdp, tp and ep, as in fsdp=16,tp=4; or auto "
           "(default: the least sharding that fits)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             CompileOptions& compile = options.compile;
             compile.auto_mesh = equal_ignoring_case(trim(text), "auto");
             compile.mesh = compile.auto_mesh ? std::nullopt
                                              : std::optional(parse_mesh(text, place, kMaxDevices));
           },
           [](const RunOptions& options) -> Printed {
             const CompileOptions& compile = options.compile;
             if (compile.auto_mesh) {
               return std::string("auto");
             }
             return compile.mesh ? Printed(format_mesh(*compile.mesh)) : std::nullopt;
           }},
    count<kCompile, &CompileOptions::slices, kMaxDevices>(
        "slices", "data parallel over N such slices, across the data-centre network"),
    Option{"remat", "",
           "recompute as many activations as it takes to fit, even beside --checkpoint",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.remat = parse_bool(text, place);
           },
           [](const RunOptions& options) {
             return options.compile.remat == true ? Printed(true) : std::nullopt;
           }},
    Option{"no-remat", "", "do not recompute activations, even if the step then does not fit",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             std::optional<bool>& remat = options.compile.remat;
             if (parse_bool(text, place)) {
               require(remat != true, "{}: it contradicts remat; give only one of the two", place);
               remat = false;
             } else if (remat == false) {
               remat.reset();
             }
           },
           [](const RunOptions& options) {
             return options.compile.remat == false ? Printed(true) : std::nullopt;
           }},
    choice<kCompile, &CompileOptions::checkpoint, kCheckpointNames>(
        "checkpoint", "C",
        "what a repeated block saves: none (all of it), minimal, qkv or full (its input); by "
        "default "
        "as much as fits"),
    Option{"offload", "WHAT",
           "what waits in the host's RAM: activations, optimizer (its state) or none; repeatable",
           parse_offload, print_offload, true},
    list<kCompile, &CompileOptions::trainable>(
        "trainable", "GLOB",
        "train only the layers whose names match, as in 'layer.31*'; repeatable"),
    count<kCompile, &CompileOptions::lora, kMaxRank>(
        "lora", "train only adapters of this rank, on attention's projections"),
    flag<&CompileOptions::sync_batch_norm>("sync-batch-norm",
                                           "take batch norm's statistics over all replicas"),
    choice<kCompile, &CompileOptions::timing, kTimingNames>(
        "timing", "T",
        "what is timed: loop (default), a step of a running loop; lone, a program alone, with its "
        "first copies; or kernel, without the launch"),
    flag<&CompileOptions::exact>("exact",
                                 "simulate every tile, with no short cut through long runs"),
    choice<&RunOptions::simulation, &SimulationOptions::detail, kDetailNames>(
        "detail", "D",
        "fast (default), or cycle, which clocks the MXUs, VMEM's banks, the vector unit, the "
        "network between cores and DRAM"),
    count<kJob, &JobOptions::examples, kMaxInteger, 1000>(
        "examples", "examples in an epoch; gives the time to finish"),
    count<kJob, &JobOptions::tokens, kMaxInteger, 1000>(
        "tokens", "tokens in the job, such as 15T or 1e12, in place of --examples"),
    count<kJob, &JobOptions::epochs>("epochs", "passes over the examples (default: 1)"),
    amount<kJob, &JobOptions::input_rate, kMinInputRate>(
        "input-rate", "examples/s that the host delivers to all replicas together"),
    Option{"host-time", "T",
           "what one of the host's cores takes to read and prepare one example, such as 4ms",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.job.host_time = parse_duration(text, place);
           },
           [](const RunOptions& options) { return print_duration(options.job.host_time); }},
    count<kJob, &JobOptions::processes, kMaxDevices>(
        "processes", "processes on each host that each hold the model, as under PyTorch/XLA"),
    amount<kJob, &JobOptions::price, kMinPrice>(
        "price", "the price of one device for an hour, in any currency (default: the chip's)"),
};

/// An option that would do nothing without another.
struct Need {
  std::string_view option;
  std::string_view needs;
  /// Another option that would do.
  std::string_view or_else = needs;
};

constexpr auto kNeeds = std::to_array<Need>({
    {"optimizer", "train"},
    {"accumulate", "train"},
    {"trainable", "train"},
    {"lora", "train"},
    {"sync-batch-norm", "train"},
    {"epochs", "examples", "tokens"},
    {"price", "examples", "tokens"},
});

bool is_set(std::string_view name, const RunOptions& options) {
  return find_option(name)->print(options).has_value();
}

}  // namespace

int64_t parse_count(std::string_view text, const std::string& place, int64_t min, int64_t max,
                    int64_t kilo) {
  const std::string spelt = lower_case(trim(text));
  const size_t power =
      spelt.empty() ? std::string::npos
                    : std::string_view("kmgt").find(spelt.back() == 'b' ? 'g' : spelt.back());
  const bool has_suffix = power != std::string::npos;
  const std::string number(trim(spelt.substr(0, spelt.size() - (has_suffix ? 1 : 0))));
  // A long double holds every count exactly. It stays infinite if the text is out of its range.
  long double count = std::numeric_limits<long double>::infinity();
  const char* last = number.data() + number.size();
  const char* end =
      std::from_chars(number.data() + (number.starts_with('+') ? 1 : 0), last, count).ptr;
  if ((!has_suffix && number.find('e') == std::string::npos) ||
      number.find_first_of("0123456789") == std::string::npos || end != last ||
      number.find_first_not_of("0123456789.e+") != std::string::npos) {
    return parse_integer(text, place, min, max);
  }
  count *= has_suffix ? std::pow(static_cast<long double>(kilo), power + 1) : 1;
  require(count <= max, "{}: {} is out of range; give {} to {}", place, quote(text), min, max);
  require(std::abs(count - std::round(count)) <= count * 1e-18L,
          "{}: {} is not a whole number; give one", place, quote(text));
  return parse_integer(std::to_string(std::llround(count)), place, min, max);
}

double parse_amount(std::string_view text, const std::string& place, double min, double max) {
  const double value = parse_real(text, place);
  require(value >= min && value <= max, "{}: {} is out of range; give {:g} to {:g}", place,
          quote(text), min, max);
  return value;
}

Picoseconds parse_duration(std::string_view text, const std::string& place) {
  return Picoseconds(parse_quantity(text, kTimeUnits, {1, 3600 * kPicosecondsPerSecond}, place));
}

std::optional<SettingValue> print_duration(std::optional<Picoseconds> time) {
  return time ? Printed(format_quantity(time->count(), kTimeUnits)) : std::nullopt;
}

void check_options(const RunOptions& options) {
  for (const auto& [option, other] : {std::pair{"global-batch", "batch"}, {"tokens", "examples"}}) {
    require(!is_set(option, options) || !is_set(other, options),
            "--{} takes the place of --{}; give only one of the two", option, other);
  }
  for (const auto& [option, needs, or_else] : kNeeds) {
    require(!is_set(option, options) || is_set(needs, options) || is_set(or_else, options),
            "--{0} has no effect without --{1}; add --{1}, or leave --{0} out", option, needs);
  }
  const CompileOptions& compile = options.compile;
  const Precision precision = compile.precision.value_or(Precision::BFloat16);
  require(!compile.train || element_bits(compute_type(precision)) >= 16,
          "--train needs floating-point gradients of 16 bits or more, and the precision is {}; "
          "give another, such as --precision mixed_bfloat16",
          kPrecisionNames[precision]);
  require(!compile.train || !compile.kv_cache, "--train keeps no KV cache; leave --kv-cache out");
  require(!compile.train || !compile.sparsity,
          "--train updates every weight, and --sparsity is for inference; leave one of them out");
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
  // A word in SCALE-Sim is one byte, so the precision is int8. A run on real values has no
  // workload, and keeps the type of the values.
  if (!workload.empty() && is_scalesim_config(chip)) {
    options.compile.precision = Precision::Int8;
  }
  return options;
}

ChipConfig requested_chip(const RunRequest& request) {
  return load_chip(request.chip.value_or("tpu-v3"), request.overrides);
}

RunOptions requested_options(const RunRequest& request) {
  std::vector<std::string_view> names;
  std::ranges::transform(kOptions, std::back_inserter(names), &Option::name);
  // Options are applied in the table's order, so that neither the result nor the first error
  // depends on the order in which the caller gave them.
  std::multimap<size_t, const Setting*> by_row;
  for (const Setting& given : request.options) {
    by_row.emplace(parse_choice(given.key, names, "option", "options"), &given);
  }
  RunOptions options = default_options(request.workload, request.chip.value_or(""));
  for (const auto& [row, given] : by_row) {
    kOptions[row].parse(setting_text(given->value), std::string(request.option_prefix) + given->key,
                        options);
  }
  check_options(options);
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

std::vector<Setting> added_settings(const CompileOptions& given, const CompileOptions& chosen) {
  RunOptions options;
  options.compile = given;
  const std::vector<Setting> before = option_settings(options);
  options.compile = chosen;
  std::vector<Setting> added = option_settings(options);
  std::erase_if(added, [&](const Setting& one) { return std::ranges::count(before, one) > 0; });
  return added;
}

}  // namespace tpusim
