// The order of a tensor's elements in memory, and the padding that comes with it.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// The layout with dimension order `order` and the chip's tile. A short dimension on the sublanes
/// gets a tile of 2 or 4.
Layout tiled_layout(const Shape& shape, std::vector<int> order, const CompilerPolicy& policy);

int64_t padded_elements(const Shape& shape, const Layout& layout);

enum class LayoutUse : uint8_t { Plain, Image, Filter };

/// The layout with the least padding among the layouts that suit `use`. Row-major order is kept
/// unless another order is clearly smaller; `usual` replaces row-major as this default if it has
/// the tensor's rank. The dimensions in `off_lanes` stay off the lanes of a plain tensor, if
/// another dimension can go there.
Layout choose_layout(const Shape& shape, LayoutUse use, const std::vector<int>& usual,
                     const CompilerPolicy& policy, const std::set<int>& off_lanes = {});

/// The layout under which a reshape leaves every element where it is, if there is one.
std::optional<Layout> reshaped_layout(const Shape& from, const Layout& layout, const Shape& to,
                                      const CompilerPolicy& policy);

Layout transposed_layout(Layout layout, const std::vector<int>& permutation);

/// Formats a tensor as XLA's out-of-memory reports do: "bfloat16[8,64,56,56]{1,0,3,2:T(8,128)}".
std::string format_tensor(const Tensor& tensor, const Layout& layout);

/// A tile packs the rows of a narrow type into words of 32 bits, so it has at least a word's rows.
void pack_rows(Layout& layout, DataType type);

}  // namespace tpusim
