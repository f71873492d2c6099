// Quantization. An operator on quantized tensors is read as its float form between a Dequantize and
// a Quantize. One rewrite, multiply_quantized, then serves both these operators and the QDQ form.
#include <utility>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

TensorId requantize(NodeContext& context, DataType type) {
  const Shape scales = context.in_shape(1);
  // Per-block scales do not broadcast, so the result's shape is stated.
  const bool is_along_axis = scales.size() == 1 && scales[0] > 1 && context.in_shape(0) != scales;
  const std::vector<int> axes = is_along_axis ? std::vector{context.axis(1)} : std::vector<int>{};
  return context.retype(context.emit(context.opcode, {context.in(0), context.fixed(context.in(1))},
                                     context.in_shape(0), axes),
                        type);
}

Ids quantize(NodeContext& context) {
  DataType type = context.has(2) ? context.type(context.in(2)) : DataType::Int8;
  if (const int64_t stated = context.integer("output_dtype", 0); stated != 0) {
    type = data_type(stated);
  }
  // Exports from quantization-aware training keep float weights, which a compiler rounds once.
  if (Tensor weights = context.draft.builder.tensor(context.in(0));
      weights.kind == TensorKind::Parameter &&
      !context.draft.hints.node_held.contains(context.in(0))) {
    weights.type = type;
    return {context.draft.add(weights)};
  }
  return {requantize(context, type)};
}

Ids dequantize(NodeContext& context) {
  const DataType scales = context.type(context.in(1));
  const DataType type = is_floating(scales) ? scales : DataType::Float32;
  // A bias is no smaller as int32 than as floats, so it is converted once, at import.
  if (Tensor bias = context.draft.builder.tensor(context.learned(context.in(0)));
      bias.kind == TensorKind::Parameter && bias.type == DataType::Int32) {
    bias.type = type;
    return {context.draft.add(bias)};
  }
  return {requantize(context, type)};
}

/// DynamicQuantizeLinear computes its scale and zero point from the minimum and maximum of the
/// whole tensor.
Ids quantize_dynamically(NodeContext& context) {
  const TensorId x = context.in(0);
  const TensorId most = context.apply("ReduceMax", {x}, {{"keepdims", 0}})[0];
  const TensorId least = context.apply("ReduceMin", {x}, {{"keepdims", 0}})[0];
  const TensorId scale = context.scale(context.map(Opcode::Sub, {most, least}));
  const auto rounded = [&](TensorId id) {
    return context.retype(context.map(Opcode::Quantize, {id, scale}), DataType::Int8);
  };
  return {rounded(x), scale, rounded(least)};
}

/// Dequantizes `x`. The Dequantize operator does not take the layer's name, which is kept for the
/// operator that reads the result.
TensorId as_float(NodeContext& context, TensorId x, TensorId scale) {
  const bool was_named = std::exchange(context.is_named, true);
  const TensorId out = context.emit(Opcode::Dequantize, {context.learned(x), context.fixed(scale)},
                                    context.shape(x));
  context.is_named = was_named;
  return context.retype(out, context.type(scale));
}

/// Dequantizes an input whose scale is the next input.
TensorId as_float(NodeContext& context, size_t input) {
  return as_float(context, context.in(input), context.in(input + 1));
}

TensorId bias(NodeContext& context, size_t input) {
  return context.has(input) ? context.learned(context.in(input)) : kAbsent;
}

/// Lowers a QLinearX node as the float operator X, and quantizes the result.
Ids through_floats(NodeContext& context, Ids operands, size_t result_scale) {
  constexpr std::string_view kPrefix = "QLinear";
  const std::string& type = context.node.type;
  const size_t prefix = type.find(kPrefix);
  const bool is_last = context.integer("channels_last", 0) != 0;
  if (is_last) {
    operands[0] = context.features_first(operands[0]);
  }
  TensorId out =
      context.apply(prefix == std::string::npos ? "Gemm" : type.substr(prefix + kPrefix.size()),
                    std::move(operands))[0];
  if (context.has(result_scale)) {
    const TensorId scale = context.fixed(context.in(result_scale));
    out = context.retype(context.emit(Opcode::Quantize, {out, scale}, context.shape(out)),
                         DataType::Int8);
  }
  return {is_last ? context.features_last(out) : out};
}

Ids quantized_unary(NodeContext& context) {
  return through_floats(context, {as_float(context, 0)}, 3);
}
Ids binary(NodeContext& context) {
  return through_floats(context, {as_float(context, 0), as_float(context, 3)}, 6);
}
Ids quantized_convolution(NodeContext& context) {
  return through_floats(context, {as_float(context, 0), as_float(context, 3), bias(context, 8)}, 6);
}
Ids quantized_gemm(NodeContext& context) {
  return through_floats(context, {as_float(context, 0), as_float(context, 3), bias(context, 6)}, 7);
}
Ids quantized_where(NodeContext& context) {
  return through_floats(context, {context.in(0), as_float(context, 1), as_float(context, 4)}, 7);
}
Ids quantized_concat(NodeContext& context) {
  Ids parts{as_float(context, 2)};
  for (size_t input = 5; input < context.inputs.size(); input += 3) {
    parts.push_back(as_float(context, input));
  }
  return through_floats(context, parts, 0);
}

/// Lowers MatMulInteger or ConvInteger. Zero points fold into the bias, and cost nothing here.
Ids integer_product(NodeContext& context) {
  const TensorId out = context.apply(context.opcode == Opcode::Conv ? "Conv" : "MatMul",
                                     {context.in(0), context.in(1)})[0];
  return {context.retype(out, DataType::Int32)};
}

Ids biased_product(NodeContext& context, TensorId lhs, TensorId rhs, size_t bias_input) {
  const TensorId out = context.apply("MatMul", {lhs, rhs})[0];
  return {context.has(bias_input) ? context.map(Opcode::Add, {out, context.in(bias_input)}) : out};
}

Ids integers_to_float(NodeContext& context) {
  const TensorId lhs = as_float(context, context.in(0), context.in(2));
  return biased_product(context, lhs, as_float(context, context.in(1), context.in(3)), 6);
}

Ids dynamic_product(NodeContext& context) {
  context.is_named = true;
  const Ids rounded = context.apply("DynamicQuantizeLinear", {context.in(0)});
  context.is_named = false;
  const TensorId lhs = as_float(context, rounded[0], rounded[1]);
  return biased_product(context, lhs, as_float(context, 1), 4);
}

/// MatMulNBits: only the weights are quantized, and the file packs several of them into a byte.
Ids packed_weights_product(NodeContext& context) {
  const TensorId weights = context.draft.builder.parameter(
      context.layer + ".weight", {context.integer("K"), context.integer("N")},
      context.integer("bits", 4) <= 4 ? DataType::Int4 : DataType::Int8);
  return biased_product(context, context.in(0), as_float(context, weights, context.in(2)), 5);
}

Ids quantized_attention(NodeContext& context) {
  Ids operands = context.inputs;
  operands.resize(9, kAbsent);
  return context.apply("com.microsoft.Attention", {as_float(context, context.in(0), context.in(3)),
                                                   as_float(context, context.in(1), context.in(4)),
                                                   context.in(2), operands[5], operands[8]});
}

/// DynamicQuantizeLSTM, whose weights are [directions, features, gates].
Ids lstm(NodeContext& context) {
  Ids operands = context.inputs;
  operands.resize(8, kAbsent);
  for (const size_t input : {1, 2}) {
    operands[input] = context.transpose(context.in(input), {0, 2, 1});
  }
  return context.apply("LSTM", operands);
}

}  // namespace

Rules quantized_rules() {
  return {{"QuantizeLinear", quantize, Opcode::Quantize},
          {"DequantizeLinear", dequantize, Opcode::Dequantize},
          {"DynamicQuantizeLinear", quantize_dynamically},
          {"MatMulInteger", integer_product, Opcode::Matmul},
          {"ConvInteger", integer_product, Opcode::Conv},
          {"QLinearMatMul", binary},
          {"QLinearConv", quantized_convolution},
          {"com.microsoft.QuantizeLinear", quantize, Opcode::Quantize},
          {"com.microsoft.DequantizeLinear", dequantize, Opcode::Dequantize},
          {"com.microsoft.QLinearConv", quantized_convolution},
          {"com.microsoft.QGemm", quantized_gemm},
          {"com.microsoft.QLinearAdd", binary},
          {"com.microsoft.QLinearMul", binary},
          {"com.microsoft.QLinearSigmoid", quantized_unary},
          {"com.microsoft.QLinearLeakyRelu", quantized_unary},
          {"com.microsoft.QLinearSoftmax", quantized_unary},
          {"com.microsoft.QLinearAveragePool", quantized_unary},
          {"com.microsoft.QLinearGlobalAveragePool", quantized_unary},
          {"com.microsoft.QLinearWhere", quantized_where},
          {"com.microsoft.QLinearConcat", quantized_concat},
          {"com.microsoft.MatMulIntegerToFloat", integers_to_float},
          {"com.microsoft.DynamicQuantizeMatMul", dynamic_product},
          {"com.microsoft.MatMulNBits", packed_weights_product},
          {"com.microsoft.QAttention", quantized_attention},
          {"com.microsoft.DynamicQuantizeLSTM", lstm}};
}

}  // namespace tpusim::onnx
