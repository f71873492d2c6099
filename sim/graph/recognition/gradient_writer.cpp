#include "sim/graph/recognition/gradient_writer.h"

#include <algorithm>
#include <numeric>

namespace tpusim {

TensorId GradientWriter::add_sums(Operator op, Opcode opcode, std::vector<TensorId> inputs,
                                  const Cone& cone) {
  const Operator& reduction = *cone.reductions[0];
  op.name += opcode == Opcode::Moments ? "/moments" : "/sums";
  op.opcode = opcode;
  op.attributes = reduction.attributes;
  op.inputs = std::move(inputs);
  return rewrite_.add(std::move(op), {2, elements(reduction.result())}, DataType::Float32);
}

void GradientWriter::take_sum(size_t index, TensorId sums) {
  Operator slice = graph_.operators[index];
  slice.opcode = Opcode::Slice;
  slice.attributes = MovementAttrs{{0}};
  slice.inputs = {sums};
  slice.phase = Phase::Update;
  const Tensor result = graph_.tensor(slice.result());
  rewrite_.replace(index, Opcode::Reshape, MovementAttrs{},
                   {rewrite_.add(std::move(slice), {1, element_count(result.shape)}, result.type)});
}

void GradientWriter::replace_gradient(const Operator& whole, const Cone& cone,
                                      const GradientSite& site) {
  const Operator& last = graph_.operators[site.of_root];
  std::vector<TensorId> inputs = whole.inputs;
  Attributes attributes = whole.attributes;
  if (info(whole.opcode).gradient_reads == GradientReads::Result) {
    inputs = {whole.result()};
  }
  if (!site.order.empty()) {
    inputs[0] =
        rewrite_.add({last.name + "/transpose",
                      Opcode::Transpose,
                      MovementAttrs{site.order},
                      {inputs[0]},
                      {},
                      last.phase},
                     Shape(graph_.tensor(site.from_result).shape), graph_.tensor(inputs[0]).type);
    for (size_t at = 0; at < whole.axes().size(); ++at) {
      std::get<NormalizationAttrs>(attributes).axes[at] =
          static_cast<int>(std::ranges::find(site.order, whole.axes()[at]) - site.order.begin());
    }
  }
  const std::vector<TensorId> factors{site.from_result, inputs[0]};
  inputs.insert(inputs.begin(), site.from_result);
  if (whole.opcode == Opcode::BatchNorm) {
    inputs.push_back(add_sums(last, Opcode::ReduceDot, factors, cone));
  }
  for (const size_t index : site.of_sides) {
    if (whole.opcode == Opcode::BatchNorm) {
      take_sum(index, inputs.back());
    } else if (graph_.operators[index].inputs[0] != site.from_result) {
      std::vector<int> others(graph_.tensor(cone.root).shape.size());
      std::iota(others.begin(), others.end(), 0);
      std::erase_if(others, [&](int axis) { return std::ranges::count(whole.axes(), axis) > 0; });
      rewrite_.replace(index, Opcode::ReduceDot, ReductionAttrs{others}, factors);
    }
  }
  rewrite_.replace(site.of_root, whole.opcode, std::move(attributes), std::move(inputs))
      .is_gradient = true;
  // Only the running averages still read a batch norm's statistics.
  for (const size_t index : whole.opcode == Opcode::BatchNorm ? cone.ops : std::vector<size_t>()) {
    if (elements(graph_.operators[index].result()) < elements(cone.root)) {
      rewrite_.postpone(index);
    }
  }
  for (const auto& [index, sum] : site.additions) {
    rewrite_.bypass(index, sum);
  }
}

void recognise_sigmoid_gradients(Graph& graph) {
  const Users users(graph);
  Rewrite rewrite(graph);
  // The first operator with the opcode that reads the result of `op`.
  const auto reader = [&](std::optional<size_t> op, Opcode opcode) -> std::optional<size_t> {
    const std::span readers =
        op ? users.of(graph.operators[*op].result()) : std::span<const size_t>();
    const auto found = std::ranges::find(
        readers, opcode, [&](size_t index) { return graph.operators[index].opcode; });
    return found == readers.end() ? std::nullopt : std::optional(*found);
  };
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const std::optional<size_t> slope = graph.operators[index].opcode == Opcode::Sigmoid
                                            ? reader(reader(index, Opcode::Sub), Opcode::Mul)
                                            : std::nullopt;
    const std::optional<size_t> last = reader(slope, Opcode::Mul);
    const TensorId y = graph.operators[index].result();
    if (slope && last && graph.operators[*last].phase == Phase::Backward &&
        std::ranges::count(graph.operators[*slope].inputs, y) == 1) {
      const std::vector<TensorId>& factors = graph.operators[*last].inputs;
      const TensorId gradient = factors[factors[0] == graph.operators[*slope].result() ? 1 : 0];
      rewrite.replace(*last, Opcode::Sigmoid, ElementwiseAttrs{}, {gradient, y}).is_gradient = true;
    }
  }
  rewrite.apply();
}

}  // namespace tpusim
