// A sharded program is one device's share, or is refused.
#include <gmock/gmock.h>

#include "tests/sim/workload/xla/reading.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

/// A program for 8 devices, with `inside` in a shard_map from `%part` to `%z`. The shard_map takes
/// `%x` or what `before` makes of it, and gives `%m`.
std::string sharded(const std::string& inside, const std::string& after = "",
                    const std::string& before = "") {
  return R"(module attributes {mhlo.num_partitions = 8 : i32} { sdy.mesh @mesh = <["a"=2, "b"=4]> )" +
         main_of("%x: tensor<512x128xbf16>",
                 before + R"(
      %m = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"a", "b"}, {}]>]
          out_shardings=[<@mesh, [{"a", "b"}, {}]>] manual_axes={"a", "b"} (%part: tensor<64x128xbf16>) {
      )" + inside + "\nsdy.return %z } : tensor<512x128xbf16>\n" +
                     after,
                 after.empty() ? "%m" : "%y") +
         "}";
}

constexpr const char* kTanh = "%z = stablehlo.tanh %part : tensor<64x128xbf16>";
constexpr std::string_view kCompile = "lowered.compile().as_text()";

TEST(XlaSharding, ElementwiseWorkOutsideShardMapIsOnTheShares) {
  const Graph graph =
      read_program(sharded(kTanh, "%y = stablehlo.subtract %x, %m : tensor<512x128xbf16>"));
  EXPECT_EQ(graph.operators.size(), 2);
  for (const Tensor& tensor : graph.tensors) {
    EXPECT_THAT(tensor.shape, testing::ElementsAre(64, 128)) << tensor.name;
  }
}

TEST(XlaSharding, OtherWorkOutsideShardMapIsRefused) {
  EXPECT_INPUT_ERROR(read_program(sharded(kTanh,
                                          "%y = stablehlo.dot_general %m, %m, contracting_dims = "
                                          "[0] x [0] : tensor<128x128xbf16>")),
                     "dot", "outside shard_map", kCompile);
  EXPECT_INPUT_ERROR(
      read_program(sharded(kTanh, "", "%x = stablehlo.tanh %x : tensor<512x128xbf16>")),
      "outside shard_map", kCompile);
}

TEST(XlaSharding, CommunicationThatOnlyThePartitionerAddsIsRefused) {
  EXPECT_INPUT_ERROR(
      read_program(with(sharded(kTanh), "bf16>)",
                        R"(bf16> {sdy.sharding = #sdy.sharding<@mesh, [{}, {"a"}]>}))")),
      "changes an array's sharding", kCompile);
  EXPECT_INPUT_ERROR(
      read_program(sharded(
          kTanh, "%y = sdy.sharding_constraint %m <@mesh, [{}, {}]> : tensor<512x128xbf16>")),
      "changes an array's sharding");
  EXPECT_INPUT_ERROR(read_program(with(sharded(kTanh), R"(axes={"a", "b"})", R"(axes={"a"})")),
                     "only some axes", kCompile);
}

TEST(XlaSharding, ShardingsWithoutACountOfPartitionsAreRefused) {
  EXPECT_INPUT_ERROR(
      read_program(main_of(R"(%x: tensor<64x8xf32> {mhlo.sharding = "{devices=[4,1]0,1,2,3}"})",
                           "%y = stablehlo.tanh %x : tensor<64x8xf32>")),
      kCompile);
}

TEST(XlaCollectives, EachPermutationSendsTheWholeArray) {
  const Result result = run_program_text(sharded(R"(
      %l = "stablehlo.collective_permute"(%part) <{source_target_pairs = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>}> : tensor<64x128xbf16>
      %r = "stablehlo.collective_permute"(%part) <{source_target_pairs = dense<[[1, 0], [2, 1]]> : tensor<2x2xi64>}> : tensor<64x128xbf16>
      %z = stablehlo.add %l, %r : tensor<64x128xbf16>)"),
                                         "v5e-8");
  EXPECT_EQ(result.total.link_bytes.count(), 2 * 64 * 128 * 2);
}

TEST(XlaCollectives, APermutationAloneTellsTheDevices) {
  const Graph graph = read_program(
      "ENTRY e { x = f32[8,128] parameter(0) y = f32[8,128] collective-permute(x), "
      "source_target_pairs={{0,1},{1,2},{2,3},{3,0}} }");
  EXPECT_EQ(graph.mesh.value_or(Mesh()).devices(), 4);
  EXPECT_EQ(count_of(graph, Opcode::Permute), 1);
}

// A ring of 8 sends 2 x 7/8 of the array.
TEST(XlaCollectives, AWidenedArrayIsSentInItsWiderType) {
  const Result result = run_program_text(sharded(R"(
      %wide = stablehlo.convert %part : tensor<64x128xf32>
      %sum = "stablehlo.all_reduce"(%wide) <{replica_groups = dense<[[0, 1, 2, 3, 4, 5, 6, 7]]> : tensor<1x8xi64>}> : tensor<64x128xf32>
      %z = stablehlo.convert %sum : tensor<64x128xbf16>)"),
                                         "v5e-8");
  EXPECT_EQ(result.total.link_bytes.count(), 64 * 128 * 4 * 2 * 7 / 8);
}

TEST(XlaSharding, AProgramForFewerDevicesTakesAPartOfTheSlice) {
  const Graph graph = read_program(R"(HloModule m, num_partitions=4
    ENTRY e {
      x = f32[1024,1024] parameter(0)
      y = f32[4096,1024] all-gather(x), replica_groups={{0,1,2,3}}, dimensions={0}
    })");
  const Result part = simulate(graph, load_chip("v5e-8"), {});
  EXPECT_EQ(part.mesh.devices(), 4);
  EXPECT_EQ(part.slice_shape, "2x2");
  EXPECT_EQ(part.total.cycles, simulate(graph, load_chip("v5e-4"), {}).total.cycles);
}

// A ring of 4 sends 3/4 of the 64 x 64 x 4 bytes once, where an all-reduce sends them twice.
TEST(XlaSharding, AnAllReduceOfWhichEachDeviceKeepsItsSliceIsAReduceScatter) {
  const Result result = run_program_text(R"(HloModule m, num_partitions=4
add { a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[64,64] parameter(0)
  sums = f32[64,64] all-reduce(x), replica_groups={{0,1,2,3}}, to_apply=add
  starts = s32[4] constant({0, 16, 32, 48})
  device = u32[] partition-id()
  own = s32[1] dynamic-slice(starts, device), dynamic_slice_sizes={1}
  start = s32[] reshape(own)
  zero = s32[] constant(0)
  ROOT part = f32[16,64] dynamic-slice(sums, start, zero), dynamic_slice_sizes={16,64}
})",
                                         "v5e-4");
  EXPECT_EQ(result.total.link_bytes.count(), 64 * 64 * 4 * 3 / 4);
}

TEST(XlaDeclarations, CommentsAtTheTopGiveTheArgumentsTheirRoles) {
  const std::string program = main_of(
      R"(%a: tensor<8x32xf32> loc("x"), %b: tensor<32x16xf32> loc("w['k']"))",
      "%y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x32xf32>, "
      "tensor<32x16xf32>) -> tensor<8x16xf32>");
  EXPECT_EQ(parameter_count(read_program(program)), 32 * 16);
  EXPECT_EQ(parameter_count(read_program("// tpusim.inputs: w['k']\r\n// a remark\n"
                                         "//tpusim.parameters:x\n" +
                                         program)),
            8 * 32);
}

}  // namespace
}  // namespace tpusim
