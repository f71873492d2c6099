#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include "sim/driver/simulate.h"
#include "sim/graph/builder.h"
#include "sim/report/json.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;

RunOptions pinned_by(const std::string& text, const std::string& name = "pins.yaml") {
  return {.compile = {.mapping = std::make_shared<MappingFile>(
                          read_mapping_file(TempDir().write(name, text)))}};
}

Result pinned_matmul(const std::string& mapping, const std::vector<std::string>& keys = {}) {
  return simulate(matmul_graph(1024, 512, 256), load_chip("textbook", keys),
                  pinned_by("layers:\n  matmul: " + mapping));
}

TEST(Mapping, ARunPinnedToItsOwnTakesTheSameCycles) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Random random(seed);
    const std::vector<std::string> keys = random_chip(random, 128);
    const ChipConfig chip = load_chip(random.coin() ? "tpu-v3" : "tpu-v4", keys);
    const Graph graph = random.coin() ? random_network(random) : random_layer(random, 700);
    const bool train = graph.name == "network" && parameter_count(graph) > 0 && random.coin();
    const std::string own =
        format_json(simulate(graph, chip, {.compile = {.train = train, .replicas = 2}}));
    RunOptions options = pinned_by(own, "result.json");
    options.compile.train = train;
    options.compile.replicas = 2;
    EXPECT_TRUE(json::parse(format_json(simulate(graph, chip, options)))["layers"] ==
                json::parse(own)["layers"])
        << seed;
  }
}

TEST(Mapping, AttentionAndExpertsPinnedToTheirOwnTakeTheSameCycles) {
  const ChipConfig chip = load_chip("tpu-v4");
  RunOptions options{"mixtral-8x7b",
                     {.seq = 700, .dims = {{"depth", 1}}},
                     {.train = true, .attention = AttentionKernel::Flash}};
  const Result own = simulate(chip, options);
  options.compile.mapping = pinned_by(format_json(own), "result.json").compile.mapping;
  EXPECT_EQ(simulate(chip, options).total.cycles, own.total.cycles);
}

TEST(Mapping, TheUsersTilesDecideTimeAndTraffic) {
  const Result result =
      pinned_matmul("{tile: {m: 256, n: 128, k: 256}, outer: m, hold: {lhs: panel, rhs: tile}}");
  // 4 x 4 tiles of two folds each, and the weights once for each tile of m.
  EXPECT_EQ(result.total.cycles.count(), 32 * (256 + 3 * 128 - 2));
  EXPECT_EQ(result.total.hbm_read_bytes.count(), 2 * (1024 * 256 + 4 * 256 * 512));
  EXPECT_EQ(json::parse(format_json(result))["layers"][0]["mapping"],
            R"({"unit": "mxu", "cores": 1, "tile": {"m": 256, "n": 128, "k": 256}, "outer": "m",
                "hold": {"lhs": "panel", "rhs": "tile"}, "swapped": false, "buffers": 2})"_json);
  // The transposed product: 2 x 8 folds that stream n.
  EXPECT_EQ(pinned_matmul("{swapped: true}").total.cycles.count(), 16 * (512 + 3 * 128 - 2));
  EXPECT_EQ(pinned_matmul("{cores: 2, split: m}", {"cores=4"}).total.cycles.count(),
            8 * (512 + 3 * 128 - 2));
}

TEST(Mapping, OneThatDoesNotFitIsRefusedWithWhatItNeeds) {
  // Both operands in bf16, and the sums in fp32.
  constexpr int64_t kNeed = 2 * (1024 + 512) * 256 + 4 * 1024 * 512;
  const std::string whole = "{tile: {m: 1024, n: 512, k: 256}}";
  EXPECT_INPUT_ERROR(pinned_matmul(whole, {"vmem.capacity=1 MiB"}), "pins.yaml:2: layer 'matmul'",
                     fmt::format("would do is {} B", kNeed));
  EXPECT_EQ(pinned_matmul(whole, {fmt::format("vmem.capacity={} B", kNeed)})
                .total.vmem_peak_bytes.count(),
            kNeed);
}

TEST(Mapping, TensorsLeaveTheChipToMakeRoomForIt) {
  // The first result, of 512 KiB, would stay in VMEM while the second layer runs.
  GraphBuilder builder("three");
  const auto product = [&](const std::string& name, int64_t rows) {
    return builder.matmul(name, builder.input("x", {rows, 512}),
                          builder.parameter("w", {512, 512}));
  };
  const TensorId first = product("first", 512);
  product("second", 1024);
  builder.matmul("third", first, builder.parameter("v", {512, 8}));
  const Graph graph = builder.finish();
  const ChipConfig chip =
      load_chip("tpu-v3", {"vmem.capacity=3584 KiB", "compiler.scoped_vmem=0 B"});
  const Result result =
      simulate(graph, chip, pinned_by("layers: {second: {tile: {m: 1024, n: 512, k: 512}}}"));
  EXPECT_EQ(simulate(graph, chip).layers[0].cost.hbm_write_bytes.count(), 0);
  EXPECT_EQ(result.layers[0].cost.hbm_write_bytes.count(), 512 << 10);
  EXPECT_THAT(result.layers[1].tiling, testing::EndsWith(" 1 step"));
}

TEST(Mapping, MistakesAreNamed) {
  EXPECT_INPUT_ERROR(pinned_matmul("{tile: {x: 4}}"), "no loop 'x'", "m (1024), n (512), k (256)");
  EXPECT_INPUT_ERROR(pinned_matmul("{tiles: {m: 4}}"), "did you mean 'tile'");
  EXPECT_INPUT_ERROR(pinned_matmul("{tile: {m: 0}}"), "pins.yaml:2");
  EXPECT_INPUT_ERROR(pinned_matmul("{cores: 2}"), "the chip has 1");
  EXPECT_INPUT_ERROR(pinned_matmul("{split: k}", {"cores=2"}), "'k' cannot be split");
  EXPECT_INPUT_ERROR(pinned_matmul("{unit: vector}"), "cannot run on the vector unit");
  EXPECT_INPUT_ERROR(pinned_matmul("{outer: m, hold: {rhs: panel}}"), "outer loop");
  EXPECT_INPUT_ERROR(pinned_matmul("{tile: {m: 512, k: 8}}", {"mxu.dataflow=os"}), "take k whole");
  EXPECT_INPUT_ERROR(pinned_matmul("{}\n  matmull: {}"), "pins.yaml:3", "did you mean 'matmul'");
}

}  // namespace
}  // namespace tpusim
