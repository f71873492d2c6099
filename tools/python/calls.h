// What the Python package asks of the driver, the studies and the arrays' arithmetic.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/report/document.h"
#include "sim/studies/values/matrix.h"

namespace tpusim {

/// A call's keyword arguments, by the names of the command's flags.
using Keywords = std::vector<std::pair<std::string, SettingValue>>;

/// What a study found. Each form is made only when Python asks for it.
struct Findings {
  std::vector<std::string> warnings;
  std::function<std::string()> text;
  std::function<Document()> document = [] { return Document::object(); };
  std::function<std::string()> page = [] { return ""; };
};

/// Runs the command `run`, `fit`, `serving`, `sweep` or `compare` on its operand. With
/// `loads_first`, a sweep loads the workload of every point before its workers start. Throws
/// InputError.
Findings call_command(const std::string& command, const std::string& operand,
                      const Keywords& keywords, bool loads_first);

/// Returns the product of two matrices on the chip and with the options that the keywords give.
std::function<Matrix(Matrix, Matrix)> arithmetic_of(const Keywords& keywords);

}  // namespace tpusim
