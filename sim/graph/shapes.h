// The shape rules of each kind of operator. They throw InputError without a location, which the
// caller adds.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// Refuses a size below 1, and a tensor whose size in bytes would overflow.
void check_shape(const Shape& shape);

/// Negative axes count from the end.
int resolve_axis(int64_t axis, const Shape& shape);
std::vector<int> resolve_axes(std::span<const int64_t> axes, const Shape& shape);

Shape broadcast_shape(const Shape& lhs, const Shape& rhs);

/// The labels of NumPy's matmul: leading dimensions are batches and broadcast.
MatmulLabels matmul_labels(const Shape& lhs, const Shape& rhs);
/// Parses an einsum equation such as "bmk,kn->bmn".
MatmulLabels parse_equation(std::string_view equation);

/// The number of positions that a window takes along an axis, rounded down as in the frameworks.
int64_t window_positions(int64_t input, const Window& window);
/// Pads so that the output is ceil(input / stride). If the padding is odd, the extra element goes
/// after the input, as in TensorFlow.
Window pad_same(int64_t input, Window window);
/// Adds the padding after the input that makes the output size round up.
Window pad_to_round_up(int64_t input, Window window);
/// The sliding window of a transposed convolution, given the window of the forward convolution.
Window transposed_window(const Window& forward, int64_t output_padding);

/// The axes over which batch norm takes its statistics: all but the feature axis.
std::vector<int> batch_norm_axes(const Shape& values);

Shape reduction_shape(const Shape& input, std::span<const int> axes, bool keep_axes);
/// One size of `target` may be -1, and is then inferred.
Shape reshaped(const Shape& input, Shape target);

/// The shape of an operator's first result, for any operator that a workload may have. Where the
/// inputs and attributes do not determine the shape, as for a reshape, it is `stated`, provided
/// that the operator can produce that shape.
Shape result_shape(const Graph& graph, const Operator& op, const Shape& stated);

/// Refuses an operator whose first result does not have the shape that result_shape() gives.
void check_operator(const Graph& graph, const Operator& op);

}  // namespace tpusim
