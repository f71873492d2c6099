// MLIR's types, as lists of arrays.
#pragma once

#include <unordered_map>

#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {

class MlirTypes {
 public:
  /// Whether a type of tensors, tuples or tokens begins with this word.
  [[nodiscard]] bool begins_type(std::string_view word) const;
  /// Parses the rest of the type that begins with `word`. A tuple gives all its arrays.
  std::vector<ArrayType> read(std::string_view word, Scanner& in, int depth = 0) const;
  /// Parses the type after "!name =".
  void define_alias(std::string_view name, Scanner& in);

 private:
  ArrayType tensor(Scanner& in) const;
  DataType element(std::string_view text, const Scanner& place) const;

  std::unordered_map<std::string_view, std::vector<ArrayType>> aliases_;
};

}  // namespace tpusim::xla
