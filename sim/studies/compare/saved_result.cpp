#include "sim/studies/compare/saved_result.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "sim/studies/compare/migration.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/result_format.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

using SavedJson = nlohmann::json;

constexpr size_t kMaxResultBytes = size_t{1} << 30;
constexpr size_t kMaxDepth = 32;
/// The largest figure that is accepted. It keeps every sum and difference finite.
constexpr double kMaxFigure = 1e100;
constexpr std::string_view kExpected = "expected a result.json, as 'tpusim run -o DIR' writes";

/// A pass before parsing. It refuses duplicate keys and deep nesting, which the parser would
/// accept, and gives syntax errors a line number.
class SyntaxCheck final : public SavedJson::json_sax_t {
 public:
  SyntaxCheck(const std::string& text, std::string path) : stream_(text), path_(std::move(path)) {}

  void run() { SavedJson::sax_parse(stream_, this); }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(SavedJson::binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) {
      fail(position(), "the key " + quote(name) + " is given twice");
    }
    return true;
  }

  bool parse_error(size_t at, const std::string& token,
                   const SavedJson::exception& /*error*/) override {
    constexpr size_t kShown = 20;
    if (at > stream_.view().size()) {
      fail(at, "the file ends too early, as if cut short");
    }
    fail(at, "not valid JSON at " + quote(token.substr(std::max(token.size(), kShown) - kShown)));
  }

 private:
  bool open() {
    if (keys_.size() == kMaxDepth) {
      fail(position(), fmt::format("the JSON nests more than {} levels deep", kMaxDepth));
    }
    keys_.emplace_back();
    return true;
  }

  bool close() {
    keys_.pop_back();
    return true;
  }

  size_t position() { return static_cast<size_t>(stream_.tellg()); }

  [[noreturn]] void fail(size_t at, const std::string& problem) const {
    const auto line = 1 + std::ranges::count(stream_.view().substr(0, at - 1), '\n');
    throw InputError(fmt::format("{}:{}", path_, line), fmt::format("{}; {}", problem, kExpected));
  }

  std::istringstream stream_;
  std::string path_;
  /// The keys seen so far in each object or array that is still open.
  std::vector<std::set<std::string>> keys_;
};

/// A JSON value, with its file and its dotted key for error messages.
struct Node {
  const SavedJson& json;
  const std::string& path;
  std::string key;

  void expect(bool holds, std::string_view what) const {
    if (!holds) {
      const std::string found =
          json.is_structured() ? std::string("an ") + json.type_name() : quote(json.dump());
      throw InputError(key.empty() ? path : path + ": " + key,
                       fmt::format("expected {}, but found {}", what, found));
    }
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return json.contains(name) && !json.at(name).is_null();
  }

  [[nodiscard]] const Node& object() const {
    expect(json.is_object(), key.empty() ? "a result, which is an object" : "an object");
    return *this;
  }

  Node operator[](const std::string& name) const {
    std::string inner = key.empty() ? name : key + "." + name;
    if (!object().json.contains(name)) {
      throw InputError(path, fmt::format("the key {} is missing; {}", quote(inner), kExpected));
    }
    return {json.at(name), path, std::move(inner)};
  }

  /// Whether the number is whole. 2.0 counts, since a tool that rewrites JSON may turn 2 into 2.0.
  [[nodiscard]] bool is_integer() const {
    if (json.is_number_float()) {
      const double value = json.get<double>();
      return std::abs(value) <= 0x1p53 && value == std::trunc(value);
    }
    return json.is_number_unsigned() ? json.get<uint64_t>() <= uint64_t{kMaxInteger}
                                     : json.is_number_integer();
  }

  [[nodiscard]] Number number() const {
    expect(json.is_number() && json.get<double>() >= 0 && json.get<double>() <= kMaxFigure,
           fmt::format("a number from 0 to {}", kMaxFigure));
    return is_integer() ? Number(json.get<int64_t>()) : Number(json.get<double>());
  }

  [[nodiscard]] int64_t count() const {
    expect(is_integer() && json.get<int64_t>() > 0, "a whole number above 0");
    return json.get<int64_t>();
  }

  [[nodiscard]] std::string text() const {
    expect(json.is_string(), "text");
    return json.get<std::string>();
  }

  [[nodiscard]] SettingValue setting() const {
    if (json.is_boolean()) {
      return json.get<bool>();
    }
    if (json.is_number()) {
      return is_integer() ? SettingValue(json.get<int64_t>()) : SettingValue(json.get<double>());
    }
    return json.is_string() ? text() : json.dump();
  }
};

/// Visits every value below the node, other than objects and nulls.
template <typename Visit>
void for_each_leaf(const Node& node, const Visit& visit) {
  for (const auto& item : node.object().json.items()) {
    const Node member = node[item.key()];
    if (member.json.is_object()) {
      for_each_leaf(member, visit);
    } else if (!member.json.is_null()) {
      visit(member);
    }
  }
}

int64_t read_format(const Node& root) {
  const int64_t format = root["format"].count();
  if (format > kResultFormat) {
    throw InputError(root.path, fmt::format("the result has format {}, and this tpusim reads up to "
                                            "format {}; use a newer tpusim",
                                            format, kResultFormat));
  }
  return format;
}

std::map<std::string, Number> read_figures(const Node& root) {
  std::map<std::string, Number> figures;
  for (const Node& needed : {root["total"]["cycles"], root["total"]["seconds"]}) {
    figures[needed.key] = needed.number();
  }
  for (const char* section : {"total", "memory"}) {
    for_each_leaf(root[section], [&](const Node& leaf) {
      // Later versions may add text and lists, which are ignored. By convention, keys with these
      // names must hold numbers.
      if (leaf.json.is_number() || leaf.key.starts_with("total.breakdown.") ||
          leaf.key.ends_with("_bytes") || leaf.key.ends_with("_joules") ||
          leaf.key.ends_with("_utilization") || leaf.key.ends_with("_per_second") ||
          leaf.key.ends_with(".macs")) {
        figures[leaf.key] = leaf.number();
      }
    });
  }
  return figures;
}

int64_t read_examples(const Node& root) {
  for (const char* key : {"examples_per_step", "batch"}) {
    if (root.has(key)) {
      return root[key].count();
    }
  }
  return root["options"].has("batch") ? root["options"]["batch"].count() : 0;
}

std::vector<SavedLayer> read_layers(const Node& list) {
  list.expect(list.json.is_array(), "an array");
  std::vector<SavedLayer> layers;
  for (const SavedJson& item : list.json) {
    const Node layer{item, list.path, fmt::format("{}[{}]", list.key, layers.size())};
    layers.push_back({.name = layer["name"].text(),
                      .op = layer["op"].text(),
                      .bound = layer.has("bound") ? layer["bound"].text() : "",
                      .seconds = real(layer["seconds"].number())});
  }
  return layers;
}

}  // namespace

SavedResult read_result(const std::string& path) {
  std::error_code reported_on_reading;
  SavedResult result{.path = std::filesystem::is_directory(path, reported_on_reading)
                                 ? (std::filesystem::path(path) / "result.json").string()
                                 : path};
  const std::string text = read_text_file(result.path, kMaxResultBytes);
  SyntaxCheck(text, result.path).run();
  const SavedJson json = SavedJson::parse(text);
  const Node root{json, result.path, ""};
  const int64_t format = read_format(root);
  result.figures = read_figures(root);
  const auto add_setting = [&](const Node& leaf) { result.settings[leaf.key] = leaf.setting(); };
  for_each_leaf(root["chip"], add_setting);
  for_each_leaf(root["options"], add_setting);
  if (root.has("chosen")) {
    for_each_leaf(root["chosen"], add_setting);
  }
  result.examples = read_examples(root);
  result.is_integer =
      root.has("setup") && root["setup"].has("integer") && root["setup"]["integer"].json == true;
  result.layers = read_layers(root["layers"]);
  migrate(result, format);
  return result;
}

}  // namespace tpusim
