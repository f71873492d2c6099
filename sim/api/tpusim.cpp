#include "tpusim/tpusim.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/api/public_errors.h"
#include "sim/driver/option_table.h"
#include "sim/driver/simulate.h"
#include "sim/report/document.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

const Document& member(const Document& parent, std::string_view name, const std::string& place) {
  if (!parent.is_structured() || parent.empty()) {
    throw InputError(place, fmt::format("nothing lies below the key before {}", quote(name)));
  }
  if (parent.is_array()) {
    return parent[static_cast<size_t>(parse_integer(name, place, 0, std::ssize(parent) - 1))];
  }
  std::vector<std::string_view> names;
  for (auto item = parent.begin(); item != parent.end(); ++item) {
    names.push_back(item.key());
  }
  std::ranges::sort(names);
  return parent.at(std::string(names[parse_choice(name, names, "key", place)]));
}

const Document& figure(const Document& root, const std::string& key,
                       bool (Document::*has_type)() const, std::string_view type) {
  const Document* value = &root;
  for (const std::string_view name : split(key, '.')) {
    value = with_public_errors([&] { return &member(*value, name, quote(key)); });
  }
  if (!(value->*has_type)()) {
    throw Error(fmt::format("{}: expected {}, but found {}", quote(key), type,
                            value->is_primitive()
                                ? value->dump(-1, ' ', false, Document::error_handler_t::replace)
                                : value->type_name()));
  }
  return *value;
}

}  // namespace

struct Report::Data {
  Document root;
};

Report run(const std::string& workload, const std::string& chip, const Overrides& overrides,
           const Options& options) {
  RunRequest request{
      .workload = workload, .chip = chip, .overrides = overrides, .option_prefix = ""};
  for (const auto& [name, value] : options) {
    request.options.push_back({name, value});
  }
  const auto data = std::make_shared<Report::Data>();
  data->root = with_public_errors([&] {
    const ChipConfig config = requested_chip(request);
    return result_document(simulate(config, requested_options(request)));
  });
  return Report(data);
}

Report::Report(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

double Report::number(const std::string& key) const {
  return figure(data_->root, key, &Document::is_number, "a number").get<double>();
}

int64_t Report::integer(const std::string& key) const {
  return figure(data_->root, key, &Document::is_number_integer, "an integer").get<int64_t>();
}

bool Report::boolean(const std::string& key) const {
  return figure(data_->root, key, &Document::is_boolean, "true or false").get<bool>();
}

std::string Report::text(const std::string& key) const {
  return figure(data_->root, key, &Document::is_string, "text").get<std::string>();
}

size_t Report::size(const std::string& key) const {
  return figure(data_->root, key, &Document::is_array, "a list").size();
}

std::string Report::json() const { return format_document(data_->root); }

}  // namespace tpusim
