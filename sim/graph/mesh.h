// The device mesh: how a model and its examples are divided among devices.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include "models/base/enum_array.h"

namespace tpusim {

enum class MeshAxis : uint8_t { Data, Fsdp, Tensor, Expert, Slices };

template <typename Value>
using PerMeshAxis = EnumArray<MeshAxis, Value, 5>;

inline constexpr PerMeshAxis<std::string_view> kMeshAxisNames{{"dp", "fsdp", "tp", "ep", "slices"}};

/// The number of devices along each axis.
struct Mesh : PerMeshAxis<int64_t> {
  Mesh() { values.fill(1); }

  [[nodiscard]] int64_t devices() const;
  [[nodiscard]] int64_t slice_devices() const { return devices() / (*this)[MeshAxis::Slices]; }
  /// The number of groups of devices that each work on different examples.
  [[nodiscard]] int64_t replicas() const { return devices() / (*this)[MeshAxis::Tensor]; }

  /// The sub-mesh of the devices that differ from a given device only along `axis`.
  [[nodiscard]] Mesh along(MeshAxis axis) const { return Mesh().with(axis, (*this)[axis]); }

  [[nodiscard]] Mesh with(MeshAxis axis, int64_t devices) const {
    Mesh changed = *this;
    changed[axis] = devices;
    return changed;
  }
};

/// The mesh of one slice, as text: "fsdp=16,tp=4", or "dp=1".
std::string format_mesh(const Mesh& mesh);

/// Parses text such as "fsdp=16,tp=4". Throws InputError at `place`.
Mesh parse_mesh(std::string_view text, const std::string& place, int64_t most_devices);

}  // namespace tpusim
