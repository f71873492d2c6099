#include "sim/workload/common/transformer.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {

Sequence sequence(GraphBuilder& builder, const std::string& layer, TensorId x) {
  const Shape& shape = builder.shape(x);
  if (shape.size() != 3) {
    refuse("layer '{}': the input is {}; it must be [batch, tokens, features]", layer,
           format_shape(shape));
  }
  return {shape[0], shape[1], shape[2], builder.tensor(x).type};
}

TensorId shared_tensor(GraphBuilder& builder, SharedTensors& shared, Tensor tensor) {
  const auto [entry, is_new] = shared.try_emplace({tensor.name, tensor.shape});
  if (is_new) {
    entry->second = builder.add_tensor(std::move(tensor));
  }
  return entry->second;
}

TensorId add_projection(GraphBuilder& builder, const std::string& name, TensorId x,
                        int64_t features, bool bias, std::optional<Divisible> divisible) {
  const TensorId weights = builder.parameter(name + "/weights", {builder.shape(x).back(), features},
                                             builder.tensor(x).type);
  builder.tensor(weights).divisible = divisible;
  const TensorId y = builder.matmul(name, x, weights);
  return bias ? builder.bias(name, y, -1) : y;
}

TensorId add_learned_norm(GraphBuilder& builder, const std::string& name, Opcode opcode,
                          TensorId x) {
  const Shape features{builder.shape(x).back()};
  const DataType type = builder.tensor(x).type;
  GraphBuilder::Inputs operands{x, builder.parameter(name + "/scale", features, type)};
  if (opcode == Opcode::LayerNorm) {
    operands.push_back(builder.parameter(name + "/shift", features, type));
  }
  return builder.normalize(name, opcode, std::move(operands), {-1});
}

TensorId add_scaling(GraphBuilder& builder, const std::string& name, TensorId x,
                     SharedTensors& shared) {
  const TensorId factor =
      shared_tensor(builder, shared, {"factor", {}, builder.tensor(x).type, TensorKind::Constant});
  return builder.elementwise(name, Opcode::Mul, {x, factor});
}

TensorId add_feed_forward(GraphBuilder& builder, const std::string& name, TensorId x,
                          const FeedForward& feed_forward) {
  const int64_t features = sequence(builder, name, x).features;
  const auto widen = [&](const std::string& layer) {
    return add_projection(builder, layer, x, feed_forward.hidden, feed_forward.bias,
                          Divisible{1, "hidden features", feed_forward.hidden});
  };
  const std::string first = name + (feed_forward.gated ? "/gate" : "/up");
  TensorId y = builder.elementwise(fmt::format("{}/{}", first, info(feed_forward.activation).name),
                                   feed_forward.activation, {widen(first)});
  if (feed_forward.gated) {
    y = builder.elementwise(name + "/up/mul", Opcode::Mul, {widen(name + "/up"), y});
  }
  return add_projection(builder, name + "/down", y, features, feed_forward.bias);
}

TensorId add_positions(GraphBuilder& builder, const std::string& name, TensorId x, int64_t rows,
                       int64_t cache) {
  const Sequence in = sequence(builder, name, x);
  require(std::max(in.tokens, cache) <= rows,
          "layer '{}': there are {} tokens, but the model has only {} positions; lower --seq", name,
          std::max(in.tokens, cache), rows);
  TensorId table = builder.parameter(name + "/weights", {rows, in.features}, in.type);
  if (in.tokens < rows) {
    table = builder.slice(name + "/rows", table, {in.tokens, in.features});
  }
  return builder.elementwise(name, Opcode::Add, {x, table});
}

TensorId add_class_token(GraphBuilder& builder, const std::string& name, TensorId x) {
  const Sequence in = sequence(builder, name, x);
  TensorId token = builder.parameter(name + "/weights", {1, 1, in.features}, in.type);
  if (in.batch > 1) {
    token = builder.add({name + "/broadcast", Opcode::Broadcast, MovementAttrs{}, {token}},
                        {in.batch, 1, in.features});
  }
  return builder.concat(name, {token, x}, 1);
}

TensorId add_first_token(GraphBuilder& builder, const std::string& name, TensorId x) {
  const Sequence in = sequence(builder, name, x);
  return builder.reshape(name + "/flatten", builder.slice(name, x, {in.batch, 1, in.features}),
                         {in.batch, in.features});
}

}  // namespace tpusim
