#include "sim/report/html/page.h"

#include <fmt/core.h>

#include <stdexcept>

#include "sim/support/bundled.h"
#include "sim/support/terminal/printable.h"

namespace tpusim {
namespace {

std::string_view source_text(std::string_view name) {
  const std::string ending = fmt::format("/{}", name);
  for (const BundledFile& file : bundled_files()) {
    if (file.path.ends_with(ending) || file.path == name) {
      return file.text;
    }
  }
  throw std::logic_error(std::string(name) + " is not built into the program");
}

/// Replaces '<' and '&'. No other character can start markup or an entity.
std::string escape(std::string_view text, std::string_view less_than, std::string_view ampersand) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char letter : text) {
    if (letter == '<') {
      escaped += less_than;
    } else if (letter == '&') {
      escaped += ampersand;
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

}  // namespace

std::string format_page(std::string_view title, std::string_view json,
                        std::initializer_list<std::string_view> sources) {
  std::string styles;
  std::string scripts;
  const auto add = [&](std::string_view name) {
    if (name.ends_with(".css")) {
      styles += source_text(name);
    } else {
      scripts += fmt::format("<script>\n{}</script>\n", source_text(name));
    }
  };
  for (const std::string_view name :
       {"page.css", "chart.min.js", "page.js", "table.js", "svg.js", "save.js"}) {
    add(name);
  }
  for (const std::string_view name : sources) {
    add(name);
  }
  return fmt::format(fmt::runtime(source_text("page.html")),
                     fmt::arg("title", escape(printable(title), "&lt;", "&amp;")),
                     fmt::arg("styles", styles), fmt::arg("data", escape(json, "\\u003c", "&")),
                     fmt::arg("scripts", scripts));
}

}  // namespace tpusim
