// An XLA program as plain structs, whichever text it came from. Tuples are flattened: every array
// has a number, and an instruction has one operand or result for each array in its tuples.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim::xla {

using ArrayId = size_t;
using ArrayIds = std::vector<ArrayId>;

/// A size that the text writes as `?`.
inline constexpr int64_t kSymbolicSize = -1;

/// How an array is divided among devices, spelt so that equal shardings are equal strings. The
/// string is empty if every device holds the whole array.
using Sharding = std::string;

struct ArrayType {
  Shape shape;
  DataType element = DataType::Int32;
  /// The axes from major to minor, if the text gives them.
  std::vector<int> order;
  /// Set only if the text gives a TPU's tiles.
  std::optional<Layout> layout;
};

/// The lists of integers that an instruction may have.
enum class Key : uint8_t {
  Dimensions,
  LhsBatch,
  RhsBatch,
  LhsContracting,
  RhsContracting,
  WindowSize,
  Stride,
  /// The padding before and after, for each axis in order.
  Padding,
  LhsDilation,
  RhsDilation,
  FeatureGroups,
  BatchGroups,
  LhsRagged,
  RhsGroup,
  OffsetDimensions,
  CollapsedDimensions,
  OperandBatch,
  IndexVector,
  SliceSizes,
  /// The operands of a custom call that give the shapes of its results.
  ShapeOperands,
  /// The elements of a short constant.
  Elements,
  /// The number of devices among which a `shard_map` divides its arrays.
  ManualDevices,
  /// Any other numbers that distinguish two similar instructions, such as where a slice starts.
  Other,
};

/// The groups of devices among which a collective runs.
struct ReplicaGroups {
  int64_t count = 1;
  /// The devices in each group, or 0 for all devices.
  int64_t size = 0;
  bool are_neighbours = true;
};

struct Instruction {
  /// The opcode as HLO spells it, with underscores in place of hyphens.
  std::string opcode;
  /// The name in the debug information, which may be empty.
  std::string name;
  /// The instruction's offset in the text.
  size_t offset = 0;
  ArrayIds operands;
  ArrayIds results;
  /// The computations that the instruction calls. For a loop, the condition comes first.
  std::vector<size_t> regions;
  std::map<Key, Shape> numbers;
  /// A comparison's direction, a custom call's target, a convolution's "b01f_01io->b01f", or the
  /// opcode that a reduction without a region applies.
  std::string word;
  /// The value of a constant whose elements are all the same.
  std::optional<double> literal;
  std::optional<ReplicaGroups> groups;
  /// The bf16 passes that a product's precision or algorithm asks for.
  int64_t passes = 1;
  /// A custom call's settings, as free text.
  std::string config;
  /// The name of a custom call's kernel, if the text gives one.
  std::string kernel;
  /// The shardings that the instruction states. A `shard_map` has one for each array.
  std::vector<Sharding> operand_shardings;
  std::vector<Sharding> result_shardings;

  /// The opcode, or a custom call's target.
  [[nodiscard]] std::string_view operation() const {
    return opcode == "custom_call" ? word : opcode;
  }
  /// The number that follows `key` in `config`.
  [[nodiscard]] std::optional<double> setting(std::string_view key) const;
  /// The list of integers for `key`, which is empty if the instruction has none.
  [[nodiscard]] Shape list(Key key) const {
    return numbers.contains(key) ? numbers.at(key) : Shape();
  }
};

struct Parameter {
  ArrayId array = 0;
  std::string name;
  bool is_donated = false;
  std::optional<Sharding> sharding;
  /// A copy of it has a `cross_program_prefetch_index`.
  bool is_prefetched = false;
};

struct Computation {
  std::string name;
  bool is_defined = false;
  std::vector<Parameter> parameters;
  std::vector<Instruction> instructions;
  ArrayIds results;
  /// The shardings that the signature states, by the index of the result.
  std::map<size_t, Sharding> result_shardings;
};

struct Module {
  std::vector<ArrayType> types;
  std::vector<Computation> computations;
  std::optional<size_t> entry;
  /// The module's integer attributes, keyed by the last part of their names.
  std::map<std::string, int64_t, std::less<>> attributes;
  /// XLA has scheduled the program, which it does only after partitioning it among the devices.
  bool is_compiled = false;
  /// A sharding divides some array among devices.
  bool splits_arrays = false;
  /// The sizes of the axes of Shardy's meshes, by name.
  std::map<std::string, int64_t, std::less<>> mesh_axes;
  /// The most devices that a mesh, a sharding or a permutation mentions.
  int64_t devices_named = 1;

  ArrayId add_array(ArrayType type) {
    types.push_back(std::move(type));
    return types.size() - 1;
  }
  [[nodiscard]] int64_t attribute(const std::string& name) const {
    return attributes.contains(name) ? attributes.at(name) : 1;
  }
  /// The first instruction that passes the test, or null.
  template <typename Test>
  [[nodiscard]] const Instruction* find(const Test& test) const {
    for (const Computation& body : computations) {
      if (const auto found = std::ranges::find_if(body.instructions, test);
          found != body.instructions.end()) {
        return &*found;
      }
    }
    return nullptr;
  }
};

/// Bad input at an offset in the text.
struct TextError {
  size_t offset;
  std::string problem;
};

/// Parses either format, and skips any lines before the program, such as those of a log. Throws
/// TextError, or InputError if the text has no program.
Module parse(std::string_view text);

}  // namespace tpusim::xla
