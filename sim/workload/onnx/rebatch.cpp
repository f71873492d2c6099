// Changes the batch of a model that was exported at a fixed batch. That batch appears in Reshape
// targets and masks, where it cannot be told from any other size. So the graph is first built as
// exported, and the batch axis is then traced through it.
#include <algorithm>

#include "models/base/integer.h"
#include "sim/workload/onnx/passes.h"
#include "sim/workload/onnx/rules/node_context.h"

namespace tpusim::onnx {
namespace {

using enum OpKind;

/// Where the examples lie in a tensor: along `axis`, `step` elements apart. The axis may also hold
/// other things, such as heads or tokens.
struct BatchAxis {
  int axis = 0;
  int64_t step = 1;

  bool operator==(const BatchAxis&) const = default;
};

class Rebatcher {
 public:
  Rebatcher(const Lowered& lowered, int64_t batch)
      : old_(lowered.graph), hints_(lowered.hints), batch_(batch), builder_(old_.name, batch) {}

  /// Traces the batch axis forward from the inputs. The first attempt assumes that the later inputs
  /// are batched like the first. If that fails, the later inputs are taken to be shared by all
  /// examples, since an input such as a recurrent state may only appear to be batched.
  void trace(int axis) {
    try {
      trace_from(axis, old_.tensors.size());
    } catch (const InputError&) {
      trace_from(axis, 1);
    }
  }

  Graph copy_all() {
    trace_backwards();
    for (const Operator& op : old_.operators) {
      copy(op);
    }
    Graph graph = builder_.finish();
    graph.warnings = old_.warnings;
    return graph;
  }

 private:
  void trace_from(int axis, size_t most_inputs) {
    batch_axes_.clear();
    for (TensorId id = 0; id < std::ssize(old_.tensors) && batch_axes_.size() < most_inputs; ++id) {
      if (old_.tensor(id).kind == TensorKind::Input && rank(id) > std::max(axis, 1) &&
          shape(id)[axis] == old_.batch) {
        batch_axes_[id] = {axis};
      }
    }
    require(!batch_axes_.empty(), "no input has an axis of examples");
    std::optional<BatchAxis> in_recurrence;
    for (const Operator& op : old_.operators) {
      auto place = located([&] { return fmt::format("layer '{}'", op.name); },
                           [&] { return output_batch_axis(op); });
      if (hints_.recurrent_inputs.contains(op.result())) {
        in_recurrence = place;
      } else if (hints_.recurrent_steps.contains(op.result()) && !place && in_recurrence &&
                 in_recurrence->axis == 1) {
        place = in_recurrence;
      }
      if (place) {
        batch_axes_[op.result()] = *place;
      }
    }
  }

  [[nodiscard]] const Shape& shape(TensorId id) const { return old_.tensor(id).shape; }
  [[nodiscard]] int rank(TensorId id) const { return static_cast<int>(shape(id).size()); }

  [[nodiscard]] Shape scaled(TensorId id, int axis) const {
    Shape sizes = shape(id);
    sizes[axis] = checked_mul(sizes[axis] / old_.batch, batch_);
    return sizes;
  }

  [[nodiscard]] Shape new_shape(TensorId id) const {
    return batch_axes_.contains(id) ? scaled(id, batch_axes_.at(id).axis) : shape(id);
  }

  [[nodiscard]] BatchAxis after_reshape(const Operator& op, BatchAxis from) const {
    const Shape& in = shape(op.inputs[0]);
    const Shape& out = shape(op.result());
    const int64_t stride = from.step * span_size(in, from.axis + 1, std::ssize(in));
    std::vector<BatchAxis> fits;
    for (int axis = 0; axis < std::ssize(out); ++axis) {
      const int64_t inner = span_size(out, axis + 1, std::ssize(out));
      if (stride % inner == 0 && inner * out[axis] % (stride * old_.batch) == 0) {
        fits.push_back({axis, stride / inner});
      }
    }
    require(!fits.empty(), "it spreads the examples over several axes");
    // With a batch of 1, several axes of the result could be the batch axis. A leading batch axis
    // stays in front. Any other batch axis moves to an axis of size 1 if there is one, and
    // otherwise avoids the last axis, which holds the features.
    if (from.axis == 0 && in[0] == from.step * old_.batch) {
      return fits.front();
    }
    const auto own = std::find_if(fits.rbegin(), fits.rend(),
                                  [&](BatchAxis place) { return out[place.axis] == 1; });
    if (own != fits.rend()) {
      return *own;
    }
    return fits.back().axis + 1 == std::ssize(out) ? fits.front() : fits.back();
  }

  /// The axis of the output that corresponds to `axis` of an input, or -1 if the operator consumes
  /// that axis.
  [[nodiscard]] int output_axis(const Operator& op, size_t input, int axis) const {
    const auto position = [&](const auto& list, auto item) {
      const auto found = std::ranges::find(list, item);
      return found == list.end() ? -1 : static_cast<int>(found - list.begin());
    };
    const int gained = rank(op.result()) - rank(op.inputs[input]);
    const bool is_listed = position(op.axes(), axis) >= 0;
    switch (op.kind()) {
      case Matmul:
        return position(op.as<MatmulLabels>().out,
                        (input == 0 ? op.as<MatmulLabels>().lhs : op.as<MatmulLabels>().rhs)[axis]);
      case Convolution:
      case Pooling:
        return input == 0 && axis == 0 ? 0 : -1;
      case Reduction:
        return is_listed ? -1
                         : axis - (gained == 0
                                       ? 0
                                       : static_cast<int>(std::ranges::count_if(
                                             op.axes(), [&](int other) { return other < axis; })));
      case Normalization:
        return input == 0 && (!is_listed || op.opcode == Opcode::BatchNorm) ? axis : -1;
      case Gather:
        return input == 1 ? op.axes()[0] + axis
                          : (is_listed ? -1 : axis + (axis > op.axes()[0] ? gained : 0));
      case Scatter:
      case Collective:
      case OpKind::Attention:
        return -1;
      case Elementwise:
        return rank(op.inputs[input]) == 1 && !op.axes().empty() ? op.axes()[0] : axis + gained;
      case Movement:
        return op.opcode == Opcode::Transpose ? position(op.axes(), axis) : axis + gained;
    }
    return -1;
  }

  /// GatherND, GatherElements and as_strided read a table in which the examples lie end to end. If
  /// their fixed indices start with a batch axis, each example is taken to read its own rows.
  [[nodiscard]] std::optional<BatchAxis> own_rows(const Operator& op, BatchAxis table) const {
    const Shape& indices = shape(op.inputs[1]);
    if (table.axis != 0 || table.step == 1 || indices.size() < 2 || indices[0] % old_.batch != 0 ||
        shape(op.inputs[0])[0] != table.step * old_.batch) {
      return {};
    }
    return BatchAxis{0, indices[0] / old_.batch};
  }

  [[nodiscard]] std::optional<BatchAxis> output_batch_axis(const Operator& op) const {
    std::optional<BatchAxis> result;
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      const auto from = batch_axes_.find(op.inputs[input]);
      if (from == batch_axes_.end()) {
        continue;
      }
      if (op.opcode == Opcode::Reshape) {
        return after_reshape(op, from->second);
      }
      // A reduction to a scalar, such as a loss or the extremes that set a quantization scale, has
      // no batch axis.
      if (op.kind() == Reduction && shape(op.result()).empty()) {
        return {};
      }
      const BatchAxis place{output_axis(op, input, from->second.axis), from->second.step};
      if (op.kind() == Gather && input == 0 && place.axis < 0) {
        if (batch_axes_.contains(op.inputs[1])) {
          continue;
        }
        if (const std::optional<BatchAxis> own = own_rows(op, from->second)) {
          return own;
        }
      }
      require(place.axis >= 0 &&
                  shape(op.result())[place.axis] == shape(from->first)[from->second.axis] &&
                  result.value_or(place) == place,
              "it works across the axis that should hold separate examples");
      result = place;
    }
    return result;
  }

  TensorId current(TensorId id) {
    if (!ids_.contains(id)) {
      Tensor tensor = old_.tensor(id);
      tensor.shape = new_shape(id);
      ids_[id] = builder_.add_tensor(tensor);
    }
    return ids_[id];
  }

  /// Resizes a tensor that the exporter has already repeated for each example, such as a mask or a
  /// class token.
  TensorId repeated(TensorId id, int axis) {
    const auto [entry, is_new] = repeats_.try_emplace({id, axis});
    if (is_new) {
      const Tensor& tensor = old_.tensor(id);
      const Opcode opcode = batch_ > old_.batch ? Opcode::Broadcast : Opcode::Slice;
      entry->second =
          tensor.kind == TensorKind::Constant
              ? builder_.constant(tensor.name, scaled(id, axis), tensor.type)
              : builder_.add(
                    {tensor.name + "/rebatch", opcode, MovementAttrs{{axis}}, {current(id)}},
                    scaled(id, axis));
    }
    return entry->second;
  }

  /// The axis along which an input must be repeated for each example, if the input does not depend
  /// on the examples but has to match the result's batch axis.
  [[nodiscard]] std::optional<int> axis_to_repeat(const Operator& op, size_t input) const {
    const TensorId id = op.inputs[input];
    const auto place = batch_axes_.find(op.result());
    for (int axis = 0; place != batch_axes_.end() && !batch_axes_.contains(id) && axis < rank(id);
         ++axis) {
      const bool broadcasts = op.kind() == Elementwise && shape(id)[axis] == 1;
      if (!broadcasts && output_axis(op, input, axis) == place->second.axis) {
        return axis;
      }
    }
    return {};
  }

  /// Traces the batch backwards into operators on a repeated constant, such as the first step from
  /// a zero state, whose work also grows with the batch.
  void trace_backwards() {
    std::map<TensorId, int> readers;
    std::set<TensorId> computed;
    for (const Operator& op : old_.operators) {
      for (const TensorId id : op.inputs) {
        ++readers[id];
      }
      if (op.kind() == Matmul || (op.kind() == Gather && op.axes()[0] == 0) ||
          (op.kind() == Elementwise && computed.contains(op.inputs[0]))) {
        computed.insert(op.result());
      }
    }
    for (auto op = old_.operators.rbegin(); op != old_.operators.rend(); ++op) {
      for (size_t input = 0; input < op->inputs.size(); ++input) {
        const TensorId id = op->inputs[input];
        if (const auto axis = axis_to_repeat(*op, input);
            axis && readers[id] == 1 && computed.contains(id)) {
          batch_axes_[id] = {*axis, batch_axes_.at(op->result()).step};
        }
      }
    }
  }

  void copy(const Operator& op) {
    Operator scaled_op = op;
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      const auto axis = axis_to_repeat(op, input);
      scaled_op.inputs[input] =
          axis ? repeated(op.inputs[input], *axis) : current(op.inputs[input]);
    }
    const TensorId out = builder_.add(std::move(scaled_op), new_shape(op.result()));
    builder_.tensor(out).type = old_.tensor(op.result()).type;
    builder_.tensor(out).is_output = old_.tensor(op.result()).is_output;
    ids_[op.result()] = out;
  }

  const Graph& old_;
  const Hints& hints_;
  int64_t batch_;
  GraphBuilder builder_;
  // The three maps below are keyed by the old graph's tensor ids.
  std::map<TensorId, BatchAxis> batch_axes_;
  std::map<TensorId, TensorId> ids_;
  std::map<std::pair<TensorId, int>, TensorId> repeats_;
};

}  // namespace

bool holds_examples(const Lowered& lowered, int axis) {
  try {
    Rebatcher(lowered, 1).trace(axis);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Graph rebatch(const Lowered& lowered, int axis, int64_t batch) {
  try {
    Rebatcher rebatcher(lowered, batch);
    rebatcher.trace(axis);
    return rebatcher.copy_all();
  } catch (const InputError& error) {
    refuse(
        "cannot change the batch from {} to {}: {}; export the model at that batch, or with a "
        "dynamic one",
        lowered.graph.batch, batch, error.what());
  }
}

}  // namespace tpusim::onnx
