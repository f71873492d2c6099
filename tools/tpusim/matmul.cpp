#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/report/html/grid_page.h"
#include "sim/report/vcd.h"
#include "sim/studies/values/npy.h"
#include "sim/studies/values/product.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"
#include "tools/tpusim/vcd_flags.h"

namespace tpusim {
namespace {

/// The flags of `run` that apply here. The others choose shapes, which the operands do.
constexpr std::array<std::string_view, 5> kSharedFlags{"chip", "set", "sparsity", "precision",
                                                       "matmul-precision"};

std::vector<Flag> matmul_flags() {
  std::vector<Flag> flags = run_flags();
  std::erase_if(flags, [](const Flag& flag) { return !find_name(flag.name, kSharedFlags); });
  flags.insert(
      flags.end(),
      {{"json", "", "print the result as JSON instead of the summary"},
       {"output", "C.npy", "write the product: float32, or int32 for int8", 'o'},
       {"random", "MxNxK", "make uniform random operands instead of reading files"},
       {"seed", "N", "the seed of --random (default: 0)"},
       {"scale", "X", "the largest magnitude of --random (default: 1; the most for integers)"},
       {"page", "FILE", "write an HTML page that steps through a small MXU's cycles"}});
  std::ranges::copy(vcd_flags("write PE registers and edge signals as waveforms"),
                    std::back_inserter(flags));
  return flags;
}

void check_usage(const Arguments& arguments) {
  if (arguments.operands.size() != (arguments.has("random") ? 0 : 2)) {
    throw InputError("give either two files, A.npy B.npy, or --random MxNxK");
  }
  for (const auto& [name, values] : arguments.flags) {
    if ((name == "seed" || name == "scale") && !arguments.has("random")) {
      throw InputError("--" + name, "it applies only with --random MxNxK");
    }
  }
}

/// A chip's `timed` gives way to `clocked`, but the user's own --set does not.
ChipConfig read_chip_with_values(Arguments arguments) {
  ChipConfig chip = read_chip(arguments);
  if (chip.hardware.mxu.model == MxuModel::Timed) {
    std::vector<std::string>& overrides = arguments.flags["set"];
    overrides.insert(overrides.begin(), "mxu.model=clocked");
    chip = read_chip(arguments);
  }
  if (chip.hardware.mxu.model == MxuModel::Timed) {
    throw InputError("--set mxu.model",
                     "the timed model has no values; use clocked or wired, or 'tpusim run "
                     "matmul:MxNxK' for the time alone");
  }
  return chip;
}

Operands read_operands(const Arguments& arguments, const RunOptions& options) {
  const std::optional<std::string> random = arguments.value("random");
  if (!random) {
    return {read_npy(arguments.operands[0]), read_npy(arguments.operands[1])};
  }
  const std::string text = lower_case(*random);
  const std::vector<std::string_view> sizes = split(text, 'x');
  if (sizes.size() != 3) {
    throw InputError("--random", "expected MxNxK, such as 128x512x256, not " + quote(*random));
  }
  const std::optional<std::string> scale = arguments.value("scale");
  const DataType type = compute_type(options.compile.precision.value_or(Precision::BFloat16));
  Operands operands =
      make_operands({.m = parse_integer(sizes[0], "--random: M", 1),
                     .n = parse_integer(sizes[1], "--random: N", 1),
                     .k = parse_integer(sizes[2], "--random: K", 1),
                     .seed = static_cast<uint64_t>(
                         parse_integer(arguments.value("seed").value_or("0"), "--seed", 0)),
                     .scale = scale ? std::optional(parse_real(*scale, "--scale")) : std::nullopt,
                     .integers = is_floating(type) ? std::nullopt : std::optional(type)});
  if (options.compile.sparsity) {
    prune(operands.rhs, *options.compile.sparsity);
  }
  return operands;
}

/// The chip has one probe, and a run may have both a waveform and a page.
struct GridObservers : GridObserver {
  std::vector<GridObserver*> all;

  void on_cycle(const GridSnapshot& snapshot) override {
    for (GridObserver* observer : all) {
      observer->on_cycle(snapshot);
    }
  }
  void on_stall(Cycles cycle) override {
    for (GridObserver* observer : all) {
      observer->on_stall(cycle);
    }
  }
};

Product multiply_and_trace(const Arguments& arguments, const ChipConfig& chip) {
  const RunOptions options = read_run_options(arguments, "");
  const Operands operands = read_operands(arguments, options);
  const DataType type = operand_types(operands, chip, options).multiplied;
  require(!options.compile.sparsity || !chip.hardware.mxu.skips_zeros ||
              !(arguments.has("page") || arguments.has("vcd")),
          "--page and --vcd show one operand a PE, and a PE that skips zeros has several; leave "
          "them out, or add --set mxu.skips_zeros=false");
  GridObservers observers;
  const std::optional<std::string> page_path = arguments.value("page");
  std::optional<GridPage> page;
  if (page_path) {
    observers.all.push_back(&page.emplace(chip.hardware.mxu, type));
  }
  std::optional<VcdWriter> vcd;
  VcdOptions window = read_vcd_options(arguments);
  window.type = type;
  if (const std::optional<std::string> path = arguments.value("vcd")) {
    vcd.emplace(*path, chip.hardware.mxu, Clock(chip.hardware.clock), window);
    observers.all.push_back(&*vcd);
  }
  ProgressBar bar;
  Product product = multiply(operands, chip, options,
                             {.progress = [&bar](double done) { bar.update(done); },
                              .probes = {.grid = observers.all.empty() ? nullptr : &observers}},
                             [&](const MatrixBlock& values) {
                               if (page) {
                                 page->watch(values);
                               }
                             });
  if (vcd) {
    vcd->finish();
  }
  if (page && page_path) {
    write_file(*page_path, page->format(product.result.workload_name, product.result.chip_name,
                                        product.sums.values));
  }
  return product;
}

void matmul(const Arguments& arguments) {
  check_usage(arguments);
  const ChipConfig chip = read_chip_with_values(arguments);

  const Product product = multiply_and_trace(arguments, chip);

  print_warnings(product.result.warnings);
  if (const std::optional<std::string> path = arguments.value("output")) {
    write_file(*path, format_npy(product.sums));
  }
  print_output(arguments.has("json") ? format_json(product) : format_summary(product));
}

}  // namespace

Subcommand matmul_command() {
  return {
      .name = "matmul",
      .summary = "Push real values through the PE grids, and check them against fp64",
      .operands = "[A.npy B.npy]",
      .min_operands = 0,
      .max_operands = 2,
      .details =
          "A (MxK) and B (KxN) are NumPy files of floats, bfloat16 included, or integers.\n"
          "The MXUs are clocked, or wired with --set mxu.model=wired.\n",
      .flags = matmul_flags(),
      .outputs = {{"output"}, {"page"}, {"vcd"}},
      .examples = {"--random 256x256x256", "A.npy B.npy -o C.npy --matmul-precision highest",
                   "--random 4x4x4 -c textbook --set mxu.rows=4 --set mxu.cols=4 --vcd pe.vcd",
                   "--random 4x4x4 -c textbook --set mxu.rows=4 --set mxu.cols=4 --page pe.html"},
      .execute = matmul};
}

}  // namespace tpusim
