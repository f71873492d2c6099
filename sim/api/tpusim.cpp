#include "tpusim/tpusim.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "sim/api/public_errors.h"
#include "sim/driver/option_table.h"
#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

using Json = nlohmann::json;

const Option& option_named(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Option& option : all_options()) {
    names.push_back(option.name);
  }
  return all_options()[parse_choice(name, names, "option", "options")];
}

const Json& member(const Json& parent, std::string_view name, const std::string& place) {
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
  return parent.at(std::string(names[parse_choice(name, names, "key", place)]));
}

const Json& figure(const Json& root, const std::string& key, bool (Json::*has_type)() const,
                   std::string_view type) {
  const Json* value = &root;
  for (const std::string_view name : split(key, '.')) {
    value = with_public_errors([&] { return &member(*value, name, quote(key)); });
  }
  if (!(value->*has_type)()) {
    throw Error(fmt::format("{}: expected {}, but found {}", quote(key), type,
                            value->is_primitive() ? value->dump() : value->type_name()));
  }
  return *value;
}

}  // namespace

struct Report::Data {
  std::string text;
  Json root;
};

Report run(const std::string& workload, const std::string& chip, const Overrides& overrides,
           const Options& options) {
  const std::string text = with_public_errors([&] {
    const ChipConfig config = load_chip(chip, overrides);
    RunOptions parsed = default_options(workload, chip);
    for (const auto& [name, value] : options) {
      option_named(name).parse(value, name, parsed);
    }
    return format_json(simulate(config, parsed));
  });
  return Report(std::make_shared<const Report::Data>(Report::Data{text, Json::parse(text)}));
}

Report::Report(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

double Report::number(const std::string& key) const {
  return figure(data_->root, key, &Json::is_number, "a number").get<double>();
}

int64_t Report::integer(const std::string& key) const {
  return figure(data_->root, key, &Json::is_number_integer, "an integer").get<int64_t>();
}

bool Report::boolean(const std::string& key) const {
  return figure(data_->root, key, &Json::is_boolean, "true or false").get<bool>();
}

std::string Report::text(const std::string& key) const {
  return figure(data_->root, key, &Json::is_string, "text").get<std::string>();
}

size_t Report::size(const std::string& key) const {
  return figure(data_->root, key, &Json::is_array, "a list").size();
}

std::string Report::json() const { return data_->text; }

}  // namespace tpusim
