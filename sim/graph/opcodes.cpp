#include "sim/graph/opcodes.h"

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

using enum GradientReads;
using enum Opcode;
using Kind = OpKind;

constexpr std::array kMoments{Statistic{"mean", {1}}, Statistic{"variance", {3}}};
constexpr std::array kMeanSquare{Statistic{"mean_square", {2}}};
constexpr std::array kSoftmax{Statistic{"max", {1}}, Statistic{"sum", {3, 1}}};

// The counts come from writing each opcode in the vector unit's operations: a division is a
// reciprocal, a Newton step and a product; sin and erf are polynomials; gelu is its tanh form;
// dropout draws its own random bits; cumsum is a scan in log2(128) + 1 steps; `resize` takes the
// nearest element and `interpolate` weighs four.
// `arc` is an inverse sine, cosine or tangent; `sort` is a bitonic network over 128 lanes, 28
// stages of a comparison and two selections. The unit has no fused multiply-add, so a MAC is 2.
// `gather_windows` and `scatter_windows` are XLA's general forms, whose results may have any shape.
// clang-format off
constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {Matmul, "matmul", Kind::Matmul, 2, {2}},
    {Conv, "conv", Kind::Convolution, 2, {2}},
    {Add, "add", Kind::Elementwise, 0, {1}, NoWork},
    {Sub, "sub", Kind::Elementwise, 2, {1}, NoWork},
    {Mul, "mul", Kind::Elementwise, 0, {1}, Others},
    {Div, "div", Kind::Elementwise, 2, {4, 1}},
    {Mod, "mod", Kind::Elementwise, 2, {7, 1}},
    {Max, "max", Kind::Elementwise, 0, {1}},
    {Min, "min", Kind::Elementwise, 0, {1}},
    {Pow, "pow", Kind::Elementwise, 2, {6, 2}},
    {Compare, "compare", Kind::Elementwise, 2, {1}},
    {Logic, "logic", Kind::Elementwise, 2, {1}},
    {Select, "select", Kind::Elementwise, 3, {1}, Others},
    {Neg, "neg", Kind::Elementwise, 1, {1}, NoWork},
    {Not, "not", Kind::Elementwise, 1, {1}},
    {Abs, "abs", Kind::Elementwise, 1, {1}},
    {Sign, "sign", Kind::Elementwise, 1, {3}},
    {Round, "round", Kind::Elementwise, 1, {2}},
    {Square, "square", Kind::Elementwise, 1, {1}},
    {Cube, "cube", Kind::Elementwise, 1, {2}},
    {Clip, "clip", Kind::Elementwise, 1, {2}, Result},
    {Convert, "convert", Kind::Elementwise, 1, {0}, NoWork},
    {Dropout, "dropout", Kind::Elementwise, 1, {12}, Nothing},
    {Quantize, "quantize", Kind::Elementwise, 2, {6}},
    {Dequantize, "dequantize", Kind::Elementwise, 2, {2}},
    {Exp, "exp", Kind::Elementwise, 1, {1, 1}, Result},
    {Log, "log", Kind::Elementwise, 1, {1, 1}},
    {Sqrt, "sqrt", Kind::Elementwise, 1, {4, 1}, Result},
    {Rsqrt, "rsqrt", Kind::Elementwise, 1, {3, 1}, Result},
    {Reciprocal, "reciprocal", Kind::Elementwise, 1, {3, 1}, Result},
    {Sin, "sin", Kind::Elementwise, 1, {16}},
    {Cos, "cos", Kind::Elementwise, 1, {16}},
    {Tan, "tan", Kind::Elementwise, 1, {24, 1}},
    {Arc, "arc", Kind::Elementwise, 1, {16, 1}},
    {Hyperbolic, "hyperbolic", Kind::Elementwise, 1, {6, 2}},
    {Erf, "erf", Kind::Elementwise, 1, {14, 1}},
    {Relu, "relu", Kind::Elementwise, 1, {1}, Result},
    {Relu6, "relu6", Kind::Elementwise, 1, {2}, Result},
    {LeakyRelu, "leaky_relu", Kind::Elementwise, 1, {3}, Result},
    {Prelu, "prelu", Kind::Elementwise, 2, {3}},
    {Elu, "elu", Kind::Elementwise, 1, {5, 1}, Result},
    {Softplus, "softplus", Kind::Elementwise, 1, {6, 2}},
    {Softsign, "softsign", Kind::Elementwise, 1, {6, 1}},
    {HardSigmoid, "hard_sigmoid", Kind::Elementwise, 1, {4}},
    {HardSwish, "hard_swish", Kind::Elementwise, 1, {5}},
    {Sigmoid, "sigmoid", Kind::Elementwise, 1, {3, 1}, Result},
    {Tanh, "tanh", Kind::Elementwise, 1, {1, 1}, Result},
    {Silu, "silu", Kind::Elementwise, 1, {4, 1}},
    {Mish, "mish", Kind::Elementwise, 1, {8, 3}},
    {Gelu, "gelu", Kind::Elementwise, 1, {8, 1}},
    {Rotary, "rotary", Kind::Elementwise, 3, {4}, Others},
    {ReduceSum, "reduce_sum", Kind::Reduction, 1, {1}, Nothing},
    {ReduceMean, "reduce_mean", Kind::Reduction, 1, {1}, Nothing},
    {ReduceMax, "reduce_max", Kind::Reduction, 1, {1}},
    {ReduceMin, "reduce_min", Kind::Reduction, 1, {1}},
    {ReduceProd, "reduce_prod", Kind::Reduction, 1, {1}},
    {ReduceNorm, "reduce_norm", Kind::Reduction, 1, {2}},
    {Argmax, "argmax", Kind::Reduction, 1, {3}},
    {MaxPool, "max_pool", Kind::Pooling, 1, {1}},
    {AvgPool, "avg_pool", Kind::Pooling, 1, {1}, Nothing},
    {BatchNorm, "batch_norm", Kind::Normalization, 0, {2}},
    {LayerNorm, "layer_norm", Kind::Normalization, 0, {4}, Inputs, kMoments},
    {GroupNorm, "group_norm", Kind::Normalization, 0, {4}, Inputs, kMoments},
    {RmsNorm, "rms_norm", Kind::Normalization, 0, {2}, Inputs, kMeanSquare},
    {Softmax, "softmax", Kind::Normalization, 0, {3, 1}, Result, kSoftmax},
    {LogSoftmax, "log_softmax", Kind::Normalization, 0, {2}, Result, kSoftmax},
    {Cumsum, "cumsum", Kind::Normalization, 0, {8}, Nothing},
    {Sort, "sort", Kind::Normalization, 0, {84}},
    {Reshape, "reshape", Kind::Movement, 1, {0}},
    {Transpose, "transpose", Kind::Movement, 1, {0}},
    {Concat, "concat", Kind::Movement, 0, {0}},
    {Slice, "slice", Kind::Movement, 1, {0}},
    {Pad, "pad", Kind::Movement, 1, {1}},
    {Broadcast, "broadcast", Kind::Movement, 1, {0}},
    {Copy, "copy", Kind::Movement, 1, {0}},
    {Resize, "resize", Kind::Movement, 1, {0}},
    {Interpolate, "interpolate", Kind::Movement, 1, {7}},
    {Gather, "gather", Kind::Gather, 2, {0}},
    {ScatterAdd, "scatter_add", Kind::Scatter, 2, {1}},
    {GatherWindows, "gather_windows", Kind::Gather, 2, {0}},
    {ScatterWindows, "scatter_windows", Kind::Scatter, 2, {1}},
    {AllReduce, "all_reduce", Kind::Collective, 0, {0}},
    {AllGather, "all_gather", Kind::Collective, 1, {0}},
    {ReduceScatter, "reduce_scatter", Kind::Collective, 1, {0}},
    {AllToAll, "all_to_all", Kind::Collective, 1, {0}},
    {Permute, "permute", Kind::Collective, 1, {0}},
    {StopGradient, "stop_gradient", Kind::Elementwise, 1, {0}, NoWork},
    {Moments, "moments", Kind::Reduction, 1, {3}},
    {ReduceDot, "reduce_dot", Kind::Reduction, 0, {4}},
    {AllFinite, "all_finite", Kind::Reduction, 1, {3}},
    {CrossEntropy, "cross_entropy", Kind::Normalization, 0, {6, 1}, Inputs, kSoftmax},
    {Momentum, "momentum", Kind::Elementwise, 2, {2}},
    {MovingAverage, "moving_average", Kind::Elementwise, 2, {3}},
    {MovingSquare, "moving_square", Kind::Elementwise, 2, {4}},
    {SgdStep, "sgd_step", Kind::Elementwise, 2, {2}},
    {AdamStep, "adam_step", Kind::Elementwise, 3, {10, 2}},
    {FlashAttention, "flash_attention", Kind::Attention, 0, {0}},
    {Offload, "offload", Kind::Collective, 1, {0}},
    {Reload, "reload", Kind::Collective, 1, {0}},
});
// clang-format on

static_assert(std::ranges::all_of(kOpcodes,
                                  [](const OpcodeInfo& row) {
                                    return &row == &kOpcodes[static_cast<size_t>(row.opcode)];
                                  }),
              "the rows must stand in the order of Opcode");

}  // namespace

const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

std::span<const OpcodeInfo> workload_opcodes() {
  return std::span(kOpcodes).first(static_cast<size_t>(Moments));
}

Opcode opcode_named(std::string_view name) {
  return std::ranges::find(kOpcodes, name, &OpcodeInfo::name)->opcode;
}

}  // namespace tpusim
