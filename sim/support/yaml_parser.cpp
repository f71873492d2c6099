// Builds a YamlNode tree from the events of the YAML or JSON parser. The libraries' own trees do
// not refuse duplicate keys, and have no limits on size or depth.
#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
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
    // A long scalar counts as several values toward the limit. Otherwise aliases could repeat the
    // scalar until the expanded file had any size.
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
        done.node.is_map() ? distinct_entries(std::move(done.children)) : std::move(done.children));
    finish(std::move(done.node), done.anchor, nodes_ - done.nodes_before, done.height + 1);
  }

  /// Refuses a repeated key. In YAML, replaces a `<<` merge key with the merged entries that the
  /// map does not already have.
  [[nodiscard]] std::vector<YamlNode> distinct_entries(std::vector<YamlNode> written) const {
    std::unordered_map<std::string, int> lines;
    for (const YamlNode& entry : written) {
      const auto [first, is_new] =
          lines.emplace(is_json_ ? entry.key() : lower_case(entry.key()), entry.line_);
      if (!is_new) {
        entry.fail(fmt::format("duplicate key, first given on line {}; keep one", first->second));
      }
    }
    if (is_json_) {
      return written;
    }
    std::vector<YamlNode> entries;
    for (const YamlNode& entry : written) {
      if (entry.key() != "<<") {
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

  /// In JSON, keys are case-sensitive and `<<` is an ordinary key.
  bool is_json_;
  YamlNode::Text file_;
  YamlNode root_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  int64_t nodes_ = 0;
  bool started_ = false;
};

namespace {

/// The length of the string literal that starts `text`, with its quotes.
size_t string_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return std::min(end + 1, text.size());
}

/// The length of the comment that starts `text`, or 0 if no complete comment does.
size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) {
    return std::min(text.find('\n'), text.size());
  }
  const size_t end = text.starts_with("/*") ? text.find("*/", 2) : std::string_view::npos;
  return end == std::string_view::npos ? 0 : end + 2;
}

/// The length of the NaN or infinity that starts `text`, or 0 if neither does.
size_t non_finite_length(std::string_view text) {
  static constexpr std::array<std::string_view, 3> kWords{"NaN", "Infinity", "-Infinity"};
  for (const std::string_view word : kWords) {
    if (text.front() == word.front() && text.starts_with(word)) {
      return word.size();
    }
  }
  return 0;
}

/// Appends a string literal, with U+FFFD for each byte that is not UTF-8.
void append_utf8(std::string& json, std::string_view literal) {
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x80; };
  for (const char* at = literal.begin(); at != literal.end();) {
    const char* other = std::find_if_not(at, literal.end(), is_ascii);
    json.append(at, other);
    at = std::find_if(other, literal.end(), is_ascii);
    if (at != other) {
      const std::string quoted =
          nlohmann::json(std::string(other, at))
              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      json.append(quoted, 1, quoted.size() - 2);
    }
  }
}

/// Rewrites what people and Python add to JSON, and keeps every token on its line. Comments and
/// trailing commas go, and NaN and Infinity become strings. Indentation goes too, for speed.
std::string standard_json(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  while (!text.empty()) {
    const char first = text.front();
    size_t length = 1;
    if (first == '"') {
      length = string_length(text);
      append_utf8(json, text.substr(0, length));
    } else if (first == ' ') {
      length = std::min(text.find_first_not_of(' '), text.size());
      json += ' ';
    } else if (const size_t comment = first == '/' ? comment_length(text) : 0) {
      length = comment;
      json += ' ';
      json.append(static_cast<size_t>(std::ranges::count(text.substr(0, length), '\n')), '\n');
    } else if (const size_t word = non_finite_length(text)) {
      length = word;
      json += fmt::format("\"{}\"", text.substr(0, length));
    } else {
      if (first == ']' || first == '}') {
        const size_t last = json.find_last_not_of(" \t\r\n");
        if (last != std::string::npos && json[last] == ',') {
          json[last] = ' ';
        }
      }
      json += first;
    }
    text.remove_prefix(length);
  }
  return json;
}

/// Passes the JSON parser's events to a YamlBuilder. It is also the parser's input buffer, which is
/// how it knows the line of each event.
class JsonEvents : private std::streambuf {
 public:
  JsonEvents(std::string json, const std::string& file)
      : json_(std::move(json)), builder_(file, true) {
    setg(json_.data(), json_.data(), json_.data() + json_.size());
  }

  YamlNode parse() {
    std::istream stream(this);
    nlohmann::json::sax_parse(stream, this);
    return builder_.root();
  }

  bool null() { return builder_.OnNull(mark(), 0), true; }
  bool boolean(bool value) { return string(value ? "true" : "false"); }
  bool number_integer(int64_t value) { return string(std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return string(std::to_string(value)); }
  bool number_float(double /*value*/, std::string text) {
    // The parser writes the decimal point of the process's locale.
    std::ranges::replace(text, ',', '.');
    return string(text);
  }
  bool string(const std::string& text) { return builder_.OnScalar(mark(), "", 0, text), true; }
  bool key(const std::string& text) { return string(text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*size*/) { return builder_.OnMapStart(mark(), "", 0, {}), true; }
  bool end_object() { return builder_.OnMapEnd(), true; }
  bool start_array(size_t /*size*/) { return builder_.OnSequenceStart(mark(), "", 0, {}), true; }
  bool end_array() { return builder_.OnSequenceEnd(), true; }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    // "[id] place and context - reason; last read: token" or "[id] reason"
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    const size_t dash = reason.find(" - ");
    reason.remove_prefix(dash != std::string_view::npos ? dash + 3 : reason.find(' ') + 1);
    refuse("{}:{}: not valid JSON: {}; {}", builder_.root().file(), mark().line + 1, quote(reason),
           json_.starts_with("```") ? "remove the ``` lines around the text"
                                    : "check the brackets, commas and double quotes");
  }

 private:
  /// The parser's current position and line. The last character read is not counted, since the
  /// parser reads one past the end of a number.
  const YAML::Mark& mark() {
    const char* counted = eback() + mark_.pos;
    const char* end = gptr() > counted ? gptr() - 1 : counted;
    mark_.line += static_cast<int>(std::count(counted, end, '\n'));
    mark_.pos = static_cast<int>(end - eback());
    return mark_;
  }

  std::string json_;
  YamlBuilder builder_;
  YAML::Mark mark_;
};

/// Advice for a syntax error on line `number`, which counts from 0.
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
  return JsonEvents(standard_json(text), file).parse();
}

// Zero bytes are left to yaml-cpp, since YAML's own rules take UTF-16 without a byte order mark.
YamlNode read_yaml_file(const std::string& path) {
  return parse_yaml(plain_text(TextDecoder(path).decode(read_file(path, kMaxTextFileBytes), true)),
                    path);
}

}  // namespace tpusim
