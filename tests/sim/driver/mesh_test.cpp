// Many chips: slices, meshes and collectives.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <algorithm>
#include "sim/config/slices.h"
#include "sim/driver/option_table.h"
#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/studies/advice/advice.h"
#include "sim/studies/serving/serving.h"
#include "sim/support/text.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {

namespace {

/// `flags` are "NAME VALUE", or a switch's name.
RunOptions options_for(const std::string& workload, const Keys& flags) {
  RunOptions options{workload};
  for (const std::string& flag : flags) {
    const std::vector<std::string_view> words = split(flag, ' ');
    find_option(words[0])->parse(words.size() > 1 ? std::string(words[1]) : "true", flag, options);
  }
  return options;
}

Result run_flags(const std::string& workload, const std::string& chip, const Keys& flags,
                 const Keys& keys = {}) {
  return simulate(load_chip(chip, keys), options_for(workload, flags));
}

Keys operator+(Keys flags, const Keys& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

Keys small_llama() {
  return {"dim depth=2,width=512,hidden=1024,heads=8,kv_heads=4,vocabulary=1024", "seq 64"};
}

double link_bytes(const Result& result, std::string_view op) {
  double bytes = 0;
  for (const LayerResult& layer : result.layers) {
    bytes += layer.op == op ? layer.cost.link_bytes.real() : 0;
  }
  return bytes;
}

/// Of the one collective that a lone matmul with so many weights has.
double microseconds(int64_t bytes, const std::string& chip, const Keys& flags,
                    const Keys& keys = {}) {
  const Result result = run_flags(fmt::format("matmul:8x{}x256", bytes / 512), chip, flags, keys);
  return result.total.busy[Unit::Link].real() / result.total.cycles.real() * result.total.seconds *
         1e6;
}

TEST(Slices, HaveTheirRealShapes) {
  for (const auto& [name, shape, devices] : {std::tuple{"v3-8", "2x2", 8},
                                             {"v3-64", "4x8", 64},
                                             {"v2-512", "16x16", 512},
                                             {"v4-8", "1x2x2", 4},
                                             {"v4-64", "2x4x4", 32},
                                             {"v4-128", "4x4x4", 64},
                                             {"v5p-384", "4x4x12", 192},
                                             {"tpu-v5p-2048", "8x8x16", 1024},
                                             {"V5LITEPOD-128", "8x16", 128},
                                             {"v6e-8", "2x4", 8},
                                             {"v5e-1", "1x1", 1},
                                             {"tpu7x-128", "4x4x4", 128}}) {
    EXPECT_EQ(load_chip(name).slice, shape) << name;
    EXPECT_EQ(slice_devices(load_chip(name)), devices) << name;
  }
  EXPECT_INPUT_ERROR(load_chip("v5e-512"), "no slice v5e-512", "v5e-256");
  EXPECT_INPUT_ERROR(load_chip("tpu-v5e", {"link.slice=2x2x2"}), "link.dimensions");
  EXPECT_INPUT_ERROR(load_chip("tpu-v5e", {"link.slice=4by4"}), "link.slice", "4x8");
}

TEST(Slices, AreDataParallelUnlessAMeshIsGiven) {
  const Cycles cycles = run_flags("mlp", "tpu-v3", {"train", "replicas 8"}).total.cycles;
  EXPECT_EQ(run_flags("mlp", "v3-8", {"train"}).total.cycles, cycles);
  EXPECT_EQ(run_flags("mlp", "tpu-v3", {"train", "mesh dp=8"}).total.cycles, cycles);
  EXPECT_EQ(run_flags("mlp", "v3-8", {"train", "slices 3"}).mesh.devices(), 24);
}

// The measurements and the formulas are from Austin et al., "How to scale your model".
TEST(Collectives, TakeWhatWasMeasuredOnARowOfV5e) {
  const Keys row{"link.slice=1x4"};
  EXPECT_NEAR(microseconds(32 << 20, "tpu-v5e", {"mesh fsdp=4"}, row), 680, 0.2 * 680);
  // The manual publishes this error: nothing stands for the cores' handshake before a collective.
  EXPECT_NEAR(microseconds(128 << 10, "tpu-v5e", {"mesh fsdp=4"}, row) / 8 - 1, -0.27, 0.01);
}

TEST(Collectives, FollowTheFormulasWhenLarge) {
  constexpr int64_t kBytes = 128 << 20;
  for (const auto& [chip, devices, links, rate] :
       {std::tuple{"v5e-256", 256, 4, 45e3},
        {"v6e-256", 256, 4, 90e3},
        {"v4-128", 64, 6, 45e3},
        {"v5p-1024", 512, 6, 90e3},
        // No row closes, so each carries one link's worth.
        {"v5e-64", 64, 2, 45e3}}) {
    const double gather = kBytes / (links * rate);
    EXPECT_NEAR(microseconds(kBytes, chip, {fmt::format("mesh fsdp={}", devices)}), gather,
                0.2 * gather)
        << chip;
    EXPECT_NEAR(microseconds(kBytes, chip, {"train"}), 2 * gather, 0.4 * gather) << chip;
  }
  const double between_slices = kBytes / 4.0 / 3125;
  EXPECT_NEAR(microseconds(kBytes, "v5e-4", {"train", "slices 2"}), between_slices,
              0.25 * between_slices);
}

TEST(Collectives, SendTheBytesOfTheirAlgebra) {
  constexpr double kWeights = 2.0 * 1024 * 768;
  for (const int devices : {2, 6, 16, 64, 256}) {
    const double share = (devices - 1.0) / devices;
    const auto step = [&](const std::string& axis) {
      return run_flags("matmul:8x1024x768", "tpu-v5e",
                       {"train", fmt::format("mesh {}={}", axis, devices)});
    };
    EXPECT_NEAR(step("dp").total.link_bytes.real(), 2 * share * kWeights, 1);
    EXPECT_NEAR(link_bytes(step("fsdp"), "all_gather"), share * kWeights, 1);
    EXPECT_NEAR(link_bytes(step("fsdp"), "reduce_scatter"), share * kWeights, 1);
  }
  // One sum after the embedding, and two in each layer.
  constexpr double kActivations = 2.0 * 64 * 512;
  EXPECT_EQ(
      run_flags("llama3-8b", "v5e-4", small_llama() + Keys{"mesh tp=4"}).total.link_bytes.real(),
      5 * 2 * 0.75 * kActivations);
  // Each token goes to two experts, and comes back.
  EXPECT_EQ(
      run_flags("mixtral-8x7b", "v5e-4", small_llama() + Keys{"mesh ep=4"}).total.link_bytes.real(),
      2 * 2 * 0.75 * 2 * kActivations);
}

TEST(Collectives, PassThroughHbm) {
  const Cost alone = run_flags("matmul:8x1024x768", "tpu-v5e", {"train"}).total;
  const Cost joined = run_flags("matmul:8x1024x768", "v5e-16", {"train"}).total;
  EXPECT_GE(joined.hbm_read_bytes, alone.hbm_read_bytes + joined.link_bytes);
  EXPECT_GT(microseconds(8 << 20, "v5e-16", {"train"}, {"hbm.bandwidth=50GB/s"}),
            2 * microseconds(8 << 20, "v5e-16", {"train"}));
}

TEST(Mesh, TheDevicesMacsAddUpToTheModels) {
  for (const std::string model : {"llama3-8b", "mixtral-8x7b"}) {
    for (const Keys& mode : {Keys{},
                             {"phase decode", "attention flash"},
                             {"train"},
                             {"train", "batch 3", "lora 8"},
                             {"train", "attention flash", "checkpoint minimal",
                              "precision mixed_bfloat16", "accumulate 2"}}) {
      const Result whole = run_flags(model, "tpu-v5p", small_llama() + mode);
      for (std::string mesh : {"fsdp=4", "tp=2", "tp=8", "dp=2,fsdp=2,tp=4"}) {
        mesh += model == "mixtral-8x7b" ? ",ep=2" : "";
        const Result part =
            run_flags(model, "tpu-v5p", small_llama() + mode + Keys{"mesh " + mesh});
        EXPECT_EQ(part.total.macs * part.mesh[MeshAxis::Tensor], whole.total.macs) << model << mesh;
        EXPECT_EQ(part.memory.parameters, whole.memory.parameters);
        EXPECT_EQ(part.memory.trainable_parameters, whole.memory.trainable_parameters);
      }
    }
  }
}

TEST(Mesh, OfOneDeviceChangesNothing) {
  for (const Keys& mode : {Keys{}, {"train"}}) {
    const Result plain = run_flags("mixtral-8x7b", "tpu-v5e", small_llama() + mode);
    Result one = run_flags("mixtral-8x7b", "tpu-v5e",
                           small_llama() + mode + Keys{"mesh dp=1,fsdp=1,tp=1,ep=1", "slices 1"});
    one.options = plain.options;
    EXPECT_EQ(format_json(one), format_json(plain));
  }
}

TEST(Mesh, FsdpShardsTheStateAndGathersBehindTheCompute) {
  const Keys step{
      "dim depth=8,vocabulary=4096", "seq 2048",        "batch 2",        "train", "optimizer adam",
      "precision mixed_bfloat16",    "attention flash", "checkpoint full"};
  const Result result = run_flags("llama3-8b", "v6e-256", step + Keys{"mesh fsdp=256"});
  EXPECT_NEAR(result.memory.by_category[MemoryCategory::OptimizerState].real(),
              8.0 * real(result.memory.parameters) / 256,
              0.02 * 8.0 * real(result.memory.parameters) / 256);
  EXPECT_LT(result.total.breakdown[Cause::Interconnect] * 4, result.total.busy[Unit::Link]);
  EXPECT_GT(
      run_flags("resnet50", "v3-8", {"train", "mesh fsdp=8", "sync-batch-norm"}).total.link_bytes,
      Bytes(0));
}

TEST(Mesh, TensorParallelismShardsTheCacheAndWhatIsSaved) {
  const auto cache = [](const std::string& mesh) {
    return run_flags("llama3-8b", "tpu-v5e",
                     {"dim depth=2", "phase decode", "seq 65536", "mesh " + mesh},
                     {"compiler.mode=best"})
        .memory.by_category[MemoryCategory::KvCache]
        .real();
  };
  // The newest token's row is padded, by as much as the fastest layout needs.
  EXPECT_NEAR(cache("tp=4"), cache("tp=1") / 4, 4096);
  // There are eight heads of keys.
  EXPECT_NEAR(cache("tp=16"), cache("tp=8"), 4096);
  const auto saved = [](int depth) {
    const Result result =
        run_flags("llama3-8b", "v6e-8",
                  {fmt::format("dim depth={}", depth), "train", "checkpoint full", "mesh tp=8"});
    return std::ranges::find(result.layers, "head", &LayerResult::name)->memory_bytes -
           result.memory.by_category[MemoryCategory::Weights] -
           result.memory.by_category[MemoryCategory::OptimizerState];
  };
  EXPECT_NEAR((saved(3) - saved(2)).real(), 2 * 1024 * 4096 / 8.0, 16384);
}

TEST(Mesh, ACollectiveMatmulHidesTheLinks) {
  const auto step = [](const std::string& value) {
    return run_flags("llama3-8b", "v5p-128",
                     {"dim depth=2", "seq 8192", "attention flash", "train", "mesh dp=16,tp=4"},
                     {"compiler.collective_matmul=" + value})
        .total;
  };
  const Cost apart = step("false");
  const Cost together = step("true");
  EXPECT_EQ(together.link_bytes, apart.link_bytes);
  EXPECT_LT(together.cycles.real(), 0.95 * apart.cycles.real());
}

TEST(Mesh, ThatCannotBeIsRefusedWithThoseThatCan) {
  EXPECT_INPUT_ERROR(run_flags("gpt2", "v3-8", {"mesh tp=8"}), "12 heads", "dp=2,tp=4");
  EXPECT_INPUT_ERROR(run_flags("gpt2", "v5e-16", {"mesh fsdp=8"}), "v5e-16 has 16", "fsdp=16");
  EXPECT_INPUT_ERROR(run_flags("gpt2", "v5e-16", {"replicas 8"}), "--replicas", "dp=16");
  EXPECT_INPUT_ERROR(run_flags("gpt2", "tpu-v5e", {"mesh ep=2"}), "experts", "tp=2");
  EXPECT_INPUT_ERROR(run_flags("mixtral-8x7b", "v5e-16", {"mesh ep=16"}), "8 experts", "dp=8,ep=2");
  EXPECT_INPUT_ERROR(run_flags("resnet50", "tpu-v5e", {"mesh tp=2"}), "has none", "fsdp=2");
  EXPECT_INPUT_ERROR(run_flags("mlp", "tpu-v5e", {"mesh auto"}), "-c v5e-16");
  EXPECT_INPUT_ERROR(run_flags("mlp", "tpu-v5e", {"mesh pp=2"}), "pp", "fsdp");
  EXPECT_INPUT_ERROR(run_flags("mlp", "tpu-v5e", {"mesh tp=2,tp=2"}), "twice");
}

TEST(Mesh, AutoGivesTheFastestThatFits) {
  const Keys step{"dim depth=4", "seq 256", "train", "optimizer adam", "precision float32"};
  const Result best = run_flags("llama3-8b", "v5e-4", step + Keys{"mesh auto"});
  ASSERT_GT(best.meshes.size(), 1);
  for (const MeshResult& one : best.meshes) {
    // A whole copy of 1.9 billion parameters takes 29 GiB, of which 14.3 are the optimizer's state.
    EXPECT_TRUE(one.mesh[MeshAxis::Data] < 4 ||
                std::ranges::count(one.recipe, "offload", &Setting::key) > 0);
    EXPECT_EQ(one.global_batch, 4);
    EXPECT_LE(one.examples_per_second, best.on_all_devices().examples_per_second);
  }
  EXPECT_EQ(run_flags("llama3-8b", "v5e-4",
                      step + Keys{"mesh " + format_mesh(best.mesh), "global-batch 4"})
                .total.cycles,
            best.total.cycles);
}

TEST(Mesh, ServingIsPricedByTheWholeSlice) {
  const Serving serving =
      serve(load_chip("v5e-8"), options_for("llama3-8b", {"dim depth=2", "mesh dp=2,tp=4"}),
            {.prompt = 64, .generate = 2, .price = 3600});
  EXPECT_DOUBLE_EQ(serving.tokens_per_second(), 2 * 2 / serving.total.seconds);
  EXPECT_DOUBLE_EQ(serving.cost_per_million_tokens(), 8 * serving.total.seconds / 4 * 1e6);
}

TEST(Mesh, AdviceStartsWithWhatWouldFit) {
  const ChipConfig chip = load_chip("tpu-v5e", {"hbm.capacity=3GiB"});
  const RunOptions options = options_for("llama3-8b", {"dim depth=2", "phase decode"});
  Result result = simulate(chip, options);
  ASSERT_FALSE(result.memory.fits);
  add_advice(result, chip, options);
  EXPECT_TRUE(result.advice[0].fits);
  for (const char* flags : {"--weights int8", "--mesh tp=2"}) {
    EXPECT_THAT(result.advice,
                testing::Contains(testing::AllOf(testing::Field(&Advice::flags, flags),
                                                 testing::Field(&Advice::fits, true))));
  }
}

}  // namespace

}  // namespace tpusim
