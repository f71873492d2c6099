#include <gmock/gmock.h>

#include "sim/driver/simulate.h"
#include "sim/support/csv.h"
#include "sim/support/files.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/workload.h"
#include "tests/sim/workload/xla/programs.h"
#include "tests/sim/workload/xla/reading.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

TEST(Xla, BothTextsGiveOneTrainingStep) {
  const Result mlir = run_program_text(kStableHloStep);
  const Result hlo = run_program_text(kHloStep);
  EXPECT_EQ(mlir.total.cycles, hlo.total.cycles);
  for (const Result* result : {&mlir, &hlo}) {
    EXPECT_EQ(result->phases[Phase::Forward].macs, 3 * 8 * 256 * 256);
    EXPECT_EQ(result->phases[Phase::Backward].macs, 24 * 256 * 256);
    EXPECT_EQ(result->batch, 8);
    EXPECT_EQ(result->memory.parameters, 256 * 256);
    EXPECT_EQ(result->layers[1].name, "loop.1/cell/dot_general");
  }
  EXPECT_INPUT_ERROR(
      simulate(read_program(kHloStep), load_chip("tpu-v3"), {.compile = {.train = true}}),
      "a training step already");
}

TEST(Xla, ADonatedArgumentIsUpdatedInPlace) {
  const Result kept = run_program_text(with(kStableHloStep, "{tf.aliasing_output = 0 : i32}", ""));
  // With a result of its own, the peak is the weights, their gradient and that result.
  EXPECT_GE(kept.memory.peak_bytes.count(), 3 * 256 * 256 * 4);
  for (const char* text : {kStableHloStep, kHloStep}) {
    EXPECT_LT(run_program_text(text).memory.peak_bytes.count(), 2.2 * 256 * 256 * 4);
  }
}

TEST(Xla, ChannelsLastNeedsNoTranspose) {
  const Graph graph = read_program(kStableHloWindows);
  std::vector<Opcode> opcodes;
  std::ranges::transform(graph.operators, std::back_inserter(opcodes), &Operator::opcode);
  using enum Opcode;
  EXPECT_THAT(opcodes, testing::ElementsAre(Conv, MaxPool, MaxPool, Mul, ReduceSum, Reshape,
                                            GatherWindows, Sort, Slice));
  EXPECT_EQ(useful_macs(graph, graph.operators[0]), 8 * 4 * 4 * 6 * 3 * 3 * 2);
}

TEST(Xla, AnOptimizedProgramKeepsItsDotsAndItsCollectives) {
  const Result result = run_program_text(kOptimizedHlo);
  EXPECT_EQ(result.total.macs, 4 * 64 * 16 * 32);
  EXPECT_EQ(format_mesh(result.mesh), "dp=2,tp=4");
  // A ring of 4 sends 3/4 of the bytes to sum them, and as many to share the sums.
  EXPECT_EQ(result.total.link_bytes.count(), 256 * 16 * 2 * 3 / 2);
}

// Each is from a public out-of-memory report of a TPU.
TEST(Xla, StatedLayoutsGiveTheSizesOfRealReports) {
  const std::vector<std::pair<std::string, int64_t>> reports{
      {"s32[8388608,8,4]{2,1,0:T(8,128)}", 34'359'738'368},
      {"f32[256,512,128,2]{3,2,1,0:T(8,128)}", 8'589'934'592},
      {"f32[1024,245,64]{1,2,0:T(8,128)}", 67'108'864},
      {"f32[128,3]{1,0:T(8,128)}", 65'536},
      {"bf16[4,512,512,64]{3,0,2,1:T(4,128)}", 268'435'456},
      {"f32[128,256,896,18]{0,3,2,1:T(8,128)}", 2'818'572'288}};
  for (const auto& [type, bytes] : reports) {
    Graph graph = read_program(
        fmt::format("ENTRY e {{\n a = {0} parameter(0)\n b = {0} negate(a)\n}}", type));
    EXPECT_EQ(plan_only(graph, load_chip("textbook"), {}).peak_bytes.count(), 2 * bytes) << type;
  }
}

TEST(Xla, AnImportedProgramRunsTheSame) {
  for (const char* text : {kStableHloStep, kStableHloWindows, kOptimizedHlo}) {
    const Result own = run_program_text(text);
    const Result copy = simulate(
        load_workload(TempDir().write("t.yaml", explicit_trace::format(read_program(text)))),
        load_chip("tpu-v3"));
    EXPECT_EQ(copy.total.cycles, own.total.cycles);
    EXPECT_EQ(copy.memory.peak_bytes, own.memory.peak_bytes);
  }
}

TEST(Xla, TheBatchVariesOnlyWhereTheProgramSaysHow) {
  EXPECT_INPUT_ERROR(read_program(kHloStep, {.batch = 4}), "its batch is 8", "lower it again");
  const Graph graph = read_program(
      "module attributes {tpusim.batch = 2 : i64, tpusim.batch_prime = 101 : i64} {\n"
      "func.func @main(%x: tensor<606x5xf32>, %w: tensor<5x7xf32>) {\n"
      "%0 = stablehlo.dot %x, %w : tensor<606x7xf32>\nreturn %0\n}\n}",
      {.batch = 9});
  EXPECT_EQ(useful_macs(graph, graph.operators[0]), 9 * 3 * 5 * 7);
}

TEST(Xla, AShardedProgramIsOneDevicesShareOrIsRefused) {
  const auto hlo = [](std::string_view header, std::string_view sharding) {
    return read_program(fmt::format(
        "HloModule m{}\nENTRY e {{\nx = f32[16,32] parameter(0), {}\ny = f32[16,32] tanh(x)\n}}",
        header, sharding));
  };
  const auto mlir = [](const std::string& body) {
    return read_program(
        "module attributes {mhlo.num_partitions = 4 : i32} {\n"
        "func.func @main(%x: tensor<64x32xf32>) {\n" +
        body + "\nreturn %y\n}\n}");
  };
  constexpr std::string_view kSplit = "sharding={devices=[4,1]<=[4]}";
  constexpr std::string_view kFix = "lowered.compile().as_text()";
  EXPECT_INPUT_ERROR(hlo("", kSplit), "p.txt", kFix);
  EXPECT_INPUT_ERROR(hlo(", num_partitions=4", kSplit), kFix);
  EXPECT_INPUT_ERROR(
      hlo("", R"(frontend_attributes={xla.sdy.sharding="#sdy.sharding<@mesh, [{\"x\"}, {}]>"})"),
      kFix);
  EXPECT_INPUT_ERROR(mlir("%y = stablehlo.tanh %x : tensor<64x32xf32>"), kFix);
  EXPECT_FALSE(hlo("", "sharding={replicated}").mesh);

  for (const Graph& share : {hlo(", is_scheduled=true, num_partitions=4", kSplit), mlir(R"(
           %y = sdy.manual_computation(%x) manual_axes={"d"} (%part: tensor<16x32xf32>) {
             %t = stablehlo.tanh %part : tensor<16x32xf32>
             sdy.return %t : tensor<16x32xf32>
           } : (tensor<64x32xf32>) -> tensor<64x32xf32>)")}) {
    EXPECT_EQ(format_mesh(share.mesh.value_or(Mesh())), "dp=4");
    EXPECT_THAT(result(share), testing::ElementsAre(16, 32));
    EXPECT_THAT(share.warnings, testing::IsEmpty());
  }
}

/// The MACs of a branch on the data between two bodies, each of which returns `%y`.
int64_t branch_macs(const std::string& first, const std::string& second) {
  return macs(read_program(
      "func.func @main(%p: tensor<i32>, %x: tensor<8x128xf32>, %w: tensor<128x128xf32>,\n"
      "%a: tensor<8x4096xf32>, %b: tensor<4096x128xf32>) {\n%r = \"stablehlo.case\"(%p) ({\n" +
      first + "\nstablehlo.return %y\n}, {\n" + second +
      "\nstablehlo.return %y\n}) : (tensor<i32>) -> tensor<8x128xf32>\nreturn %r\n}"));
}

TEST(Xla, ABranchOnTheDataTakesTheAlternativeWithTheMostWork) {
  const std::string two_small =
      "%t = stablehlo.dot %x, %w : tensor<8x128xf32>\n%y = stablehlo.dot %t, %w : "
      "tensor<8x128xf32>";
  const std::string one_large = "%y = stablehlo.dot %a, %b : tensor<8x128xf32>";
  const std::string hundred_small = R"(
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %count = stablehlo.constant dense<100> : tensor<i32>
      %n, %y = stablehlo.while(%i = %zero, %h = %x) : tensor<i32>, tensor<8x128xf32>
      cond {
        %more = stablehlo.compare LT, %i, %count : tensor<i1>
        stablehlo.return %more
      } do {
        %j = stablehlo.add %i, %one : tensor<i32>
        %g = stablehlo.dot %h, %w : tensor<8x128xf32>
        stablehlo.return %j, %g
      })";
  EXPECT_EQ(branch_macs(two_small, one_large), 8 * 4096 * 128);
  EXPECT_EQ(branch_macs(one_large, two_small), 8 * 4096 * 128);
  EXPECT_EQ(branch_macs(one_large, hundred_small), 100 * 8 * 128 * 128);
}

TEST(Xla, WhatCannotBeSimulatedIsRefusedByNameAndLine) {
  EXPECT_INPUT_ERROR(read_program(with(kStableHloStep, "stablehlo.tanh", "stablehlo.fft")),
                     "p.txt:26: fft", "not supported");
  EXPECT_INPUT_ERROR(read_program(with(kHloStep, "tanh(d)",
                                       "custom-call(d), custom_call_target=\"tpu_custom_call\"")),
                     "p.txt:19:", "'tpu_custom_call'");
  EXPECT_INPUT_ERROR(read_program(with(kHloStep, "constant(3)", "partition-id()")),
                     "depends on the data");
  EXPECT_INPUT_ERROR(read_program(with(kHloStep, "tanh(d)", "tanh(e)")), "'e' is not defined");
  EXPECT_INPUT_ERROR(read_program(with(kStableHloStep, "8x256", "*")), "p.txt:4:", "no rank");
  EXPECT_INPUT_ERROR(read_program(with(kHloStep, "x = f32", "x = c64")), "'c64'");
  EXPECT_INPUT_ERROR(read_program(std::string(kStableHloStep).substr(0, 700)), "p.txt:");
  EXPECT_INPUT_ERROR(read_program(""), "the file is empty");
  EXPECT_INPUT_ERROR(read_program("hello"), "neither StableHLO nor HLO");
  EXPECT_INPUT_ERROR(read_program("func.func @main() {\ncall @main() : () -> ()\nreturn\n}"),
                     "more than 64 deep");
}

TEST(Xla, RealProgramsHaveJaxsOwnCounts) {
  const std::string table = shared_data("xla/expected.csv");
  if (table.empty()) {
    GTEST_SKIP() << "the reference programs are absent";
  }
  const std::vector<CsvRow> rows = parse_csv(read_text_file(table), ',');
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    std::vector<double> cycles;
    for (const char* ending : {".mlir", ".hlo"}) {
      const Graph graph = load_workload(shared_data("xla/" + row.cells[0] + ending));
      double bytes = 0;
      for (const Tensor& tensor : graph.tensors) {
        bytes += tensor.kind == TensorKind::Activation || tensor.kind == TensorKind::Constant
                     ? 0
                     : tensor.bytes().real();
      }
      const Result result = simulate(graph, load_chip("tpu-v3"));
      // JAX counts recomputed products too, which the result's `macs` leaves out.
      EXPECT_NEAR(real(macs(graph)) / std::stod(row.cells[1]), 1, 0.01) << row.cells[0];
      // JAX leaves arguments that are never read out of the program.
      EXPECT_NEAR(bytes / std::stod(row.cells[2]), 1, 0.003) << row.cells[0];
      cycles.push_back(result.total.cycles.real());
    }
    EXPECT_NEAR(cycles[0] / cycles[1], 1, 0.03) << row.cells[0];
  }
}

}  // namespace
}  // namespace tpusim
