// Changes the batch of a model that was exported at a fixed batch. That batch appears in Reshape
// targets and masks, where it cannot be told from any other size. So the graph is first built as
// exported, and the batch axis is then traced through it.
#include <algorithm>

#include "models/base/integer.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"
#include "sim/workload/onnx/rules/node_context.h"

namespace tpusim::onnx {
namespace {

using enum OpKind;

constexpr std::string_view kMixesExamples =
    "it works across the axis that should hold separate examples";

/// Where the examples lie in a tensor: along `axis`, `step` elements apart. The axis may also hold
/// other things, such as heads or tokens.
struct BatchAxis {
  int axis = 0;
  int64_t step = 1;
  /// An input from which the examples come.
  TensorId origin = -1;
};

/// A tensor has two batch axes if it pairs every example of one input with every example of
/// another, as the scores of a model with two towers do.
using BatchAxes = std::vector<BatchAxis>;

/// The batch axis of each input that has one.
using BatchedInputs = std::map<TensorId, int>;

class Rebatcher {
 public:
  Rebatcher(const Lowered& lowered, int64_t batch)
      : old_(lowered.graph), hints_(lowered.hints), batch_(batch), builder_(old_.name, batch) {}

  /// Traces the batch axis forward from the inputs, and returns the inputs that were taken to have
  /// it. The first attempt assumes that the later inputs are batched like the first. If that fails,
  /// only the first is batched, since an input such as a mask may only appear to be batched.
  BatchedInputs trace(int axis) {
    BatchedInputs inputs;
    for (TensorId id = 0; id < std::ssize(old_.tensors); ++id) {
      if (rank(id) > std::max(axis, 1) && may_hold_examples(id, axis)) {
        inputs[id] = axis;
      }
    }
    require(!inputs.empty(), "no input has an axis of examples");
    if (!traces_from(inputs)) {
      inputs.erase(std::next(inputs.begin()), inputs.end());
      trace_from(inputs);
    }
    return inputs;
  }

  /// Also batches each other input that has an axis along which no layer mixes examples, such as a
  /// vector of lengths, or a recurrent state of [layers, batch, features].
  void trace_other_inputs(BatchedInputs inputs) {
    for (TensorId id = 0; id < std::ssize(old_.tensors); ++id) {
      // The last axis of a matrix holds its features.
      for (int axis = 0; axis < std::max(1, rank(id) - 1) && !inputs.contains(id); ++axis) {
        if (may_hold_examples(id, axis)) {
          inputs[id] = axis;
          if (!traces_from(inputs)) {
            inputs.erase(id);
          }
        }
      }
    }
    trace_from(inputs);
  }

  Graph copy_all() {
    trace_backwards();
    for (const Operator& op : old_.operators) {
      copy(op);
    }
    Graph graph = builder_.finish();
    graph.warnings = old_.warnings;
    for (TensorId id = 0; id < std::ssize(old_.tensors); ++id) {
      if (old_.batch > 1 && may_hold_examples(id, 0) && batch_axes_[id].empty()) {
        graph.warnings.push_back(fmt::format(
            "input {} keeps its shape under --batch, since a layer works across its first axis",
            quote(old_.tensor(id).name)));
      }
    }
    return graph;
  }

 private:
  [[nodiscard]] bool may_hold_examples(TensorId id, int axis) const {
    return old_.tensor(id).kind == TensorKind::Input && axis < rank(id) &&
           shape(id)[axis] == old_.batch;
  }

  bool traces_from(const BatchedInputs& inputs) {
    try {
      trace_from(inputs);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }

  void trace_from(const BatchedInputs& inputs) {
    batch_axes_.assign(old_.tensors.size(), {});
    for (const auto& [id, axis] : inputs) {
      batch_axes_[id] = {{.axis = axis, .origin = id}};
    }
    BatchAxes in_recurrence;
    for (const Operator& op : old_.operators) {
      BatchAxes& places = batch_axes_[op.result()];
      places = located([&] { return fmt::format("layer '{}'", op.name); },
                       [&] { return output_batch_axes(op); });
      if (hints_.recurrent_inputs.contains(op.result())) {
        in_recurrence = places;
      } else if (hints_.recurrent_steps.contains(op.result()) && places.empty() &&
                 in_recurrence.size() == 1 && in_recurrence[0].axis == 1) {
        places = in_recurrence;
      }
    }
  }

  [[nodiscard]] const Shape& shape(TensorId id) const { return old_.tensor(id).shape; }
  [[nodiscard]] int rank(TensorId id) const { return static_cast<int>(shape(id).size()); }

  [[nodiscard]] Shape scaled(TensorId id, const BatchAxes& places) const {
    Shape sizes = shape(id);
    for (const BatchAxis& place : places) {
      sizes[place.axis] = checked_mul(sizes[place.axis] / old_.batch, batch_);
    }
    return sizes;
  }

  [[nodiscard]] Shape new_shape(TensorId id) const { return scaled(id, batch_axes_[id]); }

  [[nodiscard]] BatchAxis after_reshape(const Operator& op, BatchAxis from) const {
    const Shape& in = shape(op.inputs[0]);
    const Shape& out = shape(op.result());
    const int64_t stride = from.step * span_size(in, from.axis + 1, std::ssize(in));
    std::vector<BatchAxis> fits;
    for (int axis = 0; axis < std::ssize(out); ++axis) {
      const int64_t inner = span_size(out, axis + 1, std::ssize(out));
      if (stride % inner == 0 && inner * out[axis] % (stride * old_.batch) == 0) {
        fits.push_back({axis, stride / inner, from.origin});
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
    return BatchAxis{0, indices[0] / old_.batch, table.origin};
  }

  /// Where the examples along `from`, an axis of an input, lie in the result. Returns nothing if
  /// the result may do without them.
  [[nodiscard]] std::optional<BatchAxis> follow(const Operator& op, size_t input,
                                                BatchAxis from) const {
    if (op.opcode == Opcode::Reshape) {
      return after_reshape(op, from);
    }
    // A reduction to a scalar, such as a loss or the extremes that set a quantization scale, has no
    // batch axis.
    if (op.kind() == Reduction && shape(op.result()).empty()) {
      return {};
    }
    const BatchAxis place{output_axis(op, input, from.axis), from.step, from.origin};
    if (op.kind() == Gather && input == 0 && place.axis < 0) {
      if (!batch_axes_[op.inputs[1]].empty()) {
        return {};
      }
      if (const std::optional<BatchAxis> own = own_rows(op, from)) {
        return own;
      }
    }
    // The scores of pairs may be normalized or reduced over either input's examples.
    if (place.axis < 0 && input == 0 && batch_axes_[op.inputs[0]].size() > 1 &&
        (op.kind() == Normalization || op.kind() == Reduction)) {
      return op.kind() == Normalization ? std::optional(from) : std::nullopt;
    }
    require(place.axis >= 0 && shape(op.result())[place.axis] == shape(op.inputs[input])[from.axis],
            "{}", kMixesExamples);
    return place;
  }

  /// Whether the operator pairs the examples of one operand with those of another: no operand has a
  /// fixed size along a batch axis of the result. At a batch of 1, any axis of size 1 would pass
  /// for such an axis, so only a matmul can pair examples then.
  [[nodiscard]] bool pairs_examples(const Operator& op, const BatchAxes& places) const {
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      if (!axes_to_repeat(op, input, places).empty() && !batch_axes_[op.inputs[input]].empty()) {
        return false;
      }
    }
    return op.kind() == Matmul || old_.batch > 1 ||
           std::ranges::any_of(
               op.inputs, [&](TensorId id) { return batch_axes_[id].size() == places.size(); });
  }

  [[nodiscard]] BatchAxes output_batch_axes(const Operator& op) const {
    BatchAxes places;
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      for (const BatchAxis& from : batch_axes_[op.inputs[input]]) {
        const std::optional<BatchAxis> place = follow(op, input, from);
        if (!place) {
          continue;
        }
        const auto same = std::ranges::find(places, place->axis, &BatchAxis::axis);
        if (same != places.end()) {
          require(same->step == place->step, "{}", kMixesExamples);
        } else {
          require(std::ranges::count(places, place->origin, &BatchAxis::origin) == 0, "{}",
                  kMixesExamples);
          places.push_back(*place);
        }
      }
    }
    require(places.size() < 2 || pairs_examples(op, places), "{}", kMixesExamples);
    return places;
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
  TensorId repeated(TensorId id, const BatchAxes& places) {
    std::vector<int> axes(places.size());
    std::ranges::transform(places, axes.begin(), &BatchAxis::axis);
    const auto [entry, is_new] = repeats_.try_emplace({id, axes});
    if (is_new) {
      const Tensor& tensor = old_.tensor(id);
      const Opcode opcode = batch_ > old_.batch ? Opcode::Broadcast : Opcode::Slice;
      entry->second =
          tensor.kind == TensorKind::Constant
              ? builder_.constant(tensor.name, scaled(id, places), tensor.type)
              : builder_.add({tensor.name + "/rebatch", opcode, MovementAttrs{axes}, {current(id)}},
                             scaled(id, places));
      builder_.tensor(entry->second).mask = tensor.mask;
    }
    return entry->second;
  }

  /// The axes along which an input must be repeated for each example: those that hold no examples,
  /// but have to match one of `places`, the result's batch axes.
  [[nodiscard]] BatchAxes axes_to_repeat(const Operator& op, size_t input,
                                         const BatchAxes& places) const {
    const TensorId id = op.inputs[input];
    BatchAxes axes;
    for (int axis = 0; op.opcode != Opcode::Reshape && axis < rank(id); ++axis) {
      const bool broadcasts = op.kind() == Elementwise && shape(id)[axis] == 1;
      const auto place = std::ranges::find(places, output_axis(op, input, axis), &BatchAxis::axis);
      if (!broadcasts && place != places.end() &&
          std::ranges::count(batch_axes_[id], axis, &BatchAxis::axis) == 0) {
        axes.push_back({axis, place->step, place->origin});
      }
    }
    return axes;
  }

  /// Like axes_to_repeat(), for an input that does not depend on the examples.
  [[nodiscard]] BatchAxes repeats_of(const Operator& op, size_t input) const {
    return batch_axes_[op.inputs[input]].empty()
               ? axes_to_repeat(op, input, batch_axes_[op.result()])
               : BatchAxes();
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
        if (batch_axes_[id].empty() && readers[id] == 1 && computed.contains(id)) {
          batch_axes_[id] = repeats_of(*op, input);
        }
      }
    }
  }

  void copy(const Operator& op) {
    Operator scaled_op = op;
    for (size_t input = 0; input < op.inputs.size(); ++input) {
      const BatchAxes axes = repeats_of(op, input);
      scaled_op.inputs[input] =
          axes.empty() ? current(op.inputs[input]) : repeated(op.inputs[input], axes);
    }
    const TensorId out = builder_.add(std::move(scaled_op), new_shape(op.result()));
    builder_.tensor(out).type = old_.tensor(op.result()).type;
    builder_.tensor(out).is_output = old_.tensor(op.result()).is_output;
    builder_.tensor(out).is_cache = old_.tensor(op.result()).is_cache;
    builder_.tensor(out).mask = old_.tensor(op.result()).mask;
    ids_[op.result()] = out;
  }

  const Graph& old_;
  const Hints& hints_;
  int64_t batch_;
  GraphBuilder builder_;
  // The three members below are keyed by the old graph's tensor ids.
  std::vector<BatchAxes> batch_axes_;
  std::map<TensorId, TensorId> ids_;
  std::map<std::pair<TensorId, std::vector<int>>, TensorId> repeats_;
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
    rebatcher.trace_other_inputs(rebatcher.trace(axis));
    return rebatcher.copy_all();
  } catch (const InputError& error) {
    refuse(
        "cannot change the batch from {} to {}: {}; export the model at that batch, or with a "
        "dynamic one",
        lowered.graph.batch, batch, error.what());
  }
}

}  // namespace tpusim::onnx
