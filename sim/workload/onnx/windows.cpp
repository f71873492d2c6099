// Convolutions and pooling.
#include <algorithm>

#include "models/numerics/integer.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

Integers per_axis(const Site& site, std::string_view name, size_t count, int64_t fallback) {
  const Integers list = site.list(name);
  require(list.empty() || list.size() == count, "'{}' has {} numbers; it needs {}", name,
          list.size(), count);
  return list.empty() ? Integers(count, fallback) : list;
}

bool pads_to_same(const Site& site) {
  const std::string mode = site.text("auto_pad", "NOTSET");
  require(mode.empty() || mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" ||
              mode == "SAME_LOWER",
          "auto_pad is {}; it must be NOTSET, VALID, SAME_UPPER or SAME_LOWER", quote(mode));
  return mode.starts_with("SAME");
}

/// With the explicit padding alone.
std::vector<Window> stated_windows(const Site& site, const Integers& sizes) {
  const size_t count = sizes.size();
  require(site.in_shape(0).size() == count + 2,
          "a window of {} does not fit an input of {}; it needs a size for each spatial axis",
          format_shape(sizes), format_shape(site.in_shape(0)));
  const Integers strides = per_axis(site, "strides", count, 1);
  const Integers dilations = per_axis(site, "dilations", count, 1);
  const Integers pads = per_axis(site, "pads", 2 * count, 0);
  std::vector<Window> windows(count);
  for (size_t axis = 0; axis < count; ++axis) {
    windows[axis] = {sizes[axis], strides[axis], dilations[axis],
                     1,           pads[axis],    pads[axis + count]};
  }
  return windows;
}

std::vector<Window> sliding_windows(const Site& site, const Integers& sizes) {
  std::vector<Window> windows = stated_windows(site, sizes);
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    Window& window = windows[axis];
    const int64_t input = site.in_shape(0)[axis + 2];
    if (pads_to_same(site)) {
      window = pad_same(input, window);
      if (site.text("auto_pad", "") == "SAME_LOWER") {
        std::swap(window.pad_before, window.pad_after);
      }
    } else if (site.integer("ceil_mode", 0) != 0) {
      // A last window that would start in the padding is left out.
      const Window rounded = pad_to_round_up(input, window);
      if ((window_positions(input, rounded) - 1) * window.stride < input + window.pad_before) {
        window = rounded;
      }
    }
  }
  return windows;
}

Integers filter_sizes(const Site& site) {
  const Shape filter = site.in_shape(1);
  require(filter.size() > 2, "the filter is {}; it needs two axes of features and a window",
          format_shape(filter));
  Integers sizes(filter.begin() + 2, filter.end());
  const Integers stated = site.list("kernel_shape");
  require(stated.empty() || stated == sizes, "kernel_shape is {}, but the filter's window is {}",
          format_shape(stated), format_shape(sizes));
  return sizes;
}

/// When it folds batch norm, the dynamo exporter names the new bias for the convolution's input, so
/// two convolutions of one tensor end up with the same bias, even if it fits only one of them.
TensorId bias_of(Site& site, int64_t features) {
  const Shape stored = site.in_shape(2);
  if (stored == Shape{features}) {
    return site.in(2);
  }
  require(site.node.inputs[2] == site.node.inputs[0] + "_bias",
          "the bias is {}; it needs a number for each of {} features", format_shape(stored),
          features);
  if (!std::exchange(site.draft.has_mended_bias, true)) {
    site.draft.builder.warn(
        fmt::format("the exporter gave layer {} the bias of another convolution; each such layer "
                    "is costed with a bias of its own",
                    quote(site.layer)));
  }
  return site.draft.builder.parameter(site.layer + ".bias", {features}, site.type(site.in(2)));
}

Ids convolve(Site& site, std::vector<Window> windows, ConvolutionForm form) {
  GraphBuilder& builder = site.draft.builder;
  const TensorId out = builder.convolution(site.name("conv"), site.in(0), site.in(1),
                                           std::move(windows), site.integer("group", 1), form);
  return {site.has(2) ? builder.elementwise(site.name("bias"), "add",
                                            {out, bias_of(site, site.shape(out)[1])}, 1)
                      : out};
}

Ids convolution(Site& site) {
  return convolve(site, sliding_windows(site, filter_sizes(site)), ConvolutionForm::Forward);
}

Ids transposed_convolution(Site& site) {
  std::vector<Window> windows = stated_windows(site, filter_sizes(site));
  const Integers extra = per_axis(site, "output_padding", windows.size(), 0);
  const Integers wanted = per_axis(site, "output_shape", windows.size(), 0);
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    Window& window = windows[axis];
    window = transposed_window(window, extra[axis]);
    const int64_t input = site.in_shape(0)[axis + 2];
    if (wanted[axis] != 0 || pads_to_same(site)) {
      const int64_t size =
          wanted[axis] != 0 ? wanted[axis] : checked_mul(input, window.input_dilation);
      const int64_t excess = checked_add(window_positions(input, window), -size);
      window.pad_before -= excess / 2;
      window.pad_after -= excess - excess / 2;
    }
  }
  return convolve(site, std::move(windows), ConvolutionForm::Transposed);
}

Ids pool(Site& site) {
  const auto windows = sliding_windows(site, site.list("kernel_shape"));
  const auto reduce = [&](TensorId x) {
    return site.draft.builder.pool(site.name(site.function), site.function, x, windows);
  };
  if (site.node.type == "LpPool") {
    return {site.map("sqrt", {reduce(site.map("square", {site.in(0)}))})};
  }
  const TensorId out = reduce(site.in(0));
  // Finding where each maximum was is a second pass.
  return site.wants(1) ? Ids{out, site.retype(reduce(site.in(0)), DataType::Int32)} : Ids{out};
}

/// The window slides over the features, so they become a spatial axis.
Ids local_response_norm(Site& site) {
  const Shape shape = site.in_shape(0);
  require(shape.size() > 1, "the input is {}; it needs [batch, features, ...]",
          format_shape(shape));
  const TensorId squares =
      site.reshape(site.map("square", {site.in(0)}), {shape[0], 1, shape[1], -1});
  const TensorId sums =
      site.draft.builder.pool(site.name("avg_pool"), "avg_pool", squares,
                              {pad_same(shape[1], {.size = site.integer("size")}), Window{}});
  const TensorId scalar = site.constant({}, site.type(sums));
  const TensorId base = site.map("add", {site.scale(site.reshape(sums, shape)), scalar});
  return {site.map("mul", {site.in(0), site.map("pow", {base, scalar})})};
}

}  // namespace

Rules window_rules() {
  return {{"Conv", convolution},         {"ConvTranspose", transposed_convolution},
          {"MaxPool", pool, "max_pool"}, {"AveragePool", pool, "avg_pool"},
          {"LpPool", pool, "avg_pool"},  {"LRN", local_response_norm}};
}

}  // namespace tpusim::onnx
