// From fused groups to the layers that the chip runs.
#pragma once

#include <vector>

#include "models/chip/vector_work.h"
#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/passes/options.h"
#include "sim/compiler/passes/placement.h"

namespace tpusim {

/// The arithmetic of any operator but a matmul, on operands that are in registers.
VectorWork operator_work(const Graph& graph, const Placements& placements, const Operator& op,
                         const VectorSpec& unit);

/// The ALUs work on 32 bits, so narrower elements are unpacked as they are loaded and packed as
/// they are stored.
VectorWork load_work(Bytes bytes, DataType type, const VectorSpec& unit);
VectorWork store_work(Bytes bytes, DataType type, const VectorSpec& unit);

/// A layer for each group, with every tensor in HBM, and not yet mapped.
std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options, const Mesh& mesh);

}  // namespace tpusim
