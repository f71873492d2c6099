#include "sim/workload/trace/scope.h"

#include <algorithm>

namespace tpusim::trace {
namespace {

void check_option(const std::string& file, const ShapeOption& option,
                  std::span<const YamlNode> vars) {
  require(option.variable != "batch", "{}: --dim cannot set 'batch'; use --batch", file);
  std::vector<std::string_view> names(vars.size());
  std::ranges::transform(vars, names.begin(), &YamlNode::key);
  require(std::ranges::count(names, option.variable) > 0,
          "{}: {} does not apply: it sets the variable {}, and the trace's 'vars' {}", file,
          option.flag, quote(option.variable),
          names.empty() ? "are empty" : fmt::format("are {}", fmt::join(names, ", ")));
}

}  // namespace

void define_top_variables(std::span<const YamlNode> vars, std::span<const ShapeOption> options,
                          Scope& top) {
  std::map<std::string, const ShapeOption*> given;
  for (const ShapeOption& option : options) {
    check_option(top.trace->file, option, vars);
    const auto [first, is_new] = given.emplace(option.variable, &option);
    require(is_new, "{}: {} and {} both set {}; give one of them", top.trace->file,
            first->second->flag, option.flag, quote(option.variable));
  }
  for (const YamlNode& entry : vars) {
    const auto option = given.find(entry.key());
    top.define(entry, option == given.end() ? top.integer(entry) : option->second->value);
  }
}

void check_options_were_used(const Trace& trace, std::span<const ShapeOption> options) {
  for (const ShapeOption& option : options) {
    require(trace.variables_read.contains(option.variable),
            "{}: {} would change nothing; write {} in the shapes that should follow it", trace.file,
            option.flag, quote(option.variable));
  }
}

}  // namespace tpusim::trace
