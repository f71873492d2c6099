#include "tests/support/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/graph/builder.h"

namespace tpusim {

Graph matmul_graph(int64_t m, int64_t n, int64_t k) {
  return load_workload(fmt::format("matmul:{}x{}x{}", m, n, k));
}

Graph conv_graph(const Shape& image, int64_t filters, Window window, int64_t groups) {
  GraphBuilder builder("conv", image[0]);
  const TensorId x = builder.input("x", image);
  const TensorId w = builder.parameter("w", {filters, image[1] / groups, window.size, window.size});
  builder.convolution("conv", x, w, {window, window}, groups);
  return builder.finish();
}

Graph random_layer(Random& random, int64_t scale) {
  const auto size = [&](int64_t most) {
    return random.coin() ? random.between(1, most) : random.log_between(1, most);
  };
  const int64_t kind = random.between(0, 4);
  if (kind <= 2) {
    const int64_t batch = kind == 2 ? size(12) : 1;
    const Shape mnk{size(scale), size(scale), size(scale)};
    GraphBuilder builder("matmul");
    const TensorId a = builder.input("a", {batch, mnk[0], mnk[2]});
    builder.matmul("matmul", a, builder.input("b", {batch, mnk[2], mnk[1]}));
    return builder.finish();
  }
  Window window{random.pick({1, 1, 3, 3, 5}), random.pick({1, 1, 2, 3}), random.pick({1, 1, 2})};
  window.pad_before = random.between(0, window.size / 2);
  window.pad_after = random.between(0, window.size / 2);
  const int64_t reach = window.size * window.dilation;
  const int64_t groups = random.pick({1, 1, 1, 2, 24});
  const int64_t features = std::max<int64_t>(1, scale / 4 / groups);
  const Shape image{size(8), groups * size(features), reach + size(scale / 32 + 4),
                    reach + size(scale / 32 + 4)};
  return conv_graph(image, groups * size(features), window, groups);
}

Graph random_network(Random& random, std::optional<int64_t> batch) {
  GraphBuilder builder("network");
  const Shape image{batch.value_or(random.log_between(1, 20)), random.between(1, 40), 12,
                    random.between(9, 20)};
  std::vector<TensorId> made{builder.input("x", image)};
  const auto alike = [&](TensorId x) {
    return *std::ranges::find_if(
        made, [&](TensorId id) { return builder.shape(id) == builder.shape(x); });
  };
  const auto on_image = [&](const std::string& name, TensorId x, const Shape& shape) {
    const Window window{
        .size = 3, .stride = random.pick({1, 1, 2}), .pad_before = 1, .pad_after = 1};
    switch (random.between(0, 5)) {
      case 0:
        return builder.convolution(name, x, builder.parameter("w", {shape[1], 1, 3, 3}),
                                   {window, window}, shape[1]);
      case 1:
        return builder.pool(name, random.pick({Opcode::MaxPool, Opcode::AvgPool}), x,
                            {window, window});
      case 2:
        return builder.batch_norm(name, x);
      case 3:
        return builder.elementwise(name, Opcode::Mul,
                                   {x, builder.reduce(name, Opcode::ReduceMean, x, {2, 3}, true)});
      default:
        return builder.convolution(name, x,
                                   builder.parameter("w", {random.between(1, 200), shape[1], 3, 3}),
                                   {window, window});
    }
  };
  const auto on_any = [&](const std::string& name, TensorId x, Shape shape) {
    switch (random.between(0, 7)) {
      case 0:
        return builder.elementwise(name, random.pick({Opcode::Add, Opcode::Mul, Opcode::Max}),
                                   {x, alike(x)});
      case 1:
        return builder.normalize(name, random.pick({Opcode::Softmax, Opcode::LayerNorm}), {x},
                                 {-1});
      case 2:
        return builder.concat(name, {x, alike(x)}, 1);
      case 3:
        shape[1] = random.between(1, shape[1]);
        return builder.slice(name, x, shape);
      case 4:
        return builder.matmul(name, x,
                              builder.parameter("w", {shape.back(), random.between(1, 40)}));
      case 5:
        return builder.transpose(name, builder.reshape(name, x, {shape[0], shape[1], -1}),
                                 {0, 2, 1});
      default:
        return builder.elementwise(name, random.pick({Opcode::Relu, Opcode::Silu, Opcode::Tanh}),
                                   {x});
    }
  };
  for (int64_t left = random.between(2, 16); left > 0; --left) {
    const std::string name = fmt::format("op{}", made.size());
    const TensorId x = made[made.size() - 1 - random.log_between(0, std::ssize(made) - 1) / 2];
    Shape shape = builder.shape(x);
    made.push_back(shape.size() == 4 && random.coin() ? on_image(name, x, shape)
                                                      : on_any(name, x, std::move(shape)));
  }
  return builder.finish();
}

std::vector<std::string> random_chip(Random& random, int64_t side) {
  const auto flag = [&] { return random.between(0, 3) > 0; };
  const auto array_side = [&] {
    return random.pick({side, side / 2, random.between(side / 4, side)});
  };
  return {
      fmt::format("mxu.rows={}", array_side()),
      fmt::format("mxu.cols={}", array_side()),
      fmt::format("mxu.count={}", random.pick({1, 2, 3, 4})),
      fmt::format("mxu.dataflow={}", random.pick({"ws", "ws", "os", "is"})),
      fmt::format("cores={}", random.pick({1, 1, 2, 3})),
      fmt::format("compiler.serial_steps={}", flag()),
      fmt::format("mxu.overlap={}", flag()),
      fmt::format("compiler.taps_share_fold={}", flag()),
      fmt::format("compiler.swap_operands={}", flag()),
      fmt::format("hbm.bandwidth={} GB/s", random.pick({25, 100, 450, 900})),
      fmt::format("vmem.capacity={} B", 4096 + side * side * random.pick({32, 64, 256, 1024})),
      // The preset's would leave no room for tensors in so small a VMEM.
      fmt::format("compiler.scoped_vmem={} B", side * side * 24),
  };
}

ChipConfig unpadded_v3(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"compiler.layout_lanes=1", "compiler.layout_sublanes=1"});
  return load_chip("tpu-v3", keys);
}

std::string describe_case(const Result& result, const std::vector<std::string>& keys) {
  return fmt::format("{} as {} on {}", result.layers[0].shapes, result.layers[0].tiling,
                     fmt::join(keys, ", "));
}

}  // namespace tpusim
