// One device's share of a graph, and the collectives that join it to the others. Every device runs
// the same program.
#pragma once

#include <vector>
#include "sim/compiler/passes/options.h"
#include "sim/compiler/training/training.h"
#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// What the options and the chip's slice ask for. Throws InputError, which names meshes that would
/// do, if they disagree or the graph cannot be divided so.
Mesh choose_mesh(const Graph& graph, const ChipConfig& chip, const CompileOptions& options);

/// Those of one slice that the graph can be divided by, in which the devices that tp and ep leave
/// are all dp or all fsdp. The least divided come first.
std::vector<Mesh> sensible_meshes(const Graph& graph, int64_t devices);

/// Meshes of one slice that need less and less of a device's HBM, in the order in which they are
/// tried in practice. Each list raises one axis: in training fsdp, ep and then tp, and in inference
/// tp, ep and then fsdp.
std::vector<std::vector<Mesh>> sharding_steps(const Graph& graph, int64_t devices, bool train);

/// Leaves a device its own experts, with an all-to-all before and after them.
void split_experts(Graph& graph, const Mesh& mesh);

/// Divides the weights that are `divisible`, and the vocabulary, and with them all that follows.
/// With `by_tokens`, what lies between such layers is divided by its tokens.
void split_tensors(Graph& graph, const Mesh& mesh, bool by_tokens);

/// FSDP: leaves a device a flat shard of each matrix of weights, of its gradient and so of its
/// optimizer state. The matrix is gathered a block ahead of its use in each pass.
void shard_weights(Graph& graph, std::vector<Learned>& learned, const Mesh& mesh);

/// Sums each gradient over the devices that hold the same weights: at the end or, where the links
/// overlap the backward pass, a bucket at a time.
void add_exchange(Graph& graph, const std::vector<Learned>& learned, const Mesh& mesh,
                  const LinkSpec& link);

/// The same for a training step that came with its own backward pass and optimizer.
void add_exchange_to_own_step(Graph& graph, const Mesh& mesh, const LinkSpec& link);

/// Whether FSDP shards it. Vectors are too small to be worth a collective each.
inline bool is_worth_sharding(const Tensor& tensor) {
  return tensor.kind == TensorKind::Parameter && tensor.shape.size() > 1;
}

}  // namespace tpusim
