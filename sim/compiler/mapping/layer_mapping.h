// A layer's mapping as people read and write it. The compiler chooses every field that is not set.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"

namespace tpusim {

/// How long an input's tiles stay in VMEM.
enum class Hold : uint8_t {
  Tile,   ///< For one step
  Panel,  ///< While the inner loop runs; for the outer input only
  Whole,  ///< While the group's loops run, so that each byte is loaded once
};
inline constexpr EnumArray<Hold, std::string_view, 3> kHoldNames{{"tile", "panel", "whole"}};

enum class MappedUnit : uint8_t { Mxu, Vector, Link };
inline constexpr EnumArray<MappedUnit, std::string_view, 3> kMappedUnitNames{
    {"mxu", "vector", "link"}};

/// The names of a matmul's inputs. Only the left input has the loop m, and only the right input has
/// the loop n.
inline constexpr std::array<std::string_view, 2> kInputNames{"lhs", "rhs"};
inline constexpr std::array<std::string_view, 2> kOuterNames{"m", "n"};

struct CoreMapping {
  /// Tile sizes, by loop name.
  std::vector<std::pair<std::string, int64_t>> tile;
  /// The index of the input whose own loop (m or n) is the outer loop.
  std::optional<size_t> outer;
  std::array<std::optional<Hold>, 2> hold;
  std::optional<bool> swapped;
  std::optional<int64_t> buffers;
  /// The number of steps, for vector work, which has no tile.
  std::optional<int64_t> steps;

  bool operator==(const CoreMapping&) const = default;
};

struct LayerMapping {
  std::optional<MappedUnit> unit;
  std::optional<int64_t> cores;
  /// The name of the loop that is divided among the cores or, for cores in lockstep, the parts of
  /// each loop, as in "m=8,n=10".
  std::string split;
  /// A single tiling for all the cores, or one tiling for each core.
  std::vector<CoreMapping> tilings;
};

struct PinnedLayer {
  std::string name;
  /// The entry's location in the mapping file.
  std::string place;
  LayerMapping mapping;
};

struct MappingFile {
  std::string path;
  std::vector<PinnedLayer> layers;
};

/// Reads mappings from a YAML file, a result.json, or a folder that holds one. Throws InputError.
MappingFile read_mapping_file(const std::string& path);

}  // namespace tpusim
