#include "sim/compiler/passes/precision.h"

#include <map>

#include <algorithm>
#include "sim/graph/editor.h"
#include "sim/support/error.h"

namespace tpusim {

int64_t matmul_passes(const MxuSpec& mxu, DataType operands, MatmulPrecision precision) {
  constexpr EnumArray<MatmulPrecision, int64_t, 3> kPasses{{1, 3, 6}};
  return is_floating(operands) && !mxu.vector_fallback &&
                 mxu.multiplied_type(operands) == DataType::BFloat16
             ? kPasses[precision]
             : 1;
}

DataType compute_type(Precision precision) {
  using enum DataType;
  constexpr EnumArray<Precision, DataType, 9> kTypes{
      {Float32, BFloat16, BFloat16, Float16, Float16, Int8, Float8, Float8E5M2, Int4}};
  return kTypes[precision];
}

void apply_precision(Graph& graph, std::optional<Precision> precision) {
  if (!precision) {
    return;
  }
  const DataType compute = compute_type(*precision);
  for (Tensor& tensor : graph.tensors) {
    if (tensor.is_scores && element_bits(compute) < 16) {
      tensor.type = DataType::BFloat16;
    } else if (is_floating(tensor.type) && tensor.packing.scale_block == 0) {
      // Only a weight that is updated needs a master copy.
      const bool is_master =
          is_mixed(precision) && tensor.kind == TensorKind::Parameter && !tensor.is_frozen;
      tensor.type = is_master ? DataType::Float32 : compute;
    }
  }
}

void apply_storage(Graph& graph, std::optional<Storage> weights, std::optional<Storage> kv_cache,
                   bool train) {
  if (!weights && !kv_cache) {
    return;
  }
  // Int4 has one scale for every 128 elements, as in GPTQ and AWQ. The 8-bit types have a scale for
  // each output feature or, in a KV cache, for each head of a token.
  constexpr int64_t kInt4Block = 128;
  constexpr EnumArray<Storage, DataType, 4> kTypes{
      {DataType::BFloat16, DataType::Float8, DataType::Int8, DataType::Int4}};
  const auto store = [&](Tensor& tensor, Storage storage, int64_t summed) {
    tensor.type = kTypes[storage];
    tensor.packing.scale_block =
        storage == Storage::BFloat16
            ? 0
            : std::min(summed, storage == Storage::Int4 ? kInt4Block : summed);
  };
  const bool any_frozen = std::ranges::any_of(graph.tensors, &Tensor::is_frozen);
  require(!train || any_frozen || weights.value_or(Storage::BFloat16) == Storage::BFloat16,
          "--weights {} cannot be trained; add --lora RANK to train adapters beside them, or leave "
          "--weights out",
          kStorageNames[weights.value_or(Storage())]);
  require(!weights || any_frozen || !graph.is_training_step(),
          "--weights: {} trains its weights in the types that it states; leave --weights out",
          graph.name);
  const Users users(graph);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    Tensor& tensor = graph.tensor(id);
    if (kv_cache && tensor.is_cache && !tensor.shape.empty()) {
      store(tensor, *kv_cache, tensor.shape.back());
    } else if (weights && tensor.kind == TensorKind::Parameter && tensor.shape.size() > 1 &&
               (tensor.is_frozen || !any_frozen) && tensor.shape.back() > 1) {
      const Operator* user =
          users.of(id).empty() ? nullptr : &graph.operators[users.of(id).front()];
      store(tensor, *weights,
            user != nullptr && user->runs_on_arrays()
                ? std::max<int64_t>(1, useful_macs(graph, *user) /
                                           element_count(graph.tensor(user->result()).shape))
                : tensor.shape.back());
    }
  }
  if (kv_cache && std::ranges::none_of(graph.tensors, &Tensor::is_cache)) {
    graph.warnings.emplace_back("--kv-cache has no effect: the workload keeps no KV cache");
  }
}

void keep_activations_wide(Graph& graph) {
  std::map<TensorId, TensorId> wide;
  std::vector<TensorId> unused;
  for (Operator& op : std::exchange(graph.operators, {})) {
    for (TensorId& id : op.inputs) {
      id = wide.contains(id) ? wide.at(id) : id;
    }
    Tensor& out = graph.tensor(op.result());
    if (op.opcode == Opcode::Quantize && out.packing.scale_block > 0) {
      wide[op.result()] = op.inputs[0];
      unused.insert(unused.end(), {op.result(), op.inputs[1]});
      continue;
    }
    if (out.is_cache && out.packing.scale_block > 0) {
      out.type = graph.tensor(op.inputs[0]).type;
      out.packing.scale_block = 0;
    }
    graph.operators.push_back(std::move(op));
  }
  erase_tensors(graph, unused);
}

void check_types(const Graph& graph, const MxuSpec& mxu) {
  for (const Tensor& tensor : graph.tensors) {
    require(!is_fp8(tensor.type) || is_floating(mxu.multiplied_type(tensor.type)),
            "'{}' is {}, and this chip has no floating-point MXUs to convert it for; use int8 or "
            "int4, as with --weights int8, or a chip such as tpu-v6e",
            tensor.name, kDataTypeNames[tensor.type]);
  }
}

void cast_weights(Graph& graph) {
  GraphEditor editor(graph, Phase::Forward);
  std::map<TensorId, TensorId> casts;
  for (Operator& op : std::exchange(graph.operators, {})) {
    for (size_t i = 0; op.runs_on_arrays() && i < 2; ++i) {
      const Tensor& weights = graph.tensor(op.inputs[i]);
      const DataType other = graph.tensor(op.inputs[1 - i]).type;
      if (weights.kind == TensorKind::Parameter && is_floating(other) &&
          weights.packing.scale_block == 0 && element_bits(weights.type) > element_bits(other)) {
        const auto [cast, is_new] = casts.try_emplace(op.inputs[i]);
        if (is_new) {
          cast->second = editor.add(weights.name + "/cast", Opcode::Convert, {op.inputs[i]},
                                    {.shape = weights.shape, .type = other});
        }
        op.inputs[i] = cast->second;
      }
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
