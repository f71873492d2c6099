// Builds the tree from yaml-cpp's events, or RapidJSON's. Their own trees keep duplicate keys, and
// have no limits.
#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/yaml.h"

namespace tpusim {

class YamlBuilder final : public YAML::EventHandler {
 public:
  YamlBuilder(const std::string& file, bool is_json)
      : is_json_(is_json), file_(std::make_shared<const std::string>(file)) {
    root_.file_ = file_;
  }

  [[nodiscard]] const YamlNode& root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(started_, true)) {
      refuse(mark, "unexpected text after the document; a file holds one YAML document");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(start(Kind::Null, mark, ""), anchor, 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = start(Kind::Scalar, mark, tag);
    node.text_ = std::make_shared<const std::string>(value);
    // A long text counts as several values, or aliases could multiply it without bound.
    constexpr int64_t kBytesPerValue = 256;
    const int64_t further = std::ssize(value) / kBytesPerValue;
    count(mark, further);
    finish(std::move(node), anchor, 1 + further);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      refuse(mark, "this alias is inside its own anchor; refer to one that is complete");
    }
    const Anchored& anchored = found->second;
    count(mark, anchored.nodes);
    check_depth(mark, anchored.height);
    YamlNode node = anchored.node;
    locate(node, mark);
    add(std::move(node), anchored.height);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::List, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::Map, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  using Kind = YamlNode::Kind;

  /// A list or map whose end is still to come.
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    int64_t nodes_before = 0;
    size_t height = 0;
    std::vector<YamlNode> children;
    /// A key that waits for its value.
    std::optional<YamlNode> key;
  };

  struct Anchored {
    YamlNode node;
    int64_t nodes = 0;
    size_t height = 0;
  };

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& problem) const {
    throw InputError(fmt::format("{}:{}", *file_, mark.line + 1), problem);
  }

  void count(const YAML::Mark& mark, int64_t nodes) {
    nodes_ += nodes;
    if (nodes_ > kMaxYamlNodes) {
      refuse(mark, yaml_too_many_values());
    }
  }

  void check_depth(const YAML::Mark& mark, size_t height) const {
    if (open_.size() + height > kMaxYamlDepth) {
      refuse(mark, yaml_too_deep());
    }
  }

  void locate(YamlNode& node, const YAML::Mark& mark) const {
    node.file_ = file_;
    node.line_ = mark.line + 1;
    if (open_.empty()) {
      return;
    }
    const Open& parent = open_.back();
    node.key_ = parent.key ? parent.key->text_ : parent.node.key_;
    node.line_ = parent.key ? parent.key->line_ : node.line_;
  }

  YamlNode start(Kind kind, const YAML::Mark& mark, const std::string& tag) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      refuse(mark, fmt::format("the tag {} has no meaning here; remove it", quote(tag)));
    }
    count(mark, 1);
    YamlNode node;
    node.kind_ = kind;
    locate(node, mark);
    return node;
  }

  void open(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    check_depth(mark, 1);
    const int64_t nodes_before = nodes_;
    open_.push_back({start(kind, mark, tag), anchor, nodes_before});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    done.node.children_ = std::make_shared<const std::vector<YamlNode>>(
        done.node.is_map() ? distinct_entries(done.children) : std::move(done.children));
    finish(std::move(done.node), done.anchor, nodes_ - done.nodes_before, done.height + 1);
  }

  /// Refuses a repeated key, and replaces `<<` with those of its entries that the map lacks.
  [[nodiscard]] std::vector<YamlNode> distinct_entries(const std::vector<YamlNode>& written) const {
    std::unordered_map<std::string, int> lines;
    for (const YamlNode& entry : written) {
      const auto [first, is_new] =
          lines.emplace(is_json_ ? entry.key() : lower_case(entry.key()), entry.line_);
      if (!is_new) {
        entry.fail(fmt::format("duplicate key, first given on line {}; keep one", first->second));
      }
    }
    std::vector<YamlNode> entries;
    for (const YamlNode& entry : written) {
      if (is_json_ || entry.key() != "<<") {
        entries.push_back(entry);
        continue;
      }
      for (const YamlNode& source : entry.is_list() ? entry.items() : std::span(&entry, 1)) {
        for (const YamlNode& merged : source.entries()) {
          if (lines.emplace(lower_case(merged.key()), merged.line_).second) {
            entries.push_back(merged);
          }
        }
      }
    }
    return entries;
  }

  void finish(YamlNode node, YAML::anchor_t anchor, int64_t nodes, size_t height = 0) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = {node, nodes, height};
    }
    add(std::move(node), height);
  }

  void add(YamlNode node, size_t height) {
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    parent.height = std::max(parent.height, height);
    if (parent.node.is_list() || parent.key) {
      parent.children.push_back(std::move(node));
      parent.key.reset();
    } else if (node.is_scalar()) {
      parent.key = std::move(node);
    } else {
      throw InputError(node.place(), "a key must be a name, as in 'key: value'");
    }
  }

  /// Its keys differ by their case, and `<<` is one like any other.
  bool is_json_;
  YamlNode::Text file_;
  YamlNode root_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  int64_t nodes_ = 0;
  bool started_ = false;
};

namespace {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names these.
/// Passes RapidJSON's events on. Keys and numbers arrive as strings.
struct JsonEvents : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEvents> {
  YamlBuilder& builder;
  const rapidjson::StringStream& stream;
  YAML::Mark position;

  const YAML::Mark& mark() {
    position.line += static_cast<int>(std::count(stream.head_ + position.pos, stream.src_, '\n'));
    position.pos = static_cast<int>(stream.Tell());
    return position;
  }
  bool Null() { return builder.OnNull(mark(), 0), true; }
  bool Bool(bool value) { return builder.OnScalar(mark(), "", 0, value ? "true" : "false"), true; }
  bool String(const char* text, size_t size, bool /*copy*/) {
    return builder.OnScalar(mark(), "", 0, {text, size}), true;
  }
  bool StartObject() { return builder.OnMapStart(mark(), "", 0, {}), true; }
  bool EndObject(size_t /*size*/) { return builder.OnMapEnd(), true; }
  bool StartArray() { return builder.OnSequenceStart(mark(), "", 0, {}), true; }
  bool EndArray(size_t /*size*/) { return builder.OnSequenceEnd(), true; }
};
// NOLINTEND(readability-identifier-naming)

/// What to do about a syntax error on this line, which counts from 0.
std::string_view syntax_advice(std::string_view text, size_t number) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::string_view line = number < lines.size() ? lines[number] : "";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "indent with spaces, since YAML gives a tab no width";
  }
  if (line.starts_with("```")) {
    return "remove the ``` lines around the text";
  }
  return "check the indentation, brackets and quotes, and start any title with '#'";
}

}  // namespace

YamlNode parse_yaml(std::string_view text, const std::string& file) {
  check_yaml_size(text, file);
  std::istringstream stream{std::string(text)};
  YamlBuilder builder(file, false);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const auto line = static_cast<size_t>(std::max(error.mark.line, 0));
    throw InputError(
        fmt::format("{}:{}", file, line + 1),
        fmt::format("not valid YAML: {}; {}", quote(error.msg), syntax_advice(text, line)));
  }
  return builder.root();
}

YamlNode parse_json(const std::string& text, const std::string& file) {
  using namespace rapidjson;
  YamlBuilder builder(file, true);
  StringStream stream(text.c_str());
  JsonEvents events{{}, builder, stream};
  const ParseResult result =
      Reader()
          .Parse<kParseNumbersAsStringsFlag | kParseNanAndInfFlag | kParseTrailingCommasFlag |
                 kParseCommentsFlag>(stream, events);
  require(!result.IsError(), "{}:{}: not valid JSON: {}; {}", file, events.mark().line + 1,
          quote(GetParseError_En(result.Code())),
          text.starts_with("```") ? "remove the ``` lines around the text"
                                  : "check the brackets, commas and double quotes");
  return builder.root();
}

// Zero bytes are left to yaml-cpp, since YAML's own rules take UTF-16 without a byte order mark.
YamlNode read_yaml_file(const std::string& path) {
  return parse_yaml(plain_text(TextDecoder(path).decode(read_file(path, kMaxTextFileBytes), true)),
                    path);
}

}  // namespace tpusim
