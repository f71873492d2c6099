#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sim/driver/simulate.h"
#include "sim/program/text/program_file.h"
#include "sim/report/summary.h"
#include "sim/studies/serving/serving.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

using testing::HasSubstr;
using enum MemoryCategory;

CompileOptions flash(CompileOptions options = {}) {
  options.attention = AttentionKernel::Flash;
  return options;
}

Result llama(WorkloadOptions shapes, const CompileOptions& options,
             const std::string& chip = "tpu-v6e") {
  shapes.dims.emplace("depth", 2);
  return simulate(load_chip(chip), {"llama3-8b", shapes, options});
}

Graph trace(const std::string& shape, const std::string& layers) {
  return parse_trace(fmt::format("inputs: {{x: [{}]}}\nlayers: [{}]", shape, layers), "t.yaml", {});
}

int64_t macs_of(const Result& result, std::string_view op) {
  int64_t sum = 0;
  for (const LayerResult& layer : result.layers) {
    sum += layer.op.starts_with(op) ? layer.cost.macs : 0;
  }
  return sum;
}

TEST(Flash, CountsOnlyTheScoresThatAreSeenAndNeverOverfillsAUnit) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int64_t tokens = random.log_between(1, 700);
    const int64_t window = random.coin() ? 0 : random.log_between(1, 300);
    const bool train = random.coin();
    const int64_t keys = !train && random.coin() ? tokens + random.log_between(0, 900) : tokens;
    const Graph graph =
        trace(fmt::format("2, {}, 96", tokens),
              fmt::format(
                  "self_attention: {{heads: 6, kv_heads: {}, causal: true, window: {}, cache: {}}}",
                  random.pick({1, 2, 6}), window, keys > tokens ? keys : 0));
    int64_t pairs = 0;
    for (int64_t position = keys - tokens; position < keys; ++position) {
      pairs += window > 0 ? std::min(window, position + 1) : position + 1;
    }
    const Result result = simulate(graph, load_chip("tpu-v3", random_chip(random, 64)),
                                   {.compile = flash({.train = train})});
    EXPECT_EQ(macs_of(result, "flash"), pairs * 2 * 6 * (16 + 16) * (train ? 3 : 1)) << seed;
    for (const LayerResult& layer : result.layers) {
      EXPECT_LE(layer.cost.mapping_efficiency, 1 + 1e-9) << seed;
    }
  }
}

TEST(Flash, TilesCoverEveryScoreThatIsSeenFromEitherSide) {
  for (const bool is_chunked : {false, true}) {
    const AttentionAttrs attrs{.queries = 20, .keys = 27, .mask = CausalMask{6, is_chunked}};
    int64_t pairs = 0;
    for (int64_t at = 0; at < attrs.queries * attrs.keys; ++at) {
      const int64_t query = at / attrs.keys;
      const int64_t key = at % attrs.keys;
      const bool seen =
          key <= query + 7 && (is_chunked ? key / 6 == (query + 7) / 6 : key > query + 1);
      const TokenRange keys = attrs.keys_of({query, query + 1});
      const TokenRange queries = attrs.queries_of({key, key + 1});
      EXPECT_EQ(key >= keys.begin && key < keys.end, seen);
      EXPECT_TRUE(!seen || (query >= queries.begin && query < queries.end));
      pairs += seen ? 1 : 0;
    }
    EXPECT_EQ(attrs.useful_macs(), 2 * pairs);
  }
}

TEST(Flash, MemoryGrowsLinearlyAndMaskedTilesAreSkipped) {
  const auto peak = [](int64_t seq) {
    return llama({.seq = seq}, flash({.train = true})).memory.peak_bytes.real();
  };
  EXPECT_NEAR((peak(65536) - peak(32768)) / (peak(32768) - peak(16384)), 2, 0.1);

  const auto seconds = [](const std::string& keys) {
    const Graph graph = trace("1, 16384, 512", "self_attention: {heads: 4" + keys + "}");
    const Result result = simulate(graph, load_chip("tpu-v5e"), {.compile = flash()});
    return std::ranges::find(result.layers, "flash_attention", &LayerResult::op)->cost.seconds;
  };
  EXPECT_NEAR(seconds(", causal: true") / seconds(""), 0.55, 0.05);
  EXPECT_LT(seconds(", causal: true, window: 512") / seconds(""), 0.1);
}

TEST(Flash, ServesWrittenOutAttentionAndOnnxsOperator) {
  const ChipConfig chip = load_chip("tpu-v3");
  const Result written = simulate(chip, {.workload = "attention", .compile = flash()});
  ASSERT_EQ(written.layers.size(), 1);
  EXPECT_EQ(written.total.macs, 12 * 512 * 512 * 128);
  EXPECT_EQ(written.total.hbm_write_bytes.count(), 12 * 512 * 64 * 2);

  const Graph onnx = ModelWriter{.opset = 23}
                         .input("q", "1,4,100,32")
                         .input("k", "1,2,100,32")
                         .input("v", "1,2,100,32")
                         .node("Attention", "q,k,v", "y", number("is_causal", 1))
                         .read();
  EXPECT_EQ(macs_of(simulate(onnx, chip, {.compile = flash()}), "flash"), 4 * 5050 * 64);
  EXPECT_THAT(simulate(chip, {.workload = "mlp", .compile = flash()}).warnings,
              testing::Contains(HasSubstr("no effect")));
}

TEST(Flash, TheSummaryNamesTheAttentionAndPointsToItWhenScoresDominate) {
  EXPECT_THAT(format_summary(llama({.seq = 16384}, {})),
              testing::AllOf(HasSubstr("eager attention"), HasSubstr("try --attention flash")));
  EXPECT_THAT(format_summary(llama({.seq = 128}, {})), testing::Not(HasSubstr("flash")));
  EXPECT_THAT(format_summary(llama({.seq = 128}, flash())), HasSubstr("flash attention"));
}

TEST(Experts, DecodingReadsOnlyThoseChosen) {
  const Result result = simulate(
      load_chip("tpu-v6e"),
      {"mixtral-8x7b", {.seq = 16, .phase = DecoderPhase::Decode, .dims = {{"depth", 2}}}});
  const double active = real(result.memory.active_parameters - int64_t{32000} * 4096);
  EXPECT_NEAR(result.total.hbm_read_bytes.real() / (2 * active), 1, 0.01);
}

TEST(Experts, RunAndTrainOnAnyChipWithTheMacsOfTheChosen) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const int64_t tokens = random.log_between(1, 600);
    const int64_t count = random.between(1, 9);
    const int64_t chosen = random.between(1, count);
    const Graph graph = trace(
        fmt::format("1, {}, 72", tokens),
        fmt::format(
            "dense: 72, experts: {{count: {}, chosen: {}, hidden: 200, gated: true, bias: {}}}",
            count, chosen, random.coin()));
    std::vector<std::string> keys = random_chip(random, 128);
    keys.push_back(fmt::format("compiler.expert_tile_rows={}", random.pick({0, 64})));
    const bool train = random.coin();
    const Result result = simulate(
        graph, load_chip("tpu-v3", keys),
        {.compile = {.precision = random.pick({Precision::BFloat16, Precision::MixedBFloat16}),
                     .train = train}});
    EXPECT_EQ(result.total.macs,
              tokens * 72 * (72 * (train ? 2 : 1) + (count + chosen * 600) * (train ? 3 : 1)))
        << seed;
    EXPECT_LE(result.total.mapping_efficiency, 1 + 1e-9) << seed;
  }
}

// Tiles of one row are finer than the layout's, so one load brings the rows of several.
TEST(Experts, ThatHoldTheirRowsWholeInFineTilesGiveAProgramThatCanBeRead) {
  const Graph graph = load_workload("mixtral-8x7b", {.batch = 3,
                                                     .seq = 141,
                                                     .dims = {{"depth", 2},
                                                              {"heads", 4},
                                                              {"kv_heads", 2},
                                                              {"width", 128},
                                                              {"hidden", 2528},
                                                              {"vocabulary", 4072}}});
  const ChipConfig chip =
      load_chip("tpu-v5e", {"vmem.capacity=2493KiB", "compiler.scoped_vmem=1MiB"});
  RunOptions options{.compile = flash({.train = true})};
  options.compile.mesh = parse_mesh("fsdp=4", "mesh", 4);
  EXPECT_NO_THROW(ir::parse_program(compile_to_text(graph, chip, options).text, "p"));
}

TEST(Latent, TheCacheKeepsOneShortVectorAToken) {
  const Graph graph = trace("1, 1, 1024",
                            "self_attention: {heads: 16, head_dim: 128, latent: 512, rotary_dim: "
                            "64, value_dim: 128, causal: true, cache: 4096}");
  const Result result = simulate(graph, unpadded_v3(), {.compile = flash()});
  EXPECT_EQ(result.memory.by_category[KvCache].count(), (4096 + 1) * 576 * 2);
  // The kernel reads the cache once, and the queries of 16 heads.
  EXPECT_EQ(std::ranges::find(result.layers, "flash_attention", &LayerResult::op)
                ->cost.hbm_read_bytes.count(),
            (4096 + 16) * 576 * 2);
}

TEST(NarrowTypes, WeightsAndTheCacheHaveTheirOwnWithScales) {
  const WorkloadOptions decode{.batch = 4, .seq = 4096, .phase = DecoderPhase::Decode};
  const Result wide = llama(decode, flash());
  const auto ratio = [&](const Result& result, MemoryCategory category) {
    return result.memory.by_category[category].real() / wide.memory.by_category[category].real();
  };
  EXPECT_NEAR(wide.memory.by_category[KvCache].real(), 2.0 * 2 * 4 * 8 * 4097 * 128 * 2, 1);
  for (const auto& [type, weights, cache] : {std::tuple{Storage::Int8, 0.5, 65.0 / 128},
                                             {Storage::Float8, 0.5, 65.0 / 128},
                                             {Storage::Int4, 33.0 / 128, 33.0 / 128}}) {
    const Result narrow = llama(decode, flash({.weights = type, .kv_cache = type}));
    EXPECT_NEAR(ratio(narrow, Weights), weights, 0.001);
    EXPECT_NEAR(ratio(narrow, KvCache), cache, 0.001);
    EXPECT_NEAR(narrow.total.hbm_read_bytes.real() / wide.total.hbm_read_bytes.real(), weights,
                0.005);
    EXPECT_EQ(narrow.peak_flops_per_second, wide.peak_flops_per_second);
  }
}

TEST(NarrowTypes, OnlyArraysThatWidenTakeThemWithoutVectorWork) {
  const Graph graph = trace("8, 512", "dense: {features: 512, weight_type: int8}");
  // Only the sums pass through the vector unit.
  EXPECT_EQ(simulate(graph, load_chip("tpu-v5e")).total.accesses.vector_operations, 8 * 512);
  EXPECT_GE(simulate(graph, load_chip("tpu-v4")).total.accesses.vector_operations, 512 * 512);
  EXPECT_INPUT_ERROR(llama({}, {.weights = Storage::Float8}, "tpu-v1"), "--weights int8");
  EXPECT_NEAR(llama({}, flash({.precision = Precision::Float8}), "tpu-v7x").peak_flops_per_second,
              4614e12 / 2, 1e12);
}

TEST(NarrowTypes, ScoresStayBfloat16UnderInt8) {
  const MemoryResult memory = llama({.seq = 16384}, {.precision = Precision::Int8}).memory;
  EXPECT_THAT(memory.largest[0].shape, testing::StartsWith("bfloat16[1,8,4,16384,16384]"));
}

TEST(FineTuning, WhatIsFrozenHasNoGradientAndNoState) {
  const CompileOptions adam{.train = true, .optimizer = Optimizer::Adam};
  const int64_t forward = llama({}, {}).total.macs;
  CompileOptions options = adam;
  options.trainable = {"head"};
  const Result head = llama({}, options);
  constexpr int64_t kHead = int64_t{4096} * 128256;
  EXPECT_EQ(head.memory.trainable_parameters, kHead);
  EXPECT_EQ(head.memory.by_category[OptimizerState].count(), 2 * 4 * kHead);  // Two fp32 moments.
  EXPECT_EQ(head.total.macs, forward + 1024 * kHead);
  options.trainable = {"heads*"};
  EXPECT_INPUT_ERROR(llama({}, options), "matches no layer", "'head'");

  options = adam;
  options.lora = 8;
  options.weights = Storage::Int4;
  const Result lora = llama({}, options);
  EXPECT_EQ(lora.memory.trainable_parameters, 2 * 8 * (2 * (4096 + 4096) + 2 * (4096 + 1024)));
  EXPECT_NEAR(real(lora.total.macs) / real(forward), 2, 0.05);
  options.lora.reset();
  EXPECT_INPUT_ERROR(llama({}, options), "--lora");
}

TEST(Checkpoint, EachPolicyKeepsWhatMaxTextsDoes) {
  static constexpr int64_t kTokens = 8192;
  const auto step = [](Checkpoint policy, int64_t depth) {
    return llama({.seq = kTokens, .dims = {{"depth", depth}}},
                 flash({.train = true, .checkpoint = policy}));
  };
  const auto at_the_loss = [](const Result& result) {
    return std::ranges::find(result.layers, "head", &LayerResult::name)->memory_bytes -
           result.memory.by_category[Weights] - result.memory.by_category[OptimizerState];
  };
  const Result all = step(Checkpoint::None, 2);
  double before = all.total.accesses.products[DataType::BFloat16];
  // A block's input; its queries, keys and values; and its other projections, but for the last.
  for (const auto& [policy, values] :
       {std::pair{Checkpoint::Minimal, 4096 + 6144 + 4096 + 2 * 14336},
        {Checkpoint::Qkv, 4096 + 6144},
        {Checkpoint::Full, 4096}}) {
    const Result two = step(policy, 2);
    EXPECT_NEAR((at_the_loss(step(policy, 3)) - at_the_loss(two)).real() / kTokens / 2, values, 8);
    EXPECT_EQ(two.total.macs, all.total.macs);
    EXPECT_GT(two.total.cycles, all.total.cycles);
    const double products = two.total.accesses.products[DataType::BFloat16];
    EXPECT_GT(products, std::exchange(before, products));
  }
  EXPECT_INPUT_ERROR(simulate(matmul_graph(8, 8, 8), load_chip("tpu-v3"),
                              {.compile = {.train = true, .checkpoint = Checkpoint::Full}}),
                     "recomputed as needed");
}

TEST(Serving, IsThePrefillAndEveryStepOfDecoding) {
  const ChipConfig chip = load_chip("tpu-v5e");
  const Serving serving =
      serve(chip, {"gpt2", {.batch = 4}}, {.prompt = 100, .generate = 41, .price = 1.2});
  double decoding = 0;
  for (int64_t seq = 101; seq <= 140; ++seq) {
    decoding +=
        simulate(chip, {"gpt2", {.batch = 4, .seq = seq, .phase = DecoderPhase::Decode}, flash()})
            .total.seconds;
  }
  EXPECT_NEAR(serving.run.per_token.mean * 40 / decoding, 1, 0.01);
  const Result whole = simulate(chip, {"gpt2", {.batch = 4, .seq = 100}, flash()});
  EXPECT_EQ(whole.total.macs - serving.prefill.total.macs, int64_t{4} * 99 * 768 * 50257);
  EXPECT_NEAR(serving.tokens_per_second() * (serving.prefill.total.seconds + decoding) / (4 * 41),
              1, 0.01);
  EXPECT_DOUBLE_EQ(serving.cost_per_million_tokens(), 1.2e6 / 3600 / serving.tokens_per_second());
  EXPECT_INPUT_ERROR(serve(chip, {"resnet50"}, {}), "needs a decoder");
}

TEST(Serving, Llama3At32kTokensFitsAV6e) {
  const Serving serving = serve(load_chip("tpu-v6e"), {"llama3-8b"}, {32768, 2});
  EXPECT_TRUE(serving.memory.fits);
  EXPECT_EQ(serving.max_batch, 2);
  EXPECT_EQ(serving.prefill.memory.by_category[KvCache].count(), int64_t{4} << 30);
}

}  // namespace
}  // namespace tpusim
