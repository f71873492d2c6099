// An XLA program as plain structs, whichever text it came from. Tuples are gone: every array has a
// number, and an instruction has as many operands and results as its tuples hold arrays.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim::xla {

using ArrayId = size_t;
using ArrayIds = std::vector<ArrayId>;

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
  /// Before and after, for each axis in turn.
  Padding,
  LhsDilation,
  RhsDilation,
  FeatureGroups,
  BatchGroups,
  /// What tells apart two instructions that look alike, such as where a slice starts.
  Other,
};

/// Each of a collective's groups of devices.
struct ReplicaGroups {
  int64_t count = 1;
  /// 0 for all devices.
  int64_t size = 0;
  bool are_neighbours = true;
};

struct Instruction {
  /// As HLO spells it, with underscores for hyphens.
  std::string opcode;
  /// From the debug information; may be empty.
  std::string name;
  /// In the text.
  size_t offset = 0;
  ArrayIds operands;
  ArrayIds results;
  /// The computations that it calls. A loop has its condition first.
  std::vector<size_t> regions;
  std::map<Key, Shape> numbers;
  /// A comparison's direction, a custom call's target, a convolution's "b01f_01io->b01f", or the
  /// opcode that a reduction without a region applies.
  std::string word;
  /// Of a constant whose elements are all the same.
  std::optional<double> literal;
  std::optional<ReplicaGroups> groups;
  /// The bf16 passes that a product's precision or algorithm asks for.
  int64_t passes = 1;

  /// Empty if it is absent.
  [[nodiscard]] Shape list(Key key) const {
    return numbers.contains(key) ? numbers.at(key) : Shape();
  }
};

struct Parameter {
  ArrayId array = 0;
  std::string name;
  bool is_donated = false;
};

struct Computation {
  std::string name;
  bool is_defined = false;
  std::vector<Parameter> parameters;
  std::vector<Instruction> instructions;
  ArrayIds results;
};

struct Module {
  std::vector<ArrayType> types;
  std::vector<Computation> computations;
  std::optional<size_t> entry;
  /// The integers among the module's attributes, by the last part of their names.
  std::map<std::string, int64_t, std::less<>> attributes;
  /// XLA has scheduled the program, which it does after cutting it into each device's share.
  bool is_compiled = false;
  /// An HLO instruction's sharding divides its array among devices.
  bool splits_arrays = false;

  ArrayId add_array(ArrayType type) {
    types.push_back(std::move(type));
    return types.size() - 1;
  }
  [[nodiscard]] int64_t attribute(const std::string& name) const {
    return attributes.contains(name) ? attributes.at(name) : 1;
  }
};

/// Bad input at a place in the text.
struct TextError {
  size_t offset;
  std::string problem;
};

// Both throw TextError.
Module parse_stablehlo(std::string_view text);
Module parse_hlo(std::string_view text);

}  // namespace tpusim::xla
