#include "sim/graph/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

Bytes Tensor::bytes() const { return bytes_for(element_count(shape)); }

int64_t Tensor::model_elements() const {
  return whole_elements > 0 ? whole_elements : element_count(shape);
}

void Tensor::shard(Shape part, MeshAxis axis, int64_t devices) {
  whole_elements = model_elements();
  shape = std::move(part);
  shards[axis] *= devices;
}

Sparsity parse_sparsity(std::string_view text, const std::string& place) {
  constexpr int64_t kLargestGroup = 1 << 20;
  const std::vector<std::string_view> sides = split(text, ':');
  require(sides.size() == 2,
          "{}: expected N:M, such as 2:4 for two weights kept of every four, not {}", place,
          quote(text));
  const int64_t kept = parse_integer(sides[0], place + ": N", 1, kLargestGroup);
  return {kept, parse_integer(sides[1], place + ": M", kept, kLargestGroup)};
}

std::string format_sparsity(Sparsity sparsity) {
  return fmt::format("{}:{}", sparsity.kept, sparsity.group);
}

Attributes axis_attributes(Opcode opcode, std::vector<int> axes) {
  const auto only_axis = [&] {
    require(axes.size() == 1, "{} takes one axis in 'axes', not {}", info(opcode).name,
            axes.size());
    return axes[0];
  };
  switch (info(opcode).kind) {
    case OpKind::Elementwise:
      return axes.empty() ? ElementwiseAttrs{} : ElementwiseAttrs{only_axis()};
    case OpKind::Reduction:
      return ReductionAttrs{std::move(axes)};
    case OpKind::Normalization:
      return NormalizationAttrs{std::move(axes)};
    case OpKind::Movement:
      return MovementAttrs{std::move(axes)};
    case OpKind::Gather:
      return GatherAttrs{only_axis()};
    case OpKind::Scatter:
      return ScatterAttrs{only_axis()};
    default:
      throw std::logic_error("this opcode has other attributes than axes");
  }
}

std::span<const int> Operator::axes() const {
  return std::visit(
      []<typename Attrs>(const Attrs& attrs) -> std::span<const int> {
        if constexpr (requires { attrs.axes; }) {
          return attrs.axes;
        } else if constexpr (std::is_same_v<Attrs, ElementwiseAttrs>) {
          return attrs.axis ? std::span(&*attrs.axis, 1) : std::span<const int>();
        } else if constexpr (requires { attrs.axis; }) {
          return {&attrs.axis, 1};
        }
        return {};
      },
      attributes);
}

std::span<const Window> Operator::windows() const {
  if (kind() == OpKind::Convolution) {
    return as<ConvolutionAttrs>().windows;
  }
  return kind() == OpKind::Pooling ? as<PoolingAttrs>().windows : std::span<const Window>();
}

std::span<const Statistic> statistics_of(const Operator& op) {
  // In the backward pass, one pass over the data gives all the sums that the gradient needs.
  static constexpr std::array kGradientSums{Statistic{"sums", {4}}};
  const std::span<const Statistic> forward = info(op.opcode).statistics;
  return op.is_gradient && !forward.empty() ? kGradientSums : forward;
}

bool Graph::is_training_step() const {
  return std::ranges::count(operators, Phase::Backward, &Operator::phase) > 0;
}

Users::Users(const Graph& graph)
    : first_readers_(graph.tensors.size() + 1), producers_(graph.tensors.size()) {
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    for (const TensorId id : graph.operators[index].inputs) {
      ++first_readers_[id];
    }
    for (const TensorId id : graph.operators[index].results) {
      producers_[id] = index;
    }
  }
  std::partial_sum(first_readers_.begin(), first_readers_.end(), first_readers_.begin());
  readers_.resize(first_readers_.back());
  for (size_t index = graph.operators.size(); index-- > 0;) {
    for (const TensorId id : graph.operators[index].inputs) {
      readers_[--first_readers_[id]] = index;
    }
  }
}

std::vector<bool> leads_to(const Graph& graph,
                           const std::function<bool(const Operator&)>& is_target,
                           const std::function<bool(const Operator&)>& passes) {
  std::vector<bool> leads(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (is_target(*op) || (leads[op->result()] && (!passes || passes(*op)))) {
      std::ranges::for_each(op->inputs, [&](TensorId id) { leads[id] = true; });
    }
  }
  return leads;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    count = checked_mul(count, size);
  }
  return count;
}

int64_t useful_macs(const Graph& graph, const Operator& op) {
  if (const auto* attention = std::get_if<AttentionAttrs>(&op.attributes)) {
    return attention->useful_macs();
  }
  if (!op.runs_on_arrays()) {
    return 0;
  }
  const Shape& lhs = graph.tensor(op.inputs[0]).shape;
  const Shape& rhs = graph.tensor(op.inputs[1]).shape;
  const Shape& out = graph.tensor(op.result()).shape;
  if (op.kind() == OpKind::Matmul) {
    const auto& labels = op.as<MatmulLabels>();
    int64_t macs = element_count(lhs);
    for (size_t dim = 0; dim < rhs.size(); ++dim) {
      if (labels.lhs.find(labels.rhs[dim]) == std::string::npos &&
          !labels.is_experts(labels.rhs[dim])) {
        macs = checked_mul(macs, rhs[dim]);
      }
    }
    if (labels.padding_rows > 0) {
      const int64_t rows = element_count(lhs) / lhs.back();
      macs = macs / rows * (rows - labels.padding_rows);
    }
    return macs;
  }
  // Each element of `image` is multiplied with one slice of the filter along its first axis.
  const ConvolutionForm form = op.as<ConvolutionAttrs>().form;
  const bool of_filter = form == ConvolutionForm::FilterGradient;
  const Shape& filter = of_filter ? out : rhs;
  const Shape& image = of_filter ? rhs : (form == ConvolutionForm::Forward ? out : lhs);
  return checked_mul(element_count(image), element_count(filter) / filter[0]);
}

bool is_depthwise(const Graph& graph, const Operator& op) {
  const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
  if (conv == nullptr || conv->groups == 1) {
    return false;
  }
  const TensorId image = conv->form == ConvolutionForm::Transposed ? op.result() : op.inputs[0];
  return graph.tensor(image).shape[1] == conv->groups;
}

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.kind == TensorKind::Parameter) {
      count = checked_add(count, tensor.model_elements());
    }
  }
  return count;
}

void erase_tensors(Graph& graph, const std::vector<TensorId>& unused) {
  std::vector<TensorId> numbers(graph.tensors.size());
  for (const TensorId id : unused) {
    numbers[id] = -1;
  }
  for (size_t id = 0; Tensor & tensor : std::exchange(graph.tensors, {})) {
    if (TensorId& number = numbers[id++]; number == 0) {
      number = static_cast<TensorId>(graph.tensors.size());
      graph.tensors.push_back(std::move(tensor));
    }
  }
  for (Tensor& tensor : graph.tensors) {
    tensor.replaces = tensor.replaces < 0 ? -1 : numbers[tensor.replaces];
  }
  for (Operator& op : graph.operators) {
    for (std::vector<TensorId>* ids : {&op.inputs, &op.results}) {
      std::ranges::transform(*ids, ids->begin(), [&](TensorId id) { return numbers[id]; });
    }
  }
}

std::string format_shape(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace tpusim
