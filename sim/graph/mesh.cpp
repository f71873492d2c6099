#include "sim/graph/mesh.h"

#include <fmt/format.h>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

namespace {

constexpr Names kWithinSlice =
    std::span(kMeshAxisNames.values).first(static_cast<size_t>(MeshAxis::Slices));

}  // namespace

int64_t Mesh::devices() const {
  return std::accumulate(values.begin(), values.end(), int64_t{1}, std::multiplies());
}

std::string format_mesh(const Mesh& mesh) {
  std::vector<std::string> parts;
  for (size_t axis = 0; axis < kWithinSlice.size(); ++axis) {
    if (mesh.values[axis] > 1) {
      parts.push_back(fmt::format("{}={}", kWithinSlice[axis], mesh.values[axis]));
    }
  }
  return parts.empty() ? "dp=1" : fmt::to_string(fmt::join(parts, ","));
}

Mesh parse_mesh(std::string_view text, const std::string& place, int64_t most_devices) {
  Mesh mesh;
  PerMeshAxis<bool> given;
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    require(
        sides.size() == 2,
        "{}: expected auto, or axes with commas between them, such as fsdp=16,tp=4, but found {}",
        place, quote(item));
    const size_t axis = parse_choice(trim(sides[0]), kWithinSlice, "axis", place);
    require(!std::exchange(given.values[axis], true), "{}: {} is given twice; give it once", place,
            kWithinSlice[axis]);
    mesh.values[axis] =
        parse_integer(sides[1], fmt::format("{}: {}", place, kWithinSlice[axis]), 1, most_devices);
    require(mesh.devices() <= most_devices, "{}: that is more than the limit of {} devices", place,
            most_devices);
  }
  return mesh;
}

}  // namespace tpusim
