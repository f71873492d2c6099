// More of a resource, or less work, never costs more than 2% of the time. A run of a few
// microseconds may instead lose one DMA set-up, by the order in which two transfers happen to
// start.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/support/cases.h"

namespace tpusim {
namespace {

/// Each run is held to the fastest of those before it.
class Series {
 public:
  void add(const Result& result, const Keys& keys) {
    if (best_) {
      constexpr double kDmaSetup = 200e-9;
      EXPECT_LE(result.total.seconds,
                best_->total.seconds + std::max(0.02 * best_->total.seconds, kDmaSetup))
          << describe_case(result, keys) << ", against " << best_->layers[0].tiling;
    }
    if (!best_ || result.total.cycles < best_->total.cycles) {
      best_ = result;
    }
  }

 private:
  std::optional<Result> best_;
};

struct Resource {
  const char* key;
  int64_t first;
  int64_t last;
  const char* unit;
};

void PrintTo(const Resource& resource, std::ostream* out) { *out << resource.key; }

class MoreOf : public testing::TestWithParam<Resource> {
 protected:
  /// Doubles the resource again and again.
  static void expect_never_slower(const Graph& graph, const char* chip, const Keys& keys) {
    const auto [key, first, last, unit] = GetParam();
    Series series;
    for (int64_t value = first; value <= last; value *= 2) {
      const Keys more = with(keys, fmt::format("{}={} {}", key, value, unit));
      series.add(simulate(graph, load_chip(chip, more)), more);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(NeverSlower, MoreOf,
                         testing::Values(Resource{"hbm.bandwidth", 28, 1792, "GB/s"},
                                         Resource{"vmem.capacity", 512, 32768, "KiB"},
                                         Resource{"cores", 1, 8, ""},
                                         Resource{"mxu.count", 1, 16, ""}),
                         [](const auto& resource) {
                           const std::string key = resource.param.key;
                           return key.substr(0, key.find('.'));
                         });

TEST_P(MoreOf, OnSeededLayers) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = random_layer(random, 2000);
    expect_never_slower(graph, "tpu-v3", random_chip(random, 128));
  }
}

TEST_P(MoreOf, OnSeededNetworks) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = random_network(random);
    const Keys keys{fmt::format("compiler.mode={}", random.pick({"xla", "best"}))};
    expect_never_slower(graph, random.pick({"tpu-v3", "tpu-v4", "tpu-v5e"}), keys);
  }
}

TEST_P(MoreOf, OnWholeModels) {
  for (const char* model : {"resnet50", "mobilenet-v2", "bert-base", "vit-b16"}) {
    SCOPED_TRACE(model);
    expect_never_slower(load_workload(model, {.batch = 2}), "tpu-v3", {});
  }
}

template <typename MakeGraph>
void expect_smaller_batches_never_slower(MakeGraph make_graph, const char* chip, const Keys& keys) {
  Series series;
  for (const int64_t batch : {16, 9, 8, 7, 5, 4, 3, 2, 1}) {
    SCOPED_TRACE(batch);
    series.add(simulate(make_graph(batch), load_chip(chip, keys)), keys);
  }
}

// XLA's layouts are chosen by their size, and a tensor that is nearly all padding may get a slower
// one.
TEST(NeverSlower, ASmallerBatchOfSeededNetworks) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    expect_smaller_batches_never_slower(
        [&](int64_t batch) {
          Random random(seed);
          return random_network(random, batch);
        },
        seed % 2 == 0 ? "tpu-v3" : "tpu-v5e",
        seed % 3 == 0 ? Keys{"compiler.mode=best"}
                      : Keys{"compiler.layout_lanes=1", "compiler.layout_sublanes=1"});
  }
}

TEST(NeverSlower, ASmallerBatchOfWholeModels) {
  for (const char* model : {"resnet50", "mobilenet-v2", "efficientnet-b0", "bert-base"}) {
    SCOPED_TRACE(model);
    expect_smaller_batches_never_slower(
        [&](int64_t batch) { return load_workload(model, {.batch = batch}); }, "tpu-v3", {});
  }
}

// A batch of 128 fills the lanes exactly, so attention's tensors are smallest with the batch there.
TEST(NeverSlower, ABatchThatFillsTheLanes) {
  Series decoding;
  for (const int64_t batch : {129, 128}) {
    decoding.add(simulate(load_workload("gpt2", {.batch = batch, .phase = DecoderPhase::Decode}),
                          load_chip("tpu-v4")),
                 {});
  }
  const auto images_per_second = [](int64_t batch) {
    return simulate(load_workload("vit-b16", {.batch = batch}), load_chip("tpu-v3"),
                    {.compile = {.precision = Precision::Float32}})
        .examples_per_second;
  };
  EXPECT_GE(1.02 * images_per_second(128), images_per_second(64));
}

TEST(NeverSlower, MoreCmem) {
  const Graph graph = load_workload("resnet50", {.batch = 8});
  Series series;
  for (const char* cmem : {"cmem.capacity=0 B", "cmem.capacity=4 MiB", "cmem.capacity=128 MiB"}) {
    const Keys keys{"compiler.mode=best", cmem};
    series.add(simulate(graph, load_chip("tpu-v4", keys)), keys);
  }
}

TEST(NeverSlower, BestThanXla) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = seed % 2 == 0 ? random_network(random) : random_layer(random, 1500);
    const ChipConfig chip = load_chip("tpu-v3", random_chip(random, 128));
    EXPECT_LE(simulate(graph, chip, {.compile = {.compiler = CompilerMode::Best}}).total.cycles,
              simulate(graph, chip).total.cycles);
  }
}

}  // namespace
}  // namespace tpusim
