// The ways in which quantization configs select modules. Each follows the library that reads the
// config's method.
#pragma once

#include <functional>
#include <string>

#include "sim/support/yaml.h"
#include "sim/workload/huggingface/modules.h"

namespace tpusim::huggingface {

using ModuleTest = std::function<bool(const Module&)>;

/// Python's `re.match`: the expression matches the start of a name. Throws InputError at `place` if
/// the expression cannot be read.
ModuleTest by_regex(const std::string& pattern, const YamlNode& place);

/// As in transformers: whole parts of the dotted name, or a regular expression that matches the
/// name's leading parts. "mlp.gate" does not select "mlp.gate_proj".
ModuleTest by_path(const YamlNode& pattern);

/// As for AWQ, GPTQ and ModelOpt in vLLM: any piece of the name, or a wildcard for the whole name.
ModuleTest by_substring(const YamlNode& pattern);

/// As in compressed-tensors: a whole name, "re:" and a regular expression, or a module's class.
ModuleTest by_target(const YamlNode& target);

/// The whole name of a module, or of the group of experts that holds the module.
ModuleTest by_name(const std::string& whole);

/// The order in which compressed-tensors tries targets: names, regular expressions, then classes.
int target_rank(const std::string& target);

}  // namespace tpusim::huggingface
