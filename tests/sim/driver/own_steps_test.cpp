// What a file leaves out of a step, or asks of it, is in its time.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sim/graph/builder.h"
#include "tests/support/cases.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

Graph read_text(const std::string& name, const std::string& text) {
  const TempDir folder;
  folder.write(name, text);
  return load_workload(folder.path(name));
}

TEST(OwnPrecision, AProductTakesThePassesThatItAsksFor) {
  const auto cycles = [](const Graph& graph, std::optional<MatmulPrecision> precision = {}) {
    return simulate(graph, load_chip("tpu-v3"), {.compile = {.matmul_precision = precision}})
        .total.cycles;
  };
  const auto mlir = [](std::string_view asked) {
    return read_text("dot.mlir", fmt::format(R"(module @m {{
  func.func public @main(%a: {0}, %b: {0}) -> {0} {{
    %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]{1} : ({0}, {0}) -> {0}
    return %0 : {0}
  }}
}})",
                                             "tensor<512x512xf32>", asked));
  };
  const Cycles three = cycles(mlir(""), MatmulPrecision::High);
  const Cycles six = cycles(mlir(""), MatmulPrecision::Highest);
  EXPECT_LT(cycles(mlir("")), three);
  EXPECT_EQ(cycles(mlir(", precision = [HIGH, HIGH]")), three);
  EXPECT_EQ(cycles(mlir(", precision = [HIGHEST, HIGHEST]")), six);
  EXPECT_EQ(cycles(mlir(", algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, "
                        "num_primitive_operations = 6, allow_imprecise_accumulation = false>")),
            six);
  EXPECT_EQ(cycles(read_text("dot.hlo", R"(HloModule m
ENTRY main {
  a = f32[512,512]{1,0} parameter(0)
  b = f32[512,512]{1,0} parameter(1)
  ROOT c = f32[512,512]{1,0} dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}, operand_precision={highest,highest}
})")),
            six);
}

// A ring of 4 sends 2 x 3/4 of the gradient's 64 x 32 x 4 bytes.
TEST(OwnStep, OnSeveralDevicesExchangesItsGradients) {
  const Graph step = read_text("step.yaml", R"(
type: float32
tensors:
  - {name: x, shape: [8, 64], kind: input}
  - {name: w, shape: [64, 32], kind: parameter}
  - {name: y, shape: [8, 32]}
  - {name: g, shape: [64, 32]}
  - {name: new, shape: [64, 32], replaces: w}
operators:
  - {op: matmul, in: [x, w], out: y, equation: 'mk,kn->mn'}
  - {op: matmul, in: [x, y], out: g, equation: 'mk,mn->kn', phase: backward}
  - {op: sub, in: [w, g], out: new, phase: update}
)");
  const Result result =
      simulate(step, load_chip("tpu-v5e", {"link.dimensions=1"}), {.compile = {.replicas = 4}});
  EXPECT_EQ(result.total.link_bytes.count(), 64 * 32 * 4 * 3 / 2);
  EXPECT_EQ(result.memory.trainable_parameters, 64 * 32);
  EXPECT_EQ(result.layers.back().phase, Phase::Update);
}

// Momentum writes the 256 rows of 128 floats twice: to the table and to its average.
TEST(SparseGradient, UpdatesOnlyTheRowsThatWereLookedUp) {
  const Graph graph = read_text("table.yaml", R"(
type: float32
tensors:
  - {name: ids, shape: [256], type: int32, kind: input}
  - {name: table, shape: [100000, 128], kind: parameter, sparse_gradient: true}
  - {name: rows, shape: [256, 128]}
operators:
  - {op: gather, in: [table, ids], out: rows, axes: [0]}
)");
  const Result result =
      simulate(graph, load_chip("tpu-v3", {"vmem.capacity=256KiB"}), {.compile = {.train = true}});
  EXPECT_EQ(result.memory.trainable_parameters, 100'000 * 128);
  EXPECT_GE(result.total.hbm_write_bytes.count(), 2 * 256 * 128 * 4);
  EXPECT_LE(result.total.hbm_write_bytes.count(), 10 * 256 * 128 * 4);
  EXPECT_NEAR(result.memory.peak_bytes.real(), 2 * 100'000 * 128 * 4, 1e6);
}

TEST(HiddenBatchNorm, IsPutBackWhetherItWasFoldedOrWrittenOut) {
  enum class Form : uint8_t { Kept, Folded, WrittenOut };
  const auto train = [](Form form) {
    GraphBuilder builder("net");
    TensorId x = builder.input("x", {8, 16, 32, 32});
    const auto apply = [&](Opcode opcode) {
      x = builder.elementwise("norm", opcode, {x, builder.parameter("vector", {16, 1, 1})});
    };
    for (int layer = 0; layer < 3; ++layer) {
      x = builder.convolution("conv", x, builder.parameter("w", {16, 16, 1, 1}), {{}, {}});
      if (form == Form::Kept) {
        x = builder.batch_norm("norm", x);
      } else {
        if (form == Form::WrittenOut) {
          apply(Opcode::Mul);
        }
        apply(Opcode::Add);
      }
      x = builder.elementwise("relu", Opcode::Relu, {x});
    }
    Graph graph = builder.finish();
    graph.hides_batch_norm = form != Form::Kept;
    return simulate(graph, load_chip("tpu-v3"), {.compile = {.train = true}});
  };
  const Result kept = train(Form::Kept);
  for (const Form form : {Form::Folded, Form::WrittenOut}) {
    const Result hidden = train(form);
    EXPECT_EQ(hidden.memory.parameters, 3 * (16 * 16 + 2 * 16));
    EXPECT_EQ(hidden.total.hbm_read_bytes, kept.total.hbm_read_bytes);
    EXPECT_EQ(hidden.memory.peak_bytes, kept.memory.peak_bytes);
  }
}

}  // namespace
}  // namespace tpusim
