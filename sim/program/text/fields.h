// The numeric fields of commands, which the reader and the writer share.
#pragma once

#include <array>
#include <string_view>

#include "sim/program/kernel.h"

namespace tpusim::ir {

template <typename Work, typename Value>
struct Field {
  std::string_view name;
  Value Work::*member;
};

/// The sizes in a `multiply` command, each of which is at least 1. m, n and k are required, and the
/// others default to 1.
inline constexpr auto kBlockFields = std::to_array<Field<MatrixBlock, int64_t>>({
    {"m", &MatrixBlock::m},
    {"n", &MatrixBlock::n},
    {"k", &MatrixBlock::k},
    {"groups", &MatrixBlock::groups},
    {"taps", &MatrixBlock::taps},
    {"slices", &MatrixBlock::slices},
    {"passes", &MatrixBlock::passes},
});
inline constexpr size_t kRequiredBlockFields = 3;

inline constexpr auto kVectorCounts = std::to_array<Field<VectorWork, int64_t>>({
    {"alu", &VectorWork::alu},
    {"transcendental", &VectorWork::transcendental},
    {"cross_lane", &VectorWork::cross_lane},
    {"gathers", &VectorWork::gathers},
    {"scatters", &VectorWork::scatters},
});

inline constexpr auto kVectorBytes = std::to_array<Field<VectorWork, Bytes>>({
    {"load_bytes", &VectorWork::loads},
    {"store_bytes", &VectorWork::stores},
});

inline constexpr EnumArray<Relation, std::string_view, 4> kRelationNames{{"<", ">=", "==", "!="}};

}  // namespace tpusim::ir
