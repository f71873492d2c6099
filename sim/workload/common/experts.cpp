#include "sim/workload/common/experts.h"

#include <fmt/format.h>

#include "sim/graph/routing.h"
#include "sim/support/error.h"

namespace tpusim {

namespace {

class ExpertWriter {
 public:
  ExpertWriter(GraphBuilder& builder, const std::string& name, TensorId x, const Experts& spec)
      : builder_(builder),
        spec_(spec),
        prefix_(name + "/"),
        x_(x),
        in_(sequence(builder, name, x)),
        tokens_(checked_mul(in_.batch, in_.tokens)) {
    require(spec.chosen <= spec.count && spec.count <= kMaxExperts,
            "layer '{}': a token picks {} of {} experts; there must be that many, and at most {}",
            name, spec.chosen, spec.count, kMaxExperts);
    rows_ = route(tokens_, spec.count, spec.chosen, static_cast<uint64_t>(x));
  }

  TensorId write() {
    const TensorId flat = builder_.reshape(prefix_ + "tokens", x_, {tokens_, in_.features});
    const TensorId shares = choose(flat);
    TensorId y = run_experts(builder_.gather(prefix_ + "dispatch", flat, order_));
    y = builder_.gather(prefix_ + "collect", y,
                        builder_.reshape(prefix_ + "places", order_, {spec_.chosen, tokens_}));
    y = builder_.elementwise(prefix_ + "weigh", Opcode::Mul, {y, shares});
    y = builder_.reduce(prefix_ + "combine", Opcode::ReduceSum, y, {0});
    y = builder_.reshape(prefix_ + "sequences", y, {in_.batch, in_.tokens, in_.features});
    return spec_.shared_hidden > 0
               ? builder_.elementwise(prefix_ + "shared/add", Opcode::Add, {run_shared(), y})
               : y;
  }

 private:
  /// Sorts the tokens by expert, and returns the weight of each choice: [chosen, tokens, 1].
  TensorId choose(TensorId flat) {
    TensorId y =
        add_projection(builder_, prefix_ + "router", flat, spec_.count, spec_.feed_forward.bias);
    y = builder_.normalize(prefix_ + "router/softmax", Opcode::Softmax, {y}, {-1});
    y = builder_.normalize(prefix_ + "router/rank", Opcode::Sort, {y}, {-1});
    y = builder_.transpose(prefix_ + "router/choices",
                           builder_.slice(prefix_ + "router/top", y, {tokens_, spec_.chosen}),
                           {1, 0});
    order_ = builder_.normalize(prefix_ + "order", Opcode::Sort,
                                {builder_.reshape(prefix_ + "choices", y, {-1})}, {0});
    builder_.tensor(order_).type = DataType::Int32;
    return builder_.reshape(prefix_ + "shares", y, {spec_.chosen, tokens_, 1});
  }

  TensorId per_expert_parameter(const std::string& name, Shape shape) {
    builder_.count_idle(checked_mul(element_count(shape), spec_.count - spec_.chosen));
    shape.insert(shape.begin(), spec_.count);
    const TensorId all = builder_.parameter(name, std::move(shape), in_.type);
    builder_.tensor(all).is_by_expert = true;
    return all;
  }

  TensorId project(const std::string& role, TensorId x, int64_t features, bool widens = true) {
    const std::string name = prefix_ + "experts/" + role;
    const TensorId weights =
        per_expert_parameter(name + "/weights", {builder_.shape(x)[1], features});
    if (widens) {
      builder_.tensor(weights).divisible = {2, "hidden features", features};
    }
    const TensorId y = builder_.einsum(name, x, weights, {"rk", "ekn", "rn", rows_});
    if (!spec_.feed_forward.bias) {
      return y;
    }
    const TensorId biases = builder_.gather(
        name + "/bias/rows", per_expert_parameter(name + "/bias/values", {features}), order_);
    return builder_.elementwise(name + "/bias", Opcode::Add, {y, biases});
  }

  TensorId run_experts(TensorId x) {
    const FeedForward& each = spec_.feed_forward;
    const std::string first = each.gated ? "gate" : "up";
    TensorId y = builder_.elementwise(
        fmt::format("{}experts/{}/{}", prefix_, first, info(each.activation).name), each.activation,
        {project(first, x, each.hidden)});
    if (each.gated) {
      y = builder_.elementwise(prefix_ + "experts/up/mul", Opcode::Mul,
                               {project("up", x, each.hidden), y});
    }
    return project("down", y, in_.features, /*widens=*/false);
  }

  TensorId run_shared() {
    FeedForward shared = spec_.feed_forward;
    shared.hidden = spec_.shared_hidden;
    if (!spec_.shared_gate) {
      return add_feed_forward(builder_, prefix_ + "shared", x_, shared);
    }
    const TensorId gate =
        builder_.elementwise(prefix_ + "router/shared/sigmoid", Opcode::Sigmoid,
                             {add_projection(builder_, prefix_ + "router/shared", x_, 1, false)});
    return builder_.elementwise(prefix_ + "shared/weigh", Opcode::Mul,
                                {add_feed_forward(builder_, prefix_ + "shared", x_, shared), gate});
  }

  GraphBuilder& builder_;
  const Experts& spec_;
  std::string prefix_;
  TensorId x_;
  Sequence in_;
  int64_t tokens_;
  std::vector<int64_t> rows_;
  TensorId order_ = -1;
};

}  // namespace

TensorId add_experts(GraphBuilder& builder, const std::string& name, TensorId x,
                     const Experts& experts) {
  return ExpertWriter(builder, name, x, experts).write();
}

}  // namespace tpusim
