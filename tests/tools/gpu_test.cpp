// The GPUs: cores in lockstep, products on the vector unit, and `--compiler eager`.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json gpu_run(const std::string& arguments, const ProgramSetting& setting = {}) {
  return result_of("tpusim run " + arguments, setting);
}

double seconds_of(const json& result) { return result["total"]["seconds"]; }

double share_of(const json& result, const char* cause) {
  return result["total"]["breakdown"][cause].get<double>() /
         result["total"]["cycles"].get<double>();
}

std::vector<std::string> ops_of(const json& result) {
  std::vector<std::string> ops;
  for (const json& layer : result["layers"]) {
    ops.push_back(layer["op"]);
  }
  return ops;
}

TEST(Gpus, HaveThePeaksThatNvidiaPublishes) {
  for (const auto& [options, teraflops] :
       {std::pair{"p100 --precision float32", 9.5},
        {"v100 --precision float32", 15.7},
        {"v100 --precision float16", 125.0},
        {"v100", 125.0},
        {"v100 --precision bfloat16", 15.7},
        {"t4 --set clock=1590MHz --precision float32", 8.1},
        {"t4 --set clock=1590MHz --precision float16", 65.0},
        {"t4 --set clock=1590MHz --precision int8", 130.0},
        {"a100", 312.0},
        {"a100 --precision float32", 156.0},
        {"a100 --precision float32 --matmul-precision high", 156.0},
        {"a100 --precision float32 --matmul-precision highest", 19.5}}) {
    const json result = gpu_run(fmt::format("matmul:4096x4096x4096 -c {}", options));
    const double peak = result["peak_flops_per_second"];
    EXPECT_NEAR(peak / 1e12, teraflops, 0.01 * teraflops) << options;
    EXPECT_THAT(result["total"]["flops_per_second"].get<double>() / peak,
                testing::AllOf(testing::Gt(0.6), testing::Lt(1)))
        << options;
    EXPECT_EQ(result["warnings"].size(), 0) << options;
  }
}

TEST(Gpus, MultiplyOnTheVectorUnitWhereNoArrayTakesTheType) {
  const json result = gpu_run("matmul:1024x1024x1024 -c v100 --precision float32");
  EXPECT_EQ(result["total"]["macs"], 1 << 30);
  EXPECT_EQ(result["total"]["breakdown"]["matrix"], 0);
  EXPECT_EQ(result["total"]["bound"], "vector");
}

TEST(Lockstep, CoresThatShareAnOperandReadItOnce) {
  // No size is a multiple of the cores, so the last parts are smaller than the first.
  const json matmul = gpu_run("matmul:1000x700x300 -c v100")["total"];
  EXPECT_NEAR(matmul["hbm_read_bytes"], 2 * 300 * (1000 + 700), 100);
  EXPECT_NEAR(matmul["hbm_write_bytes"], 2 * 1000 * 700, 100);
  const json sum = gpu_run("vector --dim planes=3,rows=1001,columns=999 -c t4")["total"];
  EXPECT_NEAR(sum["hbm_read_bytes"], 2 * 2 * 3 * 1001 * 999, 100);
}

TEST(Lockstep, OneCoreTakesAsLongAsAllOfThemSimulated) {
  const std::string chip =
      " -c v100 --compiler best --set cores=8 --set noc.multicast=true --set hbm.bandwidth=90GB/s";
  const TempDir folder;
  folder.write("m.yaml", "layers: {matmul: {split: n, cores: 8}}");
  const ProgramSetting here{.folder = folder.path()};
  for (const char* workload : {"matmul:2048x1024x512 --mapping m.yaml", "vector"}) {
    const double all = seconds_of(gpu_run(workload + chip + " --set lockstep=false", here));
    // Only cores in lockstep pay for turning DRAM's bus.
    EXPECT_NEAR(seconds_of(gpu_run(workload + chip, here)), all, 0.1 * all) << workload;
  }
}

TEST(Lockstep, LongSumsAreDividedAmongTheCores) {
  const std::string job = "matmul:32x32x1000000 -c v100 --precision float32";
  const double reading = 2 * 32 * 1e6 * 4 / 900e9;
  EXPECT_LT(seconds_of(gpu_run(job)), 1.5 * reading);
  const double on_one_core = 32 * 32 * 1e6 / (64 * 1530e6);
  EXPECT_GT(seconds_of(gpu_run(job + " --set compiler.split_k=false")), on_one_core);
}

TEST(Lockstep, FlashAttentionOfFewHeadsUsesAllCores) {
  const json result = gpu_run("gpt2 --dim depth=1,heads=2 --seq 1024 -c a100 --attention flash");
  const auto layer = std::ranges::find(result["layers"], "flash_attention",
                                       [](const json& each) { return each["op"]; });
  ASSERT_NE(layer, result["layers"].end());
  EXPECT_GT((*layer)["mapping"]["cores"], 50);
}

TEST(Lockstep, AProgramAMappingAndAChipRepeatTheRun) {
  const TempDir folder;
  const ProgramSetting here{.folder = folder.path()};
  for (const std::string job :
       {"mobilenet-v2 --image-size 64 --batch 8 --train -c v100 --precision float32",
        "gpt2 --dim depth=1 --train --attention flash -c a100"}) {
    const json total = gpu_run(job + " -o out", here)["total"];
    EXPECT_EQ(result_of(fmt::format("tpusim compile {} -o p.program; tpusim run p.program", job),
                        here)["total"],
              total);
    EXPECT_EQ(gpu_run(job + " --mapping out/result.json", here)["total"], total);
  }
  EXPECT_EQ(gpu_run("mlp -c out/result.json", here)["total"], gpu_run("mlp -c a100")["total"]);
}

TEST(Lockstep, ASplitThatNamesTooManyCoresIsRefused) {
  const TempDir folder;
  const auto run = [&](const std::string& split) {
    folder.write("m.yaml", fmt::format("layers: {{matmul: {{split: '{}'}}}}", split));
    return run_tpusim({"run", "matmul:512x512x512", "-c", "v100", "--mapping", "m.yaml", "--json"},
                      {.folder = folder.path()});
  };
  EXPECT_EQ(json::parse(run("m=4, n=2").out)["layers"][0]["mapping"]["cores"], 8);
  EXPECT_THAT(run("m=16,n=16").err, HasSubstr("its split has 256 parts"));
}

TEST(Eager, EachOperatorIsAKernelWhoseResultPassesThroughMemory) {
  const TempDir folder;
  folder.write("m.yaml",
               "inputs: {x: [4096, 512]}\nlayers: [dense: {features: 512, bias: true}, relu, "
               "layer_norm, tanh]\n");
  for (const char* chip :
       {"v100", "tpu-v5e --compiler eager --set compiler.reduction_ends_fusion=false"}) {
    const json result = gpu_run(fmt::format("m.yaml -c {}", chip), {.folder = folder.path()});
    EXPECT_THAT(ops_of(result), testing::ElementsAre("matmul", "relu", "layer_norm", "tanh"));
    EXPECT_NEAR(result["total"]["hbm_write_bytes"], 4 * 4096 * 512 * 2, 100);
    EXPECT_EQ(result["setup"]["compiler"], "eager");
  }
}

TEST(Eager, ASmallModelTakesAsLongAsTheHostNeedsToIssueIt) {
  const TempDir folder;
  folder.write("m.yaml", "inputs: {x: [8, 8]}\nlayers: [relu, tanh, relu, tanh, relu]\n");
  const auto run = [&](const std::string& options) {
    return gpu_run("m.yaml -c v100 " + options, {.folder = folder.path()});
  };
  // The clock starts with the first kernel, and the last kernel takes a few microseconds.
  const json slow = run("--set host.dispatch=1ms");
  EXPECT_NEAR(seconds_of(slow), 4e-3 + 5e-6, 5e-6);
  EXPECT_EQ(slow["total"]["bound"], "host");
  const json instant = run("--set host.dispatch=0ns");
  EXPECT_EQ(instant["total"]["breakdown"]["host"], 0);
  EXPECT_EQ(slow["total"]["breakdown"]["host"],
            slow["total"]["cycles"].get<int64_t>() - instant["total"]["cycles"].get<int64_t>());
  EXPECT_NEAR(share_of(instant, "launch") * seconds_of(instant), 5 * 2.7e-6, 1e-8);
  EXPECT_LT(seconds_of(run("--timing kernel")), seconds_of(instant) - 4 * 2.7e-6);
}

TEST(Eager, TheHostRunsAheadOfALongKernel) {
  const TempDir folder;
  folder.write("m.yaml",
               "inputs: {x: [8192, 8192]}\nlayers: [dense: 8192, reduce_sum: {axes: [1]}, "
               "relu, tanh, relu]\n");
  EXPECT_EQ(share_of(gpu_run("m.yaml -c v100", {.folder = folder.path()}), "host"), 0);
}

TEST(Eager, FastForwardKeepsTheHostsClock) {
  for (const char* dispatch : {"52us", "400us"}) {
    const std::string job = fmt::format(
        "gpt2 --dim depth=8 --train --accumulate 8 --batch 8 -c t4 --set host.dispatch={}",
        dispatch);
    const json fast = gpu_run(job);
    ASSERT_EQ(fast["fast_forwarded"], true);
    const json exact = gpu_run(job + " --exact");
    EXPECT_NEAR(seconds_of(fast), seconds_of(exact), 0.005 * seconds_of(exact));
    EXPECT_NEAR(share_of(fast, "host"), share_of(exact, "host"), 0.01);
  }
}

TEST(Eager, TheBackwardPassKeepsWhatPyTorchKeeps) {
  const TempDir folder;
  // PyTorch saves the inputs of the second convolution, batch norm and SiLU, and dropout's mask.
  folder.write(
      "m.yaml",
      "inputs: {x: [batch, 16, 64, 64]}\nblocks:\n  unit:\n    layers: [conv: {filters: 16, "
      "kernel: 1}, batch_norm, silu, dropout]\nvars: {units: 1}\nlayers: [unit: {repeat: "
      "units}]\n");
  const auto peak = [&](int units) {
    return gpu_run(
               fmt::format("m.yaml -c p100 --train --precision float32 --batch 64 --dim units={}",
                           units),
               {.folder = folder.path()})["memory"]["peak_bytes"]
        .get<double>();
  };
  EXPECT_NEAR((peak(9) - peak(5)) / 4 / (64 * 16 * 64 * 64), 3 * 4 + 1, 0.01);
}

TEST(Eager, RecomputesOnlyWhenAsked) {
  const std::string job = "resnet50 -c v100 --train --batch 64 --set hbm.capacity=3GiB";
  const json usual = gpu_run(job);
  EXPECT_EQ(usual["memory"]["fits"], false);
  EXPECT_EQ(usual["memory"]["verdict"], "fits with recomputation");
  EXPECT_EQ(gpu_run(job + " --remat")["memory"]["fits"], true);
}

TEST(Eager, AutocastKeepsNormsInFloat32AndScalesTheLoss) {
  const TempDir folder;
  folder.write("m.yaml",
               "inputs: {x: [1024, 256]}\nlayers: [dense: 256, layer_norm, dense: 256]\n");
  const auto run = [&](const std::string& options) {
    return gpu_run("m.yaml -c v100 --precision mixed_float16" + options, {.folder = folder.path()});
  };
  const json forward = run("");
  EXPECT_THAT(ops_of(forward), testing::ElementsAre("convert", "convert", "matmul", "layer_norm",
                                                    "convert", "convert", "matmul"));
  EXPECT_NEAR(forward["layers"][3]["hbm_write_bytes"], 1024 * 256 * 4, 100);
  EXPECT_THAT(ops_of(run(" --train")), testing::Contains("all_finite"));
}

TEST(Gpus, MixedPrecisionPaysOnlyWithTensorCores) {
  const auto step = [](const char* chip, const char* precision) {
    return gpu_run(
        fmt::format("resnet50 --train --batch 64 -c {} --precision {}", chip, precision));
  };
  const json pascal = step("p100", "mixed_float16");
  EXPECT_LT(seconds_of(step("p100", "float32")) / seconds_of(pascal), 1.25);
  EXPECT_GT(share_of(pascal, "vector"), 0.75);
  const json wide = step("v100", "float32");
  const json narrow = step("v100", "mixed_float16");
  EXPECT_GT(seconds_of(wide) / seconds_of(narrow), 2);
  EXPECT_EQ(wide["total"]["bound"], "vector");
  EXPECT_EQ(narrow["total"]["bound"], "hbm");
}

TEST(Gpus, ComputeNoValues) {
  EXPECT_THAT(run_script("tpusim matmul --random 8x8x8 -c a100").err,
              HasSubstr("values are not computed on cores in lockstep"));
}

TEST(RetiredPresets, StillOpenInStoredFilesAndAreNotListed) {
  const TempDir folder;
  folder.write("chip.yaml", "extends: example-fp16-1x\n");
  const json result =
      gpu_run("matmul:512x512x512 -c chip.yaml --precision float16", {.folder = folder.path()});
  EXPECT_NEAR(result["peak_flops_per_second"], 2 * 2 * 128 * 128 * 940e6 / 8, 1e6);
  EXPECT_THAT(run_tpusim({"list"}).out, testing::Not(HasSubstr("example-fp16")));
}

}  // namespace
}  // namespace tpusim
