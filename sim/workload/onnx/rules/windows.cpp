// Convolutions and pooling.
#include <algorithm>

#include "models/base/integer.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

Integers per_axis(const NodeContext& context, std::string_view name, size_t count,
                  int64_t fallback) {
  const Integers list = context.list(name);
  require(list.empty() || list.size() == count, "'{}' has {} numbers; it needs {}", name,
          list.size(), count);
  return list.empty() ? Integers(count, fallback) : list;
}

bool pads_to_same(const NodeContext& context) {
  const std::string mode = context.text("auto_pad", "NOTSET");
  require(mode.empty() || mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" ||
              mode == "SAME_LOWER",
          "auto_pad is {}; it must be NOTSET, VALID, SAME_UPPER or SAME_LOWER", quote(mode));
  return mode.starts_with("SAME");
}

/// The node's windows with only their explicit padding, before `auto_pad` and `ceil_mode` are
/// applied.
std::vector<Window> stated_windows(const NodeContext& context, const Integers& sizes) {
  const size_t count = sizes.size();
  require(context.in_shape(0).size() == count + 2,
          "a window of {} does not fit an input of {}; it needs a size for each spatial axis",
          format_shape(sizes), format_shape(context.in_shape(0)));
  const Integers strides = per_axis(context, "strides", count, 1);
  const Integers dilations = per_axis(context, "dilations", count, 1);
  const Integers pads = per_axis(context, "pads", 2 * count, 0);
  std::vector<Window> windows(count);
  for (size_t axis = 0; axis < count; ++axis) {
    windows[axis] = {sizes[axis], strides[axis], dilations[axis],
                     1,           pads[axis],    pads[axis + count]};
  }
  return windows;
}

std::vector<Window> sliding_windows(const NodeContext& context, const Integers& sizes) {
  std::vector<Window> windows = stated_windows(context, sizes);
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    Window& window = windows[axis];
    const int64_t input = context.in_shape(0)[axis + 2];
    if (pads_to_same(context)) {
      window = pad_same(input, window);
      if (context.text("auto_pad", "") == "SAME_LOWER") {
        std::swap(window.pad_before, window.pad_after);
      }
    } else if (context.integer("ceil_mode", 0) != 0) {
      // A last window that would start in the padding is left out.
      const Window rounded = pad_to_round_up(input, window);
      if ((window_positions(input, rounded) - 1) * window.stride < input + window.pad_before) {
        window = rounded;
      }
    }
  }
  return windows;
}

Integers filter_sizes(const NodeContext& context) {
  const Shape filter = context.in_shape(1);
  require(filter.size() > 2, "the filter is {}; it needs two axes of features and a window",
          format_shape(filter));
  Integers sizes(filter.begin() + 2, filter.end());
  const Integers stated = context.list("kernel_shape");
  require(stated.empty() || stated == sizes, "kernel_shape is {}, but the filter's window is {}",
          format_shape(stated), format_shape(sizes));
  return sizes;
}

/// When the dynamo exporter folds a batch norm, it names the new bias after the convolution's
/// input. So two convolutions of one tensor end up with the same bias, even if it fits only one of
/// them.
TensorId bias_of(NodeContext& context, int64_t features) {
  const Shape stored = context.in_shape(2);
  if (stored == Shape{features}) {
    return context.in(2);
  }
  require(context.node.inputs[2] == context.node.inputs[0] + "_bias",
          "the bias is {}; it needs a number for each of {} features", format_shape(stored),
          features);
  context.draft.warnings.insert(
      "the exporter gave a convolution the bias of another; each such layer is costed with a bias "
      "of its own");
  return context.draft.builder.parameter(context.layer + ".bias", {features},
                                         context.type(context.in(2)));
}

Ids convolve(NodeContext& context, std::vector<Window> windows, ConvolutionForm form) {
  GraphBuilder& builder = context.draft.builder;
  const TensorId out = builder.convolution(context.name("conv"), context.in(0), context.in(1),
                                           std::move(windows), context.integer("group", 1), form);
  return {context.has(2) ? builder.elementwise(context.name("bias"), Opcode::Add,
                                               {out, bias_of(context, context.shape(out)[1])}, 1)
                         : out};
}

Ids convolution(NodeContext& context) {
  return convolve(context, sliding_windows(context, filter_sizes(context)),
                  ConvolutionForm::Forward);
}

Ids transposed_convolution(NodeContext& context) {
  std::vector<Window> windows = stated_windows(context, filter_sizes(context));
  const Integers extra = per_axis(context, "output_padding", windows.size(), 0);
  const Integers wanted = per_axis(context, "output_shape", windows.size(), 0);
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    Window& window = windows[axis];
    window = transposed_window(window, extra[axis]);
    const int64_t input = context.in_shape(0)[axis + 2];
    if (wanted[axis] != 0 || pads_to_same(context)) {
      const int64_t size =
          wanted[axis] != 0 ? wanted[axis] : checked_mul(input, window.input_dilation);
      const int64_t excess = checked_add(window_positions(input, window), -size);
      window.pad_before -= excess / 2;
      window.pad_after -= excess - excess / 2;
    }
  }
  return convolve(context, std::move(windows), ConvolutionForm::Transposed);
}

Ids pool(NodeContext& context) {
  const auto windows = sliding_windows(context, context.list("kernel_shape"));
  const auto reduce = [&](TensorId x) {
    return context.draft.builder.pool(context.name(context.opcode), context.opcode, x, windows);
  };
  if (context.node.type == "LpPool") {
    return {context.map(Opcode::Sqrt, {reduce(context.map(Opcode::Square, {context.in(0)}))})};
  }
  const TensorId out = reduce(context.in(0));
  // Finding the index of each maximum takes a second pass.
  return context.wants(1) ? Ids{out, context.retype(reduce(context.in(0)), DataType::Int32)}
                          : Ids{out};
}

/// LRN sums squares over a window of features. That sum is computed as the difference of two
/// running sums.
Ids local_response_norm(NodeContext& context) {
  const TensorId squares = context.map(Opcode::Square, {context.in(0)});
  const TensorId running =
      context.draft.builder.normalize(context.name("cumsum"), Opcode::Cumsum, {squares}, {1});
  const TensorId sums = context.map(Opcode::Sub, {running, running});
  const TensorId scalar = context.constant({}, context.type(sums));
  const TensorId base = context.map(Opcode::Add, {context.scale(sums), scalar});
  return {context.map(Opcode::Mul, {context.in(0), context.map(Opcode::Pow, {base, scalar})})};
}

}  // namespace

Rules window_rules() {
  return {{"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"MaxPool", pool, Opcode::MaxPool},
          {"AveragePool", pool, Opcode::AvgPool},
          {"LpPool", pool, Opcode::AvgPool},
          {"LRN", local_response_norm}};
}

}  // namespace tpusim::onnx
