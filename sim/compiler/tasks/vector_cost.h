// What an operator asks of the vector unit.
#pragma once

#include "models/chip/vector_work.h"
#include "sim/compiler/passes/placement.h"

namespace tpusim {

/// The arithmetic of any operator but a matmul, on operands that are in registers.
VectorWork operator_work(const Graph& graph, const Placements& placements, const Operator& op,
                         const VectorSpec& unit);

/// The ALUs work on 32 bits, so narrower elements are unpacked as they are loaded and packed as
/// they are stored.
VectorWork load_work(Bytes bytes, DataType type, const VectorSpec& unit);
VectorWork store_work(Bytes bytes, DataType type, const VectorSpec& unit);

}  // namespace tpusim
