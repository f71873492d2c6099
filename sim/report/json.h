#pragma once

#include <string>

#include "sim/result/result.h"

namespace tpusim {

/// The text of result.json. It is ASCII, so it is safe on a terminal, and bytes of a name that are
/// not UTF-8 become U+FFFD. `extra` has the dotted keys that a study adds.
std::string format_json(const Result& result, const std::vector<Setting>& extra = {});

/// JSON in the same style for a study whose figures are not a Result. NaN becomes null.
std::string format_json(const std::vector<Setting>& chip, const std::vector<Setting>& figures);

/// The text as a JSON string literal, escaped as format_json() escapes it.
std::string json_string(std::string_view text);

}  // namespace tpusim
