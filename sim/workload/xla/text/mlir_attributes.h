// What the attributes of an MLIR operation mean for its instruction.
#pragma once

#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {

/// One operation, while its parts are being collected.
struct Statement {
  Instruction op;
  std::vector<Parameter> parameters;
  /// Each entry is the type of one array, or the types of a tuple's arrays.
  std::vector<std::vector<ArrayType>> types;
  /// The shardings of a function's results.
  std::map<size_t, Sharding> result_shardings;
  std::string_view symbol;
  std::string_view last_key;
  /// The brackets of any kind that are open, and the braces of attributes among them.
  int brackets = 0;
  int braces = 0;
};

/// Reads the attribute after "key =". A value that may hold more of the operation's attributes is
/// left in the scanner. Any other value is consumed, so that its words are not taken for the
/// operation's own.
void read_attribute(std::string_view key, Scanner& in, Statement& s, Module& module);

/// Reads the elements after the word `dense`: a constant's, or a list of devices.
void read_dense(Scanner& in, Statement& s, Module& module);

inline std::string_view without_dialect(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

}  // namespace tpusim::xla
