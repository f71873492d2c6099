#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "sim/report/trace_events.h"
#include "sim/result/groups.h"
#include "sim/studies/advice/advice.h"
#include "sim/support/files.h"
#include "tests/support/cases.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

Result advised(const std::string& workload) {
  const ChipConfig chip = load_chip("tpu-v3");
  Result result = simulate(chip, {.workload = workload});
  add_advice(result, chip, {.workload = workload});
  return result;
}

const Advice& find_advice(const Result& result, const std::string& flags) {
  return result.advice.at(static_cast<size_t>(
      std::ranges::find(result.advice, flags, &Advice::flags) - result.advice.begin()));
}

TEST(Advice, LeavesOutWhatChangesNothingAndRecomputesWhatWouldNotFit) {
  const ChipConfig chip = load_chip("tpu-v3", {"hbm.reserved=0B", "hbm.capacity=256MiB"});
  const RunOptions options{.workload = "mobilenet-v2",
                           .shapes = {.batch = 128, .image_size = 64},
                           .compile = {.train = true}};
  Result result = simulate(chip, options);
  add_advice(result, chip, options);
  const Advice& doubled = find_advice(result, "--batch 256");
  EXPECT_TRUE(doubled.fits);
  EXPECT_THAT(doubled.change, testing::EndsWith("with recomputation"));
  for (const Advice& advice : advised("mlp").advice) {
    EXPECT_GE(std::abs(advice.speedup - 1), 0.005) << advice.change;
  }
}

TEST(Groups, FollowThePathsOfEveryKindOfFile) {
  const auto groups = [](const std::vector<std::string>& names) {
    std::vector<LayerResult> layers;
    for (const std::string& name : names) {
      layers.push_back({.name = name});
    }
    name_groups(layers);
    std::string all;
    for (const LayerResult& layer : layers) {
      all += layer.group + " ";
    }
    return all;
  };
  EXPECT_EQ(groups({"layer.3/mlp/up/grad", "layer.12/rms_norm_2 (recomputed)", "head/weight_grad",
                    "conv_2"}),
            "layer/mlp layer/rms_norm head conv ");
  EXPECT_EQ(groups({"model.layers.0.mlp.up_proj", "/model/layers.1/self_attn/MatMul", "lm_head"}),
            "model.layers.mlp /model/layers/self_attn lm_head ");
  EXPECT_EQ(groups({"Net/Block_1/Mlp_0/Dense_1/dot_general", "Net/head/dot_general"}),
            "Net/Block/Mlp Net/head ");
}

TEST(Advice, EachSpeedUpIsThatOfTheRunWithItsFlags) {
  const Result result = advised("matmul:8x4096x4096");
  const Result faster =
      simulate(load_chip("tpu-v3", {"hbm.bandwidth=900GB/s"}), {.workload = "matmul:8x4096x4096"});
  EXPECT_DOUBLE_EQ(find_advice(result, "--set hbm.bandwidth=900GB/s").speedup,
                   result.total.seconds / faster.total.seconds);
  // The weights are read once whatever the batch, and more arrays would only wait for them.
  EXPECT_EQ(result.advice.front().flags, "--batch 8");
  EXPECT_NEAR(result.advice.front().speedup, 8, 0.5);
  EXPECT_NEAR(find_advice(result, "--set mxu.count=4").speedup, 1, 0.05);
  EXPECT_TRUE(std::ranges::is_sorted(result.advice, std::greater(), &Advice::speedup));
}

TEST(Advice, NamesTheLayerThatPadsTheArraysMost) {
  // Each tap of its 64 by 64 features fills a quarter of an array.
  EXPECT_EQ(advised("resnet50").padding_losses.at(0).layer, "stage1.0/conv2");
  EXPECT_THAT(advised("matmul:512x512x512").padding_losses, testing::IsEmpty());
}

TEST(Timeline, BinsAddUpToTheBusyCycles) {
  const Result result = simulate(load_chip("tpu-v3"), {.workload = "resnet50"});
  const Timeline& timeline = result.timeline;
  for (const Unit unit : {Unit::Mxu, Unit::Vector, Unit::Hbm}) {
    double cycles = 0;
    double left = result.total.cycles.real();
    for (const double share : timeline.busy[unit]) {
      cycles += share * std::min(left, timeline.cycles_per_bin.real());
      left -= timeline.cycles_per_bin.real();
    }
    EXPECT_NEAR(cycles, result.total.busy[unit].real(), 0.01);
    EXPECT_THAT(timeline.busy[unit].size(), testing::AllOf(testing::Gt(256), testing::Le(512)));
  }
}

TEST(TraceEvents, SlicesAreBoundedInNumberAndLoseNoBusyCycle) {
  const TempDir folder;
  const ChipConfig chip = load_chip("tpu-v3");
  Graph graph = load_workload("resnet50", {16});
  graph.operators[0].name = "\"</script>\x1b\n";
  TraceEventWriter writer(folder.path("trace.json"), chip.hardware.clock, 100);
  const Result result = simulate(
      graph, chip, {}, {.probes = {.spans = {&writer}}, .starting = [&](const RunOutline& outline) {
                          writer.expect(outline);
                        }});
  writer.finish();

  const nlohmann::json trace =
      nlohmann::json::parse(read_text_file(folder.path("trace.json"), 1 << 20));
  std::map<int, std::string> tracks;
  std::map<std::string, std::vector<nlohmann::json>> slices;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["name"] == "thread_name") {
      tracks[event["tid"]] = event["args"]["name"];
    } else if (event["ph"] == "X") {
      slices[tracks.at(event["tid"])].push_back(event);
    }
  }
  EXPECT_EQ(slices["layers"].size(), result.layers.size());
  EXPECT_EQ(slices["layers"][0]["name"], graph.operators[0].name);
  for (const Unit unit : {Unit::Mxu, Unit::Vector, Unit::Hbm}) {
    const std::vector<nlohmann::json>& track = slices[std::string(kUnitNames[unit])];
    EXPECT_LE(track.size(), 130);
    int64_t busy = 0;
    double free = 0;
    for (const nlohmann::json& slice : track) {
      busy += slice["args"]["busy_cycles"].get<int64_t>();
      EXPECT_GE(slice["ts"].get<double>() + 1e-6, free);
      free = slice["ts"].get<double>() + slice["dur"].get<double>();
    }
    EXPECT_EQ(busy, result.total.busy[unit].count());
  }
}

}  // namespace
}  // namespace tpusim
