// What the Python package knows of a model and writes into its file, so that the reader need not
// infer it. docs/reference/exported.md lists the keys.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace tpusim {

class Declarations {
 public:
  /// Adds each line of `lines` to the key's values, if the key starts with "tpusim.".
  void add(std::string_view key, std::string_view lines);

  // The keys below are given without their "tpusim.".
  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }
  [[nodiscard]] const std::set<std::string>& of(std::string_view key) const;

 private:
  std::map<std::string, std::set<std::string>, std::less<>> values_;
};

}  // namespace tpusim
