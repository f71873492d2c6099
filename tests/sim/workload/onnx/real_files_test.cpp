// What real exporters, quantizers and optimizers write.
#include <gmock/gmock.h>

#include "sim/driver/simulate.h"
#include "sim/workload/explicit/format.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/parse_trace.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string from_runtime() { return field(7, "com.microsoft"); }

std::string constant_value(const Shape& shape) {
  return field(5, field(1, "value") + field(5, fields(1, shape) + field(2, ModelWriter::kFloat)));
}

Result run(const Graph& graph) { return simulate(graph, load_chip("tpu-v5e")); }

/// Of the products whose operands are both 8-bit integers.
int64_t integer_macs(const Graph& graph) {
  int64_t sum = 0;
  for (const Operator& op : graph.operators) {
    const auto is_integer = [&](TensorId id) { return graph.tensor(id).type == DataType::Int8; };
    sum += std::ranges::all_of(op.inputs, is_integer) ? useful_macs(graph, op) : 0;
  }
  return sum;
}

TEST(OnnxFiles, ADerivedDimensionIsEvaluated) {
  const auto rows = [](const char* size, const WorkloadOptions& options) {
    return result(with_input("1,seq,4")
                      .input("z", std::string("1,") + size + ",4")
                      .node("Concat", "x,z", "y", number("axis", 1))
                      .read(options))[1];
  };
  EXPECT_EQ(rows("2*seq", {.seq = 10}), 30);
  EXPECT_EQ(rows("floor(seq/2) - 1", {.seq = 10}), 14);
  EXPECT_EQ(rows("past + seq", {.seq = 10, .dims = {{"past", 3}}}), 23);
  EXPECT_EQ(rows("2*seq", {.seq = 10, .dims = {{"2*seq", 1}}}), 11);
  EXPECT_EQ(rows("odd-name", {.seq = 10, .dims = {{"odd-name", 2}}}), 12);
  EXPECT_INPUT_ERROR(rows("seq/3", {.seq = 10}), "--dim 'seq/3'=N");
}

TEST(OnnxFiles, AFunctionHasItsDefaultsAndOverloads) {
  const auto function = [](const std::string& overload, int64_t stride) {
    const std::string strides = field(5, field(1, "strides") + field(21, "step"));
    return field(25, field(1, "Down") + field(10, "my") + field(13, overload) + field(4, "a") +
                         field(4, "w") + field(5, "b") +
                         field(7, ModelWriter::encode("Conv", "a,w", "b") + strides) +
                         field(11, field(1, "step") + fields(8, {stride})));
  };
  const auto length = [&](const std::string& call) {
    ModelWriter model =
        with_input("1,1,12").weight("w", {1, 1, 1}).node("Down", "x,w", "y", field(7, "my") + call);
    model.functions = function("", 2) + function("more", 3);
    return result(model.read())[2];
  };
  EXPECT_EQ(length(""), 6);
  EXPECT_EQ(length(field(8, "more")), 4);
  EXPECT_EQ(length(ints("step", {4})), 3);
}

TEST(OnnxFiles, WeightsCountWhereverTheyAreKeptAndMasksDoNot) {
  EXPECT_EQ(parameter_count(with_input("4,8")
                                .node("Constant", "", "w", constant_value({8, 16}))
                                .node("Constant", "", "b", constant_value({16}))
                                .node("Gemm", "x,w,b")
                                .read()),
            8 * 16 + 16);
  EXPECT_EQ(parameter_count(with_input("4,8")
                                .list("s", {8, 16})
                                .node("ConstantOfShape", "s", "w")
                                .node("MatMul", "x,w")
                                .read()),
            8 * 16);
  EXPECT_EQ(parameter_count(with_input("4,8")
                                .weight("w", {8, 16})
                                .node("Constant", "", "mask", constant_value({4, 16}))
                                .node("Gemm", "x,w,mask")
                                .read()),
            8 * 16);
}

TEST(OnnxFiles, TheBatchAxisComesFromTheModel) {
  const auto recurrent = [](std::string_view sizes, int64_t layout) {
    return with_input(sizes)
        .weight("w", {1, 12, 3})
        .weight("r", {1, 12, 4})
        .node("GRU", "x,w,r", "y", number("layout", layout));
  };
  constexpr int64_t kStep = int64_t{12} * (3 + 4);
  EXPECT_EQ(recurrent("5,2,3", 0).read().batch, 2);
  EXPECT_EQ(recurrent("5,2,3", 1).read().batch, 5);
  EXPECT_EQ(macs(recurrent("5,1,3", 0).read({.batch = 4})), kStep * 5 * 4);
  EXPECT_EQ(macs(recurrent("1,5,3", 1).read({.batch = 4})), kStep * 5 * 4);
  EXPECT_EQ(macs(recurrent("T,N,3", 0).read({.batch = 4, .seq = 5})), kStep * 5 * 4);
  const ModelWriter tokens_first =
      with_input("10,2,8").node("Einsum", "x,x", "y", text("equation", "sbd,tbd->bst"));
  EXPECT_EQ(tokens_first.read().batch, 2);
  EXPECT_THAT(result(tokens_first.read({.batch = 3})), ElementsAre(3, 10, 10));
}

TEST(OnnxFiles, EveryFormOfQuantizationMultipliesIntegers) {
  const auto quantized = [](int64_t type) {
    return with_input("4096,512", type).integers("w", {512, 512}).weight("s", {}).integers("z", {});
  };
  const Graph floats = quantized(ModelWriter::kFloat)
                           .node("DequantizeLinear", "w,s", "v")
                           .node("MatMul", "x,v")
                           .read();
  EXPECT_EQ(integer_macs(floats), 0);
  for (const ModelWriter& model :
       {quantized(ModelWriter::kInt8)
            .node("DequantizeLinear", "x,s", "u")
            .node("DequantizeLinear", "w,s", "v")
            .node("Transpose", "v", "t")
            .node("MatMul", "u,t", "p")
            .node("QuantizeLinear", "p,s"),
        quantized(ModelWriter::kInt8).node("QLinearMatMul", "x,s,z,w,s,z,s,z"),
        quantized(ModelWriter::kInt8).node("MatMulInteger", "x,w"),
        quantized(ModelWriter::kFloat)
            .node("DynamicQuantizeLinear", "x", "u,scale,zero")
            .node("MatMulInteger", "u,w,zero"),
        quantized(ModelWriter::kFloat)
            .node("DynamicQuantizeMatMul", "x,w,s", "y", from_runtime())}) {
    const Graph graph = model.read();
    EXPECT_EQ(integer_macs(graph), int64_t{4096} * 512 * 512);
    EXPECT_EQ(parameter_count(graph), 512 * 512);
    // v5e's arrays take two rows of int8 in the time of one of bf16.
    EXPECT_LT(run(graph).total.breakdown[Cause::Matrix].real(),
              0.6 * run(floats).total.breakdown[Cause::Matrix].real());
  }
}

TEST(OnnxFiles, NarrowTypesKeepTheirWidthAndKind) {
  struct Case {
    int64_t input;
    int64_t weights;
    DataType multiplied;
    int64_t weight_bytes;
  };
  // In onnx.proto, 3 is INT8, 17 is FLOAT8E4M3FN, 19 is FLOAT8E5M2 and 22 is INT4.
  for (const Case& each : {Case{3, 22, DataType::Int4, 256 * 256 / 2},
                           {17, 17, DataType::Float8, int64_t{256} * 256},
                           {19, 19, DataType::Float8E5M2, int64_t{256} * 256},
                           {17, 22, DataType::Float32, 256 * 256 / 2}}) {
    ModelWriter model = with_input("8,256", each.input).weight("s", {});
    model.graph += field(5, fields(1, {256, 256}) + field(2, each.weights) + field(8, "w"));
    model.node("DequantizeLinear", "x,s", "a").node("DequantizeLinear", "w,s", "b");
    const Graph graph = model.node("MatMul", "a,b").read();
    const auto product = std::ranges::find(graph.operators, Opcode::Matmul, &Operator::opcode);
    EXPECT_EQ(graph.tensor(product->inputs[1]).type, each.multiplied);
    EXPECT_EQ(std::ranges::find(graph.tensors, "w", &Tensor::name)->bytes().count(),
              each.weight_bytes);
    EXPECT_EQ(parameter_count(graph), 256 * 256);
    EXPECT_EQ(run(graph).total.macs, 8 * 256 * 256);
  }
}

TEST(OnnxFiles, GroupQueryAttentionHasItsWindow) {
  const auto flash_macs = [](int64_t window) {
    ModelWriter model = with_input("1,100,128").input("k", "1,100,64").input("v", "1,100,64");
    model.node("GroupQueryAttention", "x,k,v", "y",
               field(7, "com.microsoft") + number("num_heads", 4) + number("kv_num_heads", 2) +
                   number("local_window_size", window));
    return simulate(model.read(), load_chip("tpu-v3"),
                    {.compile = {.attention = AttentionKernel::Flash}})
        .total.macs;
  };
  // Each of 4 heads takes 2 x 32 MACs for a pair of a query and a key that it sees.
  EXPECT_EQ(flash_macs(-1), 4 * 64 * (100 * 101 / 2));
  EXPECT_EQ(flash_macs(10), 4 * 64 * (10 * 11 / 2 + 90 * 10));
}

TEST(OnnxFiles, ARecurrentLayerHasItsOwnActivations) {
  ModelWriter model = with_input("1,1,3").weight("w", {1, 16, 3}).weight("r", {1, 16, 4});
  model.node("LSTM", "x,w,r", "y",
             field(5, field(1, "activations") + field(9, "Sigmoid") + field(9, "Relu") +
                          field(9, "Relu")));
  const Graph graph = model.read();
  const auto count = [&](Opcode opcode) {
    return std::ranges::count(graph.operators, opcode, &Operator::opcode);
  };
  EXPECT_EQ(count(Opcode::Sigmoid), 3);
  EXPECT_EQ(count(Opcode::Relu), 2);
  EXPECT_EQ(count(Opcode::Tanh), 0);
}

TEST(OnnxFiles, RewritingAddsNoPadding) {
  for (const ModelWriter& model :
       {with_input("1,128,56,56").node("LRN", "x", "y", number("size", 5)),
        with_input("1,512,32,32").node("DepthToSpace", "x", "y", number("blocksize", 2)),
        with_input("8,128,32,32")
            .weight("g", {128})
            .node("GroupNormalization", "x,g,g", "y", number("num_groups", 32))}) {
    const MemoryResult memory = run(model.read()).memory;
    EXPECT_LT(memory.peak_bytes.real(), 1.25 * memory.unpadded_bytes.real());
  }
}

TEST(OnnxFiles, AnOpsetOutsideTheRangeIsWarnedOfAtAnyBatch) {
  for (const int64_t opset : {9, 99}) {
    ModelWriter model = with_input("2,3").node("Relu", "x");
    model.opset = opset;
    EXPECT_THAT(model.read({.batch = 4}).warnings, ElementsAre(HasSubstr("opset")));
  }
}

TEST(OnnxFiles, OnlyAModelThatHadBatchNormHidesIt) {
  const auto convolved = [](const std::string& filter, const std::string& bias, const char* out) {
    return with_input("1,4,8,8")
        .weight(filter, {4, 4, 1, 1})
        .weight(bias, {4})
        .weight("v", {4, 1, 1})
        .node("Conv", "x," + filter + "," + bias, out);
  };
  EXPECT_FALSE(
      convolved("conv.weight", "conv.bias", "c").node("Mul", "c,v").read().hides_batch_norm);
  EXPECT_TRUE(convolved("onnx::Conv_20", "onnx::Conv_21", "y").read().hides_batch_norm);
  EXPECT_TRUE(convolved("w", "b", "getitem_3").node("Relu", "getitem_3").read().hides_batch_norm);
  EXPECT_TRUE(convolved("w", "net/bn1/batchnorm/sub:0", "y").read().hides_batch_norm);
  const Graph written_out =
      convolved("w", "b", "c").node("Mul", "c,v", "m").node("Add", "m,v").read();
  EXPECT_TRUE(written_out.hides_batch_norm);
  EXPECT_TRUE(parse_trace(explicit_trace::format(written_out, {}), "t.yaml", {}).hides_batch_norm);
}

TEST(OnnxFiles, AnEmptyTensorMayStandAnywhere) {
  for (const char* type : {"Sub", "MatMul", "Expand", "Gather", "Tile"}) {
    SCOPED_TRACE(type);
    ModelWriter model = with_input("2,8")
                            .weight("e", {2, 0})
                            .weight("one", {})
                            .weight("rows", {0, 8})
                            .list("none", {})
                            .list("twice", {1, 2})
                            .list("same", {2, 1});
    const std::map<std::string, std::string> operands{{"Sub", "one,e"},
                                                      {"MatMul", "e,rows"},
                                                      {"Expand", "e,same"},
                                                      {"Gather", "x,none"},
                                                      {"Tile", "e,twice"}};
    model.node(type, operands.at(type), "r", number("axis", 1))
        .node("Transpose", "r", "t")
        .node("ReduceSum", "t", "s")
        .node("Add", "x,s");
    EXPECT_THAT(result(model.read()), ElementsAre(2, 8));
  }
}

TEST(OnnxFiles, ALongRangeMayDecideAShape) {
  const Graph graph = with_input("5000")
                          .list("zero", {0})
                          .list("one", {1})
                          .node("Shape", "x", "n")
                          .node("Range", "zero,n,one", "r")
                          .node("Sub", "r,one", "less")
                          .node("ReduceMax", "less", "m")
                          .node("Slice", "x,zero,m")
                          .read();
  EXPECT_THAT(result(graph), ElementsAre(4998));
}

TEST(OnnxFiles, ANormGivesItsStatistics) {
  EXPECT_THAT(result(with_input("2,4")
                         .weight("g", {4})
                         .node("LayerNormalization", "x,g", "n,mean,inverse")
                         .node("Mul", "mean,inverse")
                         .read()),
              ElementsAre(2, 1));
}

TEST(OnnxFiles, TheRuntimesFusedOperatorsKeepTheirMacsAndImport) {
  struct Case {
    const char* type;
    const char* inputs;
    std::string attributes;
    Shape shape;
    int64_t macs;
  };
  // 2 examples of 6 tokens, with 16 features in 4 heads.
  constexpr int64_t kProjection = int64_t{2} * 6 * 16 * 16;
  constexpr int64_t kScores = int64_t{2} * 6 * 6 * 16;
  const std::string heads = number("num_heads", 4);
  for (const Case& row : std::vector<Case>{
           {"FusedMatMul", "x,x", number("transB", 1), {2, 6, 6}, kScores},
           {"GemmFastGelu", "x,w,b", "", {2, 6, 16}, kProjection},
           {"SkipLayerNormalization", "x,x,b,b,b", "", {2, 6, 16}, 0},
           {"Attention", "x,qkv", heads, {2, 6, 16}, 3 * kProjection + 2 * kScores},
           {"MultiHeadAttention", "x,x,x,,mask", heads, {2, 6, 16}, 2 * kScores},
           {"GroupQueryAttention",
            "x",
            number("num_heads", 4) + number("kv_num_heads", 2) + number("do_rotary", 1),
            {2, 6, 8},
            kScores},
           {"RotaryEmbedding", "x,mask,angles,angles", "", {2, 6, 16}, 0},
           {"EmbedLayerNormalization", "mask,,w,w,,b,b", "", {2, 6, 16}, 0},
           {"MatMulNBits", "x,w,b", number("K", 16) + number("N", 16), {2, 6, 16}, kProjection}}) {
    SCOPED_TRACE(row.type);
    const Graph graph = with_input("2,6,16")
                            .input("mask", "2,6", ModelWriter::kInt64)
                            .weight("w", {16, 16})
                            .weight("qkv", {16, 48})
                            .weight("b", {16})
                            .weight("angles", {64, 2})
                            .node(row.type, row.inputs, "y", from_runtime() + row.attributes)
                            .read();
    EXPECT_EQ(result(graph), row.shape);
    EXPECT_EQ(macs(graph), row.macs);
    EXPECT_EQ(run(parse_trace(explicit_trace::format(graph, {}), "t.yaml", {})).total.cycles,
              run(graph).total.cycles);
  }
}

}  // namespace
}  // namespace tpusim
