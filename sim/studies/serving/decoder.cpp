#include "sim/studies/serving/decoder.h"

#include <algorithm>
#include <array>

#include "models/base/integer.h"
#include "sim/graph/editor.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"

namespace tpusim {

RunOptions step_options(RunOptions options, int64_t prompt, int64_t step) {
  options.shapes.phase = step == 0 ? DecoderPhase::Prefill : DecoderPhase::Decode;
  options.shapes.prompt = prompt;
  options.shapes.seq = checked_add(prompt, step);
  return options;
}

void keep_last_logits(Graph& graph) {
  const Users users(graph);
  std::vector<size_t> tail{graph.operators.size() - 1};
  const auto op = [&]() -> Operator& { return graph.operators[tail.back()]; };
  const auto is_given = [&](TensorId id) { return !users.producer(id); };
  while (op().kind() == OpKind::Elementwise && !is_given(op().inputs[0]) &&
         std::all_of(op().inputs.begin() + 1, op().inputs.end(), is_given)) {
    tail.push_back(users.producer(op().inputs[0]).value_or(0));
  }
  Tensor last = graph.tensor(op().inputs[0]);
  if (op().kind() != OpKind::Matmul || !is_given(op().inputs[1]) || last.shape.size() != 3 ||
      graph.tensor(op().result()).shape.size() != 3 || last.shape[1] == 1) {
    return;
  }
  // The final norm works on each token separately, so it too needs only the last token.
  if (const std::optional<size_t> norm = users.producer(op().inputs[0]);
      norm && graph.operators[*norm].kind() == OpKind::Normalization &&
      std::ranges::equal(graph.operators[*norm].axes(), std::array{2}) &&
      users.of(op().inputs[0]).size() == 1) {
    tail.push_back(*norm);
    last = graph.tensor(op().inputs[0]);
  }
  for (const size_t index : tail) {
    graph.tensor(graph.operators[index].result()).shape[1] = 1;
  }
  last.shape[1] = 1;
  const TensorId token = GraphEditor(graph, Phase::Forward)
                             .add("last_token", Opcode::Slice, {op().inputs[0]}, last, {1});
  op().inputs[0] = token;
  std::rotate(graph.operators.begin() + static_cast<std::ptrdiff_t>(tail.back()),
              graph.operators.end() - 1, graph.operators.end());
}

Graph load_decoder(const RunOptions& options) {
  Graph graph = located(
      [] {
        return "serving needs a decoder, such as a config.json or gpt2, that has room for the "
               "tokens of prompt and generate together";
      },
      [&] { return load_workload(options.workload, options.shapes); });
  keep_last_logits(graph);
  return graph;
}

void add_sampling(Graph& graph) {
  TensorId id = graph.operators.back().result();
  Tensor like = graph.tensor(id);
  // A model without a head ends in the features of every token.
  if (like.shape.size() != 3 || like.shape[1] != 1) {
    return;
  }
  graph.tensor(id).is_output = false;
  GraphEditor editor(graph, Phase::Forward);
  const std::string name(kSampling);
  id = editor.add(name + "softmax", Opcode::Softmax, {id}, like, {2});
  id = editor.add(name + "noise", Opcode::Dropout, {id}, like);
  editor.add(name + "argmax", Opcode::Argmax, {id},
             {.shape = {like.shape[0], 1}, .type = DataType::Int32}, {2});
}

}  // namespace tpusim
