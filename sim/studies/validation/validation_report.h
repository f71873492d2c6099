#pragma once

#include <string>

#include "sim/studies/validation/validation.h"

namespace tpusim {

/// For the terminal. Of a long table it lists only the worst rows.
std::string format_validation(const Validation& validation);

/// In ASCII, with every row and every digit.
std::string format_validation_json(const Validation& validation);

/// The text of validation.csv.
std::string format_validation_csv(const Validation& validation);

/// The text of report.html.
std::string format_validation_page(const Validation& validation);

}  // namespace tpusim
