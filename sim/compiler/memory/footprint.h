// The contents of HBM at peak usage.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"
#include "models/base/units.h"

namespace tpusim {

enum class MemoryCategory : uint8_t {
  Weights,
  OptimizerState,
  Gradients,
  Inputs,
  Activations,
  ActivationGradients,
  KvCache
};
template <typename Value>
using PerCategory = EnumArray<MemoryCategory, Value, 7>;
inline constexpr PerCategory<std::string_view> kCategoryNames{{"weights", "optimizer_state",
                                                               "gradients", "inputs", "activations",
                                                               "activation_gradients", "kv_cache"}};

struct LiveTensor {
  std::string name;
  /// The layer that writes the tensor, or else the first layer that reads it.
  std::string layer;
  MemoryCategory category = MemoryCategory::Activations;
  /// The tensor's type and shape, with its minor-to-major layout and its tile:
  /// "bfloat16[8,64,56,56]{1,0,3,2:T(8,128)}".
  std::string shape;
  Bytes bytes;
  Bytes unpadded_bytes;
};

/// The tensor's label: its own name for a KV cache, and otherwise the name of its layer.
inline const std::string& label_of(const LiveTensor& tensor) {
  return tensor.category == MemoryCategory::KvCache ? tensor.name : tensor.layer;
}

struct Footprint {
  Bytes peak_bytes;
  /// The size of the tensors alive at the peak, without their padding.
  Bytes unpadded_bytes;
  std::string peak_layer;
  /// The bytes in each category. They add up to `peak_bytes`.
  PerCategory<Bytes> by_category;
  /// The ten largest tensors alive at the peak, largest first.
  std::vector<LiveTensor> largest;
  /// The part of `peak_bytes` taken by attention scores and causal masks, which flash attention
  /// does not store.
  Bytes scores_bytes;
};

}  // namespace tpusim
