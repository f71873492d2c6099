// What an operator can compute, and what each opcode costs on the vector unit.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tpusim {

// clang-format off
/// The shape of an operator's loops, which decides what attributes it has.
enum class OpKind : uint8_t {
  Matmul, Convolution, Elementwise, Reduction, Pooling, Normalization, Movement, Gather, Scatter,
  Collective, Attention,
};

enum class Opcode : uint8_t {
  Matmul, Conv, Add, Sub, Mul, Div, Mod, Max, Min, Pow, Compare, Logic, Select, Neg, Not, Abs, Sign,
  Round, Square, Cube, Clip, Convert, Dropout, Quantize, Dequantize, Exp, Log, Sqrt, Rsqrt,
  Reciprocal, Sin, Cos, Tan, Arc, Hyperbolic, Erf, Relu, Relu6, LeakyRelu, Prelu, Elu, Softplus,
  Softsign, HardSigmoid, HardSwish, Sigmoid, Tanh, Silu, Mish, Gelu, Rotary, ReduceSum, ReduceMean,
  ReduceMax, ReduceMin, ReduceProd, ReduceNorm, Argmax, MaxPool, AvgPool, BatchNorm, LayerNorm,
  GroupNorm, RmsNorm, Softmax, LogSoftmax, Cumsum, Sort, Reshape, Transpose, Concat, Slice, Pad,
  Broadcast, Copy, Resize, Interpolate, Gather, ScatterAdd, GatherWindows,
  ScatterWindows, AllReduce, AllGather, ReduceScatter, AllToAll, Permute, StopGradient,
  // Only the compiler makes the opcodes below.
  Moments, ReduceDot, AllFinite, CrossEntropy, Momentum, MovingAverage, MovingSquare, SgdStep,
  AdamStep, FlashAttention, Offload, Reload,
};
// clang-format on

/// The operations for each element. The elements counted are the input's for a reduction, each
/// window's for a pooling, and otherwise the result's. A transcendental is one step of the unit
/// that looks up exp, log, tanh, a reciprocal or a reciprocal square root.
struct ElementCost {
  int alu = 0;
  int transcendental = 0;

  bool operator==(const ElementCost&) const = default;
};

/// A reduction, such as a mean, that a normalization must finish before it can continue.
struct Statistic {
  std::string_view name;
  ElementCost cost;
};

/// What an operator's gradient reads besides the gradient of its result.
enum class GradientReads : uint8_t {
  Inputs,
  Others,  ///< Every input except the one whose gradient is computed
  Result,
  Nothing,
  NoWork,  ///< The gradient passes through unchanged
};

struct OpcodeInfo {
  Opcode opcode;
  /// The name in traces and results.
  std::string_view name;
  OpKind kind;
  /// The number of inputs, or 0 for any number, which for an elementwise opcode means two or more.
  int arity;
  ElementCost cost;
  GradientReads gradient_reads = GradientReads::Inputs;
  std::span<const Statistic> statistics;
};

const OpcodeInfo& info(Opcode opcode);

/// The opcodes that a workload may use, which leaves out those that only the compiler makes.
std::span<const OpcodeInfo> workload_opcodes();

/// `name` must be the name of one of workload_opcodes().
Opcode opcode_named(std::string_view name);

}  // namespace tpusim
