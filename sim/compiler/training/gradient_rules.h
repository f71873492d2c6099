// Reverse-mode differentiation, by a rule for each kind of operator.
#pragma once

#include <vector>

#include "sim/graph/editor.h"
#include "sim/graph/graph.h"

namespace tpusim {

inline constexpr TensorId kNoGradient = -1;

/// Marks the tensors in `wanted` and the floating-point tensors that depend on them, other than
/// through a `stop_gradient`. Gradients flow back only through these tensors.
std::vector<bool> find_differentiable(const Graph& graph, const std::vector<TensorId>& wanted);

/// Appends the backward operators of the forward phase. `gradients` holds each tensor's gradient so
/// far. On entry it holds the gradients from the loss, and any running sum to which a parameter's
/// gradient is added in place. On return it holds the gradient of each tensor in `wanted` that the
/// loss depends on. Batch norm takes its statistics over the devices of `sync_batch_norm`. With
/// `saves_masks`, dropout saves its mask and max pooling its indices, as in PyTorch.
void add_backward(Graph& graph, const std::vector<TensorId>& wanted, const Mesh& sync_batch_norm,
                  bool saves_masks, std::vector<TensorId>& gradients);

/// The inputs of a batch norm that works from the batch's own statistics.
enum BatchNormInput : size_t { Values, Scale, Shift, Moments };

class GradientRules {
 public:
  /// `from_result` is the gradient of the operator's result.
  GradientRules(GraphEditor& editor, const Operator& op, TensorId from_result,
                const Mesh& sync_batch_norm)
      : editor_(editor), op_(op), from_result_(from_result), sync_batch_norm_(sync_batch_norm) {}

  /// Appends the operators that give the gradient of an input, in its shape and type.
  TensorId gradient(size_t input, bool is_weights);

 private:
  TensorId of_matmul();
  TensorId of_convolution();
  TensorId of_elementwise();
  TensorId of_batch_norm();
  TensorId of_normalization();
  TensorId of_reduction();
  TensorId of_movement();
  TensorId of_attention();
  TensorId of_collective();

  /// A copy of the operator, marked as a gradient, whose inputs are the result's gradient and the
  /// tensors that `gradient_reads` names.
  [[nodiscard]] Operator reversed(GradientReads gradient_reads) const;
  /// Sums a gradient over the axes along which the input was broadcast.
  TensorId summed(Opcode opcode, std::vector<TensorId> inputs);

  GraphEditor& editor_;
  const Operator& op_;
  TensorId from_result_;
  const Mesh& sync_batch_norm_;
  TensorId batch_norm_sums_ = kNoGradient;
  /// For attention: each row's log-sum-exp, and the first result of each of the two backward
  /// kernels.
  TensorId row_sums_ = kNoGradient;
  std::array<TensorId, 2> kernels_{kNoGradient, kNoGradient};

  // The input whose gradient is being built.
  size_t index_ = 0;
  Tensor input_;
  std::string name_;
};

}  // namespace tpusim
