// The one graph that every reader produces and every compiler pass transforms.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/numerics/data_type.h"
#include "sim/graph/phase.h"

namespace tpusim {

using Shape = std::vector<int64_t>;
using TensorId = int;

enum class TensorKind : uint8_t {
  Input,      ///< Given by the host for each step
  Parameter,  ///< Learned, and counted among the model's parameters
  Constant,   ///< Stored with the model but not learned: running statistics, masks, tables
  Activation,
  Gradient,  ///< Of a parameter; this and the next are made by the compiler
  OptimizerState,
};

/// Shapes are logical. Images are [batch, features, spatial...]; the compiler picks the order
/// in memory.
struct Tensor {
  std::string name;
  Shape shape;
  DataType type = DataType::BFloat16;
  TensorKind kind = TensorKind::Activation;
  /// A result of the graph. A tensor that no operator reads is one whether or not this is set.
  bool is_output = false;
  /// Set by the compiler on the new value of a tensor that is updated in place.
  TensorId replaces = -1;
};

enum class OpKind : uint8_t {
  Matmul,       ///< Two inputs, by `labels`
  Convolution,  ///< Two inputs, by `form`, `windows` and `groups`
  Elementwise,  ///< Inputs broadcast as in NumPy, or along `axes[0]` if they have rank 1 and it is
                ///< set
  Reduction,    ///< Over `axes`, which the output keeps with size 1 or drops
  Pooling,      ///< A reduction over `windows`
  Normalization,  ///< Statistics over `axes`; inputs after the first are scales, shifts and the
                  ///< like
  Movement,       ///< Rearranges without arithmetic; a transpose has its permutation in `axes`
  Gather,         ///< Inputs: a table and indices
  Scatter,        ///< Inputs: updates and indices; the output is the table that they are added to
  Collective,     ///< Sums its inputs over the replicas, in place; made by the compiler
};

/// One spatial axis of a convolution or pooling.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// The distance between input elements once zeros are put between them.
  int64_t input_dilation = 1;
  /// Of the dilated input. Negative padding crops.
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  bool operator==(const Window&) const = default;
};

/// With B examples, C input features, O output features and G groups:
enum class ConvolutionForm : uint8_t {
  /// [B, C, in...] * [O, C/G, window...] -> [B, O, out...]
  Forward,
  /// [B, C, in...] * [C, O/G, window...] -> [B, O, out...]. The gradient of a forward convolution's
  /// input. The windows describe the equivalent sliding window, so its stride is `input_dilation`.
  Transposed,
  /// [B, C, in...] * [B, O, out...] -> [O, C/G, window...], with the forward convolution's windows.
  /// The sum runs over the examples, so the groups are batch groups.
  FilterGradient,
};

/// A letter for each dimension of a matmul's tensors, as in einsum: "bmk", "kn", "bmn". A letter
/// has one size wherever it stands, at most once in a tensor, and in at least two tensors unless
/// its size is 1.
struct MatmulLabels {
  std::string lhs;
  std::string rhs;
  std::string out;

  bool operator==(const MatmulLabels&) const = default;
};

struct Operator {
  std::string name;
  OpKind kind = OpKind::Elementwise;
  /// "matmul", "conv", or a row of the table in functions.h.
  std::string function;
  std::vector<TensorId> inputs;
  TensorId output = -1;

  MatmulLabels labels;
  ConvolutionForm form = ConvolutionForm::Forward;
  std::vector<Window> windows;
  int64_t groups = 1;
  std::vector<int> axes;
  /// Set by the compiler on the reductions that it splits off a normalization: which of the
  /// function's statistics this one is.
  int statistic = -1;
  Phase phase = Phase::Forward;
  /// Computes the gradient of `function`. The first input is the gradient of its result.
  bool is_gradient = false;
};

/// Operators stand in an order in which they can run.
struct Graph {
  std::string name;
  /// Examples in one run of the graph.
  int64_t batch = 1;
  /// Tokens that one run takes in or generates, over all examples; 0 unless it is a language model.
  int64_t tokens = 0;
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  /// What the reader wants the user to know.
  std::vector<std::string> warnings;

  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors[static_cast<size_t>(id)]; }
  Tensor& tensor(TensorId id) { return tensors[static_cast<size_t>(id)]; }
};

/// Throws std::overflow_error rather than wrap, as do the counts below.
int64_t element_count(const Shape& shape);

/// Useful multiply-accumulates; zero except for matmuls and convolutions. As in PyTorch's count,
/// a tap on padding is useful and a tap between the elements of a dilated input is not.
int64_t useful_macs(const Graph& graph, const Operator& op);

int64_t parameter_count(const Graph& graph);

/// "8x3x224x224", or "scalar".
std::string format_shape(const Shape& shape);

}  // namespace tpusim
