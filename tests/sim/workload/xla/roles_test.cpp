// Which arguments of an XLA program are examples, weights and optimizer state, and what follows
// from that in a training step that brings its own optimizer.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/workload/workload.h"
#include "tests/support/input_error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Writes a StableHLO program of fp32 arrays. Each method returns the name of a new value.
class ProgramWriter {
 public:
  /// `shape` is as in "8x16", or with its element type, as in "8x16xi32".
  std::string argument(std::string_view shape, std::string_view name = "", bool donated = false) {
    std::string value = next();
    arguments_.push_back(fmt::format("{}: {}{}{}", value, type(shape),
                                     donated ? " {jax.buffer_donor = true}" : "",
                                     name.empty() ? "" : fmt::format(" loc(\"{}\")", name)));
    return value;
  }

  std::string op(std::string_view text, std::string_view shape) {
    std::string value = next();
    body_ += fmt::format("{} = stablehlo.{} : {}\n", value, text, type(shape));
    return value;
  }

  std::string binary(std::string_view name, const std::string& a, const std::string& b,
                     std::string_view shape) {
    return op(fmt::format("{} {}, {}", name, a, b), shape);
  }

  /// A product that sums over axis `left` of `a` and axis `right` of `b`.
  std::string dot(const std::string& a, int left, const std::string& b, int right,
                  std::string_view shape) {
    return op(fmt::format("dot_general {}, {}, contracting_dims = [{}] x [{}]", a, b, left, right),
              shape);
  }

  /// `value`, which may not be read before `after` is computed.
  std::string barrier(const std::string& value, const std::string& after, std::string_view shape) {
    const std::string both = next();
    body_ += fmt::format("{0}:2 = stablehlo.optimization_barrier {1}, {2} : {3}, {3}\n", both,
                         value, after, type(shape));
    return both + "#0";
  }

  [[nodiscard]] Graph read(const std::vector<std::string>& results,
                           const std::vector<std::string>& inputs = {}) const {
    const std::string text =
        fmt::format("func.func @main({}) {{\n{}return {}\n}}", fmt::join(arguments_, ", "), body_,
                    fmt::join(results, ", "));
    return load_workload(TempDir().write("p.mlir", text), {.inputs = inputs});
  }

 private:
  static std::string type(std::string_view shape) {
    return fmt::format("tensor<{}{}>", shape, shape.ends_with("i32") ? "" : "xf32");
  }
  std::string next() { return fmt::format("%v{}", values_++); }

  std::vector<std::string> arguments_;
  std::string body_;
  int values_ = 0;
};

/// W2 tanh(W1 x) for each of 24 examples, as `vmap` writes it: with the weights on the left.
Graph weights_on_left(std::string_view first_name, std::string_view last_name,
                      const std::vector<std::string>& inputs = {}) {
  ProgramWriter p;
  const std::string w1 = p.argument("70x50", first_name);
  const std::string w2 = p.argument("6x70");
  const std::string x = p.argument("24x50", last_name);
  const std::string hidden = p.op("tanh " + p.dot(w1, 1, x, 1, "70x24"), "70x24");
  return p.read({p.dot(w2, 1, hidden, 0, "6x24")}, inputs);
}

TEST(XlaRoles, TheBatchIsTheAxisThatPassesThroughTheLayers) {
  const Graph graph = weights_on_left("", "");
  EXPECT_EQ(graph.batch, 24);
  EXPECT_EQ(parameter_count(graph), 70 * 50 + 6 * 70);
  EXPECT_THAT(graph.example_inputs, ElementsAre("arg2"));
}

TEST(XlaRoles, AnExampleMayBeAColumnOrTheOnlyOne) {
  for (const int batch : {24, 1}) {
    ProgramWriter p;
    const std::string w1 = p.argument("70x50");
    const std::string w2 = p.argument("6x70");
    const std::string x = p.argument(fmt::format("50x{}", batch));
    const std::string hidden = p.dot(w1, 1, x, 0, fmt::format("70x{}", batch));
    const Graph graph = p.read({p.dot(w2, 1, hidden, 0, fmt::format("6x{}", batch))});
    EXPECT_EQ(graph.batch, batch);
    EXPECT_EQ(parameter_count(graph), 70 * 50 + 6 * 70);
  }
}

TEST(XlaRoles, ConstantsThatLayersReadAreTheWeights) {
  ProgramWriter p;
  const std::string x = p.argument("12x40");
  const auto constant = [&](std::string_view shape) {
    return p.op("constant dense_resource<__elided__>", shape);
  };
  const std::string sums = p.dot(x, 1, constant("40x90"), 0, "12x90");
  const std::string bias = p.op("broadcast_in_dim " + constant("90") + ", dims = [1]", "12x90");
  const std::string hidden = p.binary("add", sums, bias, "12x90");
  const Graph graph = p.read({p.dot(hidden, 1, constant("90x7"), 0, "12x7")});
  EXPECT_EQ(graph.batch, 12);
  EXPECT_EQ(parameter_count(graph), 40 * 90 + 90 + 90 * 7);
}

TEST(XlaRoles, AugmentedExamplesAndTheirLabelsAreNotWeights) {
  ProgramWriter p;
  const std::string w = p.argument("48x5");
  const std::string images = p.argument("16x4x4x3");
  const std::string places = p.op("iota dim = 1", "16x4x4x2xi32");
  const std::string labels = p.argument("16x5");
  const std::string moved = p.binary("gather", images, places, "16x4x4x3");
  const std::string x = p.op("reshape " + moved, "16x48");
  const std::string error = p.binary("subtract", p.dot(x, 1, w, 0, "16x5"), labels, "16x5");
  const Graph graph = p.read({p.binary("subtract", w, p.dot(x, 0, error, 0, "48x5"), "48x5")});
  EXPECT_EQ(graph.batch, 16);
  EXPECT_EQ(parameter_count(graph), 48 * 5);
  EXPECT_THAT(graph.example_inputs, ElementsAre("arg1", "arg2"));
  EXPECT_TRUE(graph.is_training_step());
}

TEST(XlaRoles, WeightsThatAreThemselvesAProductAreStillWeights) {
  ProgramWriter p;
  const std::string down = p.argument("40x4");
  const std::string up = p.argument("4x60");
  const std::string base = p.argument("40x60");
  const std::string head = p.argument("60x5");
  const std::string x = p.argument("12x40");
  const std::string merged = p.binary("add", base, p.dot(down, 1, up, 0, "40x60"), "40x60");
  const Graph graph = p.read({p.dot(p.dot(x, 1, merged, 0, "12x60"), 1, head, 0, "12x5")});
  EXPECT_EQ(graph.batch, 12);
  EXPECT_EQ(parameter_count(graph), 40 * 4 + 4 * 60 + 40 * 60 + 60 * 5);
}

TEST(XlaRoles, TokensAreExamplesAndTheirTablesAreWeights) {
  for (const auto& [batch, length] : {std::pair(6, 6), std::pair(1, 6), std::pair(1, 1)}) {
    const std::string rows = fmt::format("{}x{}x", batch, length);
    ProgramWriter p;
    const std::string table = p.argument("100x16");
    const std::string places = p.argument(fmt::format("{}x16", length));
    const std::string w = p.argument("16x30");
    const std::string tokens = p.argument(rows + "i32");
    const std::string x =
        p.binary("add", p.binary("gather", table, tokens, rows + "16"),
                 p.op("broadcast_in_dim " + places + ", dims = [1, 2]", rows + "16"), rows + "16");
    const Graph graph = p.read({p.dot(x, 2, w, 0, rows + "30")});
    EXPECT_EQ(graph.batch, batch);
    EXPECT_EQ(graph.tokens, batch * length);
    EXPECT_EQ(parameter_count(graph), 100 * 16 + length * 16 + 16 * 30);
  }
}

TEST(XlaRoles, AGraphsAdjacencyMatrixIsNotAWeight) {
  ProgramWriter p;
  const std::string w1 = p.argument("30x16");
  const std::string w2 = p.argument("16x7");
  const std::string edges = p.argument("50x50");
  const std::string nodes = p.argument("50x30");
  const std::string mixed = p.dot(edges, 1, p.dot(nodes, 1, w1, 0, "50x16"), 0, "50x16");
  const Graph graph = p.read({p.dot(p.dot(edges, 1, mixed, 0, "50x16"), 1, w2, 0, "50x7")});
  EXPECT_EQ(graph.batch, 50);
  EXPECT_EQ(parameter_count(graph), 30 * 16 + 16 * 7);
}

TEST(XlaRoles, AStepThatTrainsOnlyATableHasOptimizerState) {
  ProgramWriter p;
  const std::string table = p.argument("100x16");
  const std::string momentum = p.argument("100x16");
  const std::string users = p.argument("8xi32");
  const std::string rows = p.binary("gather", table, users, "8x16");
  const std::string zeros = p.op("constant dense<0.0>", "100x16");
  const std::string gradient =
      p.op(fmt::format("scatter {}, {}, {}", zeros, users, rows), "100x16");
  const std::string next = p.binary("add", momentum, gradient, "100x16");
  const Graph graph = p.read({p.binary("subtract", table, next, "100x16"), next});
  EXPECT_TRUE(graph.is_training_step());
  EXPECT_EQ(graph.batch, 8);
  EXPECT_EQ(parameter_count(graph), 100 * 16);
}

TEST(XlaRoles, AVectorsGradientIsTrainingOnlyIfItUpdatesTheVector) {
  for (const bool updates : {false, true}) {
    ProgramWriter p;
    const std::string rows = p.argument("90x20");
    const std::string w = p.argument("20");
    const std::string gradient = p.dot(rows, 0, p.dot(rows, 1, w, 0, "90"), 0, "20");
    const Graph graph = p.read({updates ? p.binary("subtract", w, gradient, "20") : gradient});
    EXPECT_EQ(graph.is_training_step(), updates);
  }
}

TEST(XlaRoles, NamesOrDonationDecideALoneProduct) {
  const auto batch = [](std::string_view left, std::string_view right, bool donates_left) {
    ProgramWriter p;
    const std::string a = p.argument("30x20", left, donates_left);
    return p.read({p.dot(a, 1, p.argument("9x20", right), 1, "30x9")}).batch;
  };
  EXPECT_EQ(batch("", "", false), 30);
  EXPECT_EQ(batch("params['dense']", "a", false), 9);
  EXPECT_EQ(batch("a", "batch['image']", false), 9);
  EXPECT_EQ(batch("", "", true), 9);
}

TEST(XlaRoles, SplitEvidenceIsRefusedAndTheFlagSettlesIt) {
  EXPECT_INPUT_ERROR(weights_on_left("x", "w"), "cannot tell", "by their names it is x (70x50)",
                     "--inputs \"w\"");
  EXPECT_EQ(weights_on_left("x", "w", {"w"}).batch, 24);
  EXPECT_EQ(parameter_count(weights_on_left("x", "w", {"w"})), 70 * 50 + 6 * 70);
  EXPECT_EQ(weights_on_left("x", "w", {"x"}).batch, 70);
  EXPECT_EQ(weights_on_left("x", "w['a']", {"w"}).batch, 24);
  EXPECT_INPUT_ERROR(weights_on_left("x", "w", {"z"}), "no argument is named 'z'", "x, arg1, w");
}

TEST(XlaRoles, TheFlagIsRefusedForOtherFormats) {
  RunOptions options{"matmul:8x8x8"};
  find_option("inputs")->parse("x", "--inputs", options);
  EXPECT_INPUT_ERROR(simulate(load_chip("tpu-v3"), options), "--inputs", "leave it out");
}

TEST(XlaRoles, TheSummaryAndTheJsonNameTheExamples) {
  const Result result = simulate(weights_on_left("a", "pictures"), load_chip("tpu-v3"));
  EXPECT_THAT(format_summary(result), HasSubstr("batch 24, examples in pictures"));
  EXPECT_THAT(format_json(result), HasSubstr(R"("inputs": "pictures")"));
}

constexpr int64_t kOwnStepMatrixBytes = int64_t{512} * 512 * 4;

/// A step with momentum for tanh(x W1) W2, with 64 examples and matrices of 512 x 512. With
/// `recomputes`, the backward pass computes the hidden layer again.
Graph momentum_step(bool recomputes) {
  constexpr std::string_view kMatrix = "512x512";
  constexpr std::string_view kRows = "64x512";
  ProgramWriter p;
  const std::string w1 = p.argument(kMatrix, "", true);
  const std::string w2 = p.argument(kMatrix, "", true);
  const std::string m1 = p.argument(kMatrix, "", true);
  const std::string m2 = p.argument(kMatrix, "", true);
  const std::string x = p.argument(kRows);
  const auto layer = [&](const std::string& rows) {
    return p.op("tanh " + p.dot(rows, 1, w1, 0, kRows), kRows);
  };
  std::string hidden = layer(x);
  const std::string dy = p.dot(hidden, 1, w2, 0, kRows);
  hidden = recomputes ? layer(p.barrier(x, dy, kRows)) : hidden;
  const std::string dh = p.binary("multiply", p.dot(dy, 1, w2, 1, kRows), hidden, kRows);
  const std::string new_m1 = p.binary("add", m1, p.dot(x, 0, dh, 0, kMatrix), kMatrix);
  const std::string new_m2 = p.binary("add", m2, p.dot(hidden, 0, dy, 0, kMatrix), kMatrix);
  return p.read({p.binary("subtract", w1, new_m1, kMatrix),
                 p.binary("subtract", w2, new_m2, kMatrix), new_m1, new_m2});
}

TEST(XlaOwnStep, RecomputedProductsAreNotUsefulWork) {
  // There are two products forward, one for the hidden layer's gradient and two for the weights'.
  for (const bool recomputes : {false, true}) {
    const Result result = simulate(momentum_step(recomputes), load_chip("tpu-v3"));
    EXPECT_EQ(result.phases[Phase::Forward].macs, 2 * 64 * 512 * 512);
    EXPECT_EQ(result.total.macs, 5 * 64 * 512 * 512);
  }
  const ChipConfig chip = load_chip("tpu-v3");
  EXPECT_LT(simulate(momentum_step(true), chip).mfu(), simulate(momentum_step(false), chip).mfu());
}

Result momentum_step_on_mesh(const std::string& mesh) {
  RunOptions options;
  find_option("mesh")->parse(mesh, "--mesh", options);
  return simulate(momentum_step(false), load_chip("v5e-8"), options);
}

double sent_bytes(const Result& result, std::string_view op) {
  double bytes = 0;
  for (const LayerResult& layer : result.layers) {
    bytes += layer.op == op ? layer.cost.link_bytes.real() : 0;
  }
  return bytes;
}

TEST(XlaOwnStep, FsdpShardsTheWeightsAndTheOptimizersState) {
  const Result result = momentum_step_on_mesh("fsdp=8");
  EXPECT_EQ(result.memory.parameters, 2 * 512 * 512);
  EXPECT_EQ(result.memory.by_category[MemoryCategory::OptimizerState].count(),
            2 * kOwnStepMatrixBytes / 8);
  // A device sends 7/8 of a matrix in each collective. Both matrices are gathered for the forward
  // pass, and the second again for the backward pass.
  EXPECT_EQ(sent_bytes(result, "all_gather"), 3 * kOwnStepMatrixBytes * 7 / 8);
  EXPECT_EQ(sent_bytes(result, "reduce_scatter"), 2 * kOwnStepMatrixBytes * 7 / 8);
  EXPECT_EQ(sent_bytes(result, "all_reduce"), 0);
}

TEST(XlaOwnStep, ReplicasOfAShardAllReduceOnlyThatShard) {
  const Result result = momentum_step_on_mesh("dp=2,fsdp=4");
  EXPECT_EQ(result.memory.by_category[MemoryCategory::OptimizerState].count(),
            2 * kOwnStepMatrixBytes / 4);
  // In an all-reduce between two devices, each sends as many bytes as it sums.
  EXPECT_EQ(sent_bytes(result, "all_reduce"), 2 * kOwnStepMatrixBytes / 4);
}

}  // namespace
}  // namespace tpusim
