// A chip key does what its name says, or says that it does nothing.
#include <gmock/gmock.h>

#include "sim/config/chip_keys.h"
#include "sim/studies/serving/serving.h"
#include "sim/support/error.h"
#include "tests/support/cases.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

using testing::Contains;
using testing::HasSubstr;

HbmSpec memory_of(const std::string& chip, const Keys& keys) {
  return load_chip(chip, keys).hardware.hbm;
}

TEST(MemoryKeys, EachStackBringsItsBandwidthAndCapacityUnlessTheyAreGiven) {
  const HbmSpec doubled = memory_of("tpu-v3", {"hbm.stacks=4"});
  EXPECT_EQ(doubled.bandwidth.count(), 900'000'000'000);
  EXPECT_EQ(doubled.capacity.real(), 32 * 0x1p30);
  for (const Keys& keys : {Keys{"hbm.stacks=4", "hbm.bandwidth=500GB/s", "hbm.capacity=8GiB"},
                           Keys{"hbm.capacity=8GiB", "hbm.bandwidth=500GB/s", "hbm.stacks=4"}}) {
    EXPECT_EQ(memory_of("tpu-v3", keys).bandwidth.count(), 500'000'000'000);
    EXPECT_EQ(memory_of("tpu-v3", keys).capacity.real(), 8 * 0x1p30);
  }
}

// A stack has 1,024 pins, of 6.4 Gb/s in HBM3. A channel of LPDDR5 has 16 of the same rate.
TEST(MemoryKeys, ANewStandardOfTheSameKindKeepsTheStacksOrChannels) {
  EXPECT_EQ(memory_of("tpu-v6e", {"hbm.standard=hbm3"}).bandwidth.real(), 4 * 1024 * 6.4e9 / 8);
  EXPECT_EQ(memory_of("edge-npu", {"hbm.standard=lpddr5"}).bandwidth.real(), 2 * 16 * 6.4e9 / 8);
  EXPECT_EQ(memory_of("tpu-v6e", {"hbm.standard=lpddr5"}).bandwidth.real(), 16 * 6.4e9 / 8);
}

// A stack of HBM2 gives 256 GB/s, and at most twice that in its faster grades.
TEST(MemoryKeys, ABandwidthThatThePinsCannotGiveAddsStacks) {
  EXPECT_EQ(memory_of("tpu-v3", {"hbm.bandwidth=900GB/s"}).stacks, 2);
  EXPECT_EQ(memory_of("tpu-v3", {"hbm.bandwidth=4TB/s"}).stacks, 8);
}

TEST(MemoryKeys, AMappingThatTheFastModelCannotFollowRunsAsCommands) {
  const std::string mapping = "hbm.mapping=row-group-bank-channel-column";
  EXPECT_EQ(memory_of("tpu-v3", {mapping}).model, HbmModel::Command);
  EXPECT_EQ(memory_of("tpu-v3", {mapping, "hbm.model=transfer"}).model, HbmModel::Transfer);
}

// From out-of-memory reports and Google Cloud's documentation.
TEST(MemoryKeys, EachPresetHasTheHbmThatAProgramCanReallyUse) {
  for (const auto& [chip, gibibytes] : {std::pair{"tpu-v2", 7.48},
                                        {"tpu-v3", 15.48},
                                        {"tpu-v4", 30.75},
                                        {"tpu-v5e", 15.75},
                                        {"tpu-v5p", 95.0},
                                        {"tpu-v6e", 31.25}}) {
    EXPECT_NEAR(memory_of(chip, {}).usable().real() / 0x1p30, gibibytes, 0.005) << chip;
  }
}

// One operand is a single fold and the other is long, so the dataflow that holds the long one must
// load the array 32 times.
TEST(DataflowKey, TheOneThatIsSetRuns) {
  const auto run = [](const std::string& dataflow, int64_t m, int64_t n) {
    const Result result =
        simulate(matmul_graph(m, n, 128), load_chip("tpu-v3", {"mxu.dataflow=" + dataflow}));
    EXPECT_EQ(result.layers[0].mapping.tilings[0].swapped, false) << dataflow;
    return result.total.breakdown[Cause::FillDrain];
  };
  EXPECT_GT(run("is", 4096, 8), run("ws", 4096, 8));
  EXPECT_GT(run("ws", 8, 4096), run("is", 8, 4096));
}

/// Another value that the key accepts on tpu-v3, if there is an obvious one.
std::optional<std::string> changed_value(const ChipKey& key, const ChipConfig& chip) {
  const SettingValue value = key.value(chip);
  if (const auto* flag = std::get_if<bool>(&value)) {
    return *flag ? "false" : "true";
  }
  const std::string text = setting_text(value);
  size_t digits = 0;
  if (text.empty() || std::isdigit(text[0]) == 0) {
    return std::nullopt;
  }
  const double number = std::stod(text, &digits);
  return fmt::format("{}{}", number > 0 ? 2 * number : 1, text.substr(digits));
}

TEST(UnusedKeys, AKeyThatIsSaidToHaveNoEffectLeavesTheCyclesAlone) {
  const ChipConfig plain = load_chip("tpu-v3");
  int warned = 0;
  for (const Graph& graph : {matmul_graph(300, 200, 100), load_workload("softmax"),
                             conv_graph({2, 3, 20, 20}, 16, {.size = 3})}) {
    const Cycles cycles = simulate(graph, plain).total.cycles;
    for (const ChipKey& key : chip_keys()) {
      const std::optional<std::string> value = changed_value(key, plain);
      if (!value || key.name.starts_with("compiler.xla")) {
        continue;
      }
      const std::string assignment = fmt::format("{}={}", key.name, *value);
      std::optional<Result> result;
      try {
        result = simulate(graph, load_chip("tpu-v3", {assignment}));
      } catch (const InputError&) {
        continue;  // The value breaks a rule between keys.
      }
      if (testing::Value(result->warnings, Contains(HasSubstr("has no effect")))) {
        ++warned;
        EXPECT_EQ(result->total.cycles, cycles) << assignment << " on " << graph.name;
      }
    }
  }
  EXPECT_GT(warned, 100);
}

TEST(UnusedKeys, AreNamedWithTheirReason) {
  const auto warnings = [](const std::string& key, const CompileOptions& options = {}) {
    return simulate(matmul_graph(64, 64, 64), load_chip("tpu-v3", {key}), {.compile = options})
        .warnings;
  };
  EXPECT_THAT(warnings("link.latency=2us"), Contains(HasSubstr("no devices exchange data")));
  EXPECT_THAT(warnings("link.latency=2us", {.train = true, .replicas = 4}), testing::IsEmpty());
  EXPECT_THAT(warnings("cmem.read_bandwidth=1GB/s"), Contains(HasSubstr("cmem.capacity is 0 B")));
  EXPECT_THAT(warnings("mxu.skips_zeros=true"), Contains(HasSubstr("no sparse weights")));
  EXPECT_THAT(warnings("hbm.row_hit_limit=2"), Contains(HasSubstr("hbm.model to command")));
  EXPECT_THAT(warnings("compiler.layout_lanes=256", {.compiler = CompilerMode::Best}),
              Contains(HasSubstr("without XLA's rules")));
}

TEST(Efficiency, IsThroughputOverAllOfThePower) {
  const Result result = simulate(load_workload("mlp"), load_chip("tpu-v3"));
  const Cost& total = result.total;
  const double joules = total.energy_joules + result.die.total_static_watts() * total.seconds;
  EXPECT_NEAR(total.tflops_per_watt, 2e-12 * 16'728'064 / joules, 1e-9);
}

Result look_up(const std::string& chip, int64_t rows, int64_t width, const std::string& layer) {
  const std::string text = fmt::format(
      "type: float32\ninputs: {{ids: {{shape: [{0}], type: int32}}, table: [4096, {1}],"
      " updates: [{0}, {1}]}}\nlayers:\n  - {2}\n",
      rows, width, layer);
  return simulate(parse_trace(text, "lookup.yaml", {}), load_chip(chip));
}

// JAX's guide to SparseCores gives 4.3 ns for a row of 512 B on a TPU7x's TensorCore, and an issue
// of vllm-project/tpu-inference 11.2 ns for a single element on a v6e.
TEST(Gathers, AreChargedByRow) {
  constexpr int64_t kRows = 1 << 18;
  const std::string gather = "gather: {from: table, with: ids}";
  EXPECT_NEAR(look_up("tpu-v7x", kRows, 128, gather).total.seconds / kRows, 4.3e-9, 0.5e-9);
  EXPECT_NEAR(look_up("tpu-v6e", kRows, 1, gather).total.seconds / kRows, 11.2e-9, 1e-9);
  const Result scatter =
      look_up("tpu-v7x", kRows, 128, "scatter_add: {from: updates, with: ids, shape: [4096, 128]}");
  EXPECT_NEAR(scatter.total.seconds / kRows, 43e-9, 5e-9);
}

// The table has 16 MiB, which is more than may stay in a v3's VMEM.
TEST(Gathers, ReadARowForEachIndexThoughRowsRepeat) {
  const Result result = look_up("tpu-v3", 20'000, 1024, "gather: {from: table, with: ids}");
  EXPECT_NEAR(result.total.hbm_read_bytes.real(), 20'000 * (4096 + 4), 4096);
}

TEST(LongPrompts, TheHeadOfAServerTakesOneToken) {
  RunOptions options{.workload = "llama3-8b"};
  options.shapes.dims["depth"] = 1;
  const Result prefill = serve(load_chip("tpu-v6e"), options, {100'000, 2}).prefill;
  EXPECT_EQ(prefill.layers.back().cost.macs, int64_t{4096} * 128'256);
  EXPECT_LT(prefill.layers.back().cost.hbm_read_bytes.real(), 1.01 * 2 * 4096 * 128'256);
}

TEST(LongPrompts, AMatmulOfOneRowOfALongResultFindsATiling) {
  const Graph graph = parse_trace(
      "inputs: {x: [100000, 4096]}\nlayers: [tanh, slice: [1, 4096], dense: 1024]", "row.yaml", {});
  EXPECT_EQ(simulate(graph, load_chip("tpu-v6e")).total.macs, 4096 * 1024);
}

}  // namespace
}  // namespace tpusim
