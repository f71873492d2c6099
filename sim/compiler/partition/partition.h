// Turns a graph into one device's share of it, with the collectives that join that device to the
// others. Every device runs the same program.
#pragma once

#include <vector>
#include "sim/compiler/passes/options.h"
#include "sim/compiler/training/training.h"
#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// The mesh that the options and the chip's slice ask for. If they disagree, or the graph cannot be
/// sharded that way, throws an InputError that suggests meshes that would work.
Mesh choose_mesh(const Graph& graph, const ChipConfig& chip, const CompileOptions& options);

/// The meshes of one slice by which the graph can be sharded, and in which the devices left over by
/// tp and ep go either all to dp or all to fsdp. Meshes with the smallest tp x ep come first.
std::vector<Mesh> sensible_meshes(const Graph& graph, int64_t devices);

/// Meshes of one slice that need less and less of a device's HBM, in the order in which a
/// practitioner would try them. Each list increases one axis: in training fsdp, ep and then tp, and
/// in inference tp, ep and then fsdp.
std::vector<std::vector<Mesh>> sharding_steps(const Graph& graph, int64_t devices, bool train);

/// Expert parallelism: keeps only this device's experts, and adds an all-to-all before and after
/// them.
void split_experts(Graph& graph, const Mesh& mesh);

/// Tensor parallelism: shards the `divisible` weights and the vocabulary, and propagates the
/// sharding to the operators that follow. With `by_tokens` (sequence parallelism), the activations
/// between sharded layers are sharded by tokens.
void split_tensors(Graph& graph, const Mesh& mesh, bool by_tokens);

/// FSDP: keeps only this device's flat shard of each weight matrix, of its gradient, and so of its
/// optimizer state. In each pass, a matrix is gathered one block ahead of its use. In a
/// training step that came with its own optimizer, `learned` is empty, and that optimizer's
/// operators are made to work on the shards.
void shard_weights(Graph& graph, std::vector<Learned>& learned, const Mesh& mesh);

/// All-reduces each gradient over the devices that hold the same weights. This happens after the
/// backward pass or, where the links overlap it, during the pass, one bucket at a time.
void add_exchange(Graph& graph, const std::vector<Learned>& learned, const Mesh& mesh,
                  const LinkSpec& link);

/// Like add_exchange(), for a training step that came with its own backward pass and optimizer.
void add_exchange_to_own_step(Graph& graph, const Mesh& mesh, const LinkSpec& link);

/// Whether FSDP shards the tensor. Vectors are too small to be worth a collective each.
inline bool is_worth_sharding(const Tensor& tensor) {
  return (tensor.kind == TensorKind::Parameter || tensor.kind == TensorKind::OptimizerState) &&
         tensor.shape.size() > 1;
}

}  // namespace tpusim
