#include "sim/workload/huggingface/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <regex>

namespace tpusim::huggingface {
namespace {

/// The parser of regular expressions is recursive, so a long one could overflow the stack.
constexpr size_t kMaxPatternLength = 4096;

ModuleTest any_name(std::function<bool(const std::string&)> test) {
  return [test = std::move(test)](const Module& module) {
    return std::ranges::any_of(module.names, test);
  };
}

bool matches_wildcard(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool is_class(const std::string& target) { return target == "Linear" || target == "Embedding"; }

}  // namespace

ModuleTest by_regex(const std::string& pattern, const YamlNode& place) {
  try {
    if (pattern.size() <= kMaxPatternLength) {
      return any_name([regex = std::regex(pattern)](const std::string& name) {
        return std::regex_search(name, regex, std::regex_constants::match_continuous);
      });
    }
  } catch (const std::regex_error&) {
    place.fail(quote(pattern) +
               " is not a regular expression that tpusim reads; write it without flags, named "
               "groups and look-behinds, or list the modules by name");
  }
  place.fail("a regular expression is too long; list the modules by name");
}

ModuleTest by_path(const YamlNode& pattern) {
  std::string key = pattern.text();
  if (key.ends_with('.')) {
    key.pop_back();
  }
  ModuleTest by_parts = any_name([wildcard = "*." + key + ".*"](const std::string& name) {
    return matches_wildcard(wildcard, "." + name + ".");
  });
  if (key.starts_with('*') || key.find_first_of("*+?([|\\^$") == std::string::npos) {
    return by_parts;
  }
  return [by_parts, by_start = by_regex("(?:" + key + ")(?:\\.|$)", pattern)](
             const Module& module) { return by_parts(module) || by_start(module); };
}

ModuleTest by_substring(const YamlNode& pattern) {
  return any_name([key = pattern.text()](const std::string& name) {
    return name.find(key) != std::string::npos || matches_wildcard(key, name);
  });
}

ModuleTest by_target(const YamlNode& target) {
  const std::string& text = target.text();
  if (is_class(text)) {
    return [wants_table = text == "Embedding"](const Module& module) {
      return (module.kind == ModuleKind::Embedding) == wants_table;
    };
  }
  return text.starts_with("re:") ? by_regex(text.substr(3), target) : by_name(text);
}

ModuleTest by_name(const std::string& whole) {
  return any_name([whole](const std::string& name) {
    return whole.ends_with(".experts") ? name.starts_with(whole) : name == whole;
  });
}

int target_rank(const std::string& target) {
  return is_class(target) ? 2 : (target.starts_with("re:") ? 1 : 0);
}

}  // namespace tpusim::huggingface
