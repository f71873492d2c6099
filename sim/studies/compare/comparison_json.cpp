#include "sim/studies/compare/comparison.h"

#include "sim/report/document.h"

namespace tpusim {
namespace {

constexpr int kComparisonFormat = 1;

using Json = Document;

Json to_value(double number) { return number; }

Json to_value(const SavedLayer& layer) {
  return {{"op", layer.op}, {"seconds", layer.seconds}, {"bound", layer.bound}};
}

template <typename... Types>
Json to_value(const std::variant<Types...>& value) {
  return std::visit([](const auto& plain) { return Json(plain); }, value);
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? to_value(*value) : Json();
}

}  // namespace

Document comparison_document(const Comparison& comparison) {
  Json root{{"format", kComparisonFormat}, {"a", comparison.path_a},
            {"b", comparison.path_b},      {"per_example", comparison.per_example},
            {"settings", Json::object()},  {"total", Json::object()},
            {"layers", Json::array()}};
  for (const SettingChange& setting : comparison.settings) {
    root["settings"][setting.key] = {{"a", or_null(setting.a)}, {"b", or_null(setting.b)}};
  }
  for (const FigureChange& total : comparison.totals) {
    root["total"][total.key] = {
        {"a", or_null(total.a)}, {"b", or_null(total.b)}, {"ratio", or_null(total.ratio())}};
  }
  for (const LayerChange& layer : comparison.layers) {
    root["layers"].push_back({{"name", layer.layer().name},
                              {"occurrence", layer.occurrence},
                              {"a", or_null(layer.a)},
                              {"b", or_null(layer.b)},
                              {"change_seconds", layer.change()},
                              {"ratio", or_null(layer.ratio())}});
  }
  return root;
}

std::string format_comparison_json(const Comparison& comparison) {
  return format_document(comparison_document(comparison));
}

}  // namespace tpusim
