// A result as a tree of typed values, built from the tables of metrics. result.json is this tree in
// print; the pages, the C++ library and Python read the tree itself.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "sim/result/result.h"

namespace tpusim {

using Document = nlohmann::ordered_json;

/// `extra` has the dotted keys that a study adds. A figure that is not finite becomes null.
Document result_document(const Result& result, const std::vector<Setting>& extra = {});

/// Indented JSON in ASCII, with a final line end. Bytes that are not UTF-8 become U+FFFD.
std::string format_document(const Document& document);

}  // namespace tpusim
