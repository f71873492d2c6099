#include "sim/report/json.h"

#include <cmath>

#include "sim/report/document.h"
#include "sim/result/metrics.h"
#include "sim/support/result_format.h"

namespace tpusim {
namespace {

using Json = Document;

/// Sets `object["a"]["b"]` for the key "a.b".
void put(Json& object, std::string_view key, const SettingValue& value) {
  const size_t dot = key.find('.');
  Json& member = object[std::string(key.substr(0, dot))];
  const auto* number = std::get_if<double>(&value);
  if (dot != std::string_view::npos) {
    put(member, key.substr(dot + 1), value);
  } else if (number != nullptr && !std::isfinite(*number)) {
    member = nullptr;
  } else {
    std::visit([&](const auto& plain) { member = plain; }, value);
  }
}

template <typename Source>
void put(Json& object, Metrics<Source> metrics, const Source& source) {
  for (const Metric<Source>& metric : metrics) {
    put(object, metric.key, metric.get(source));
  }
}

Json settings_json(const std::vector<Setting>& settings) {
  Json object = Json::object();
  for (const Setting& setting : settings) {
    put(object, setting.key, setting.value);
  }
  return object;
}

void put_tiling(Json& object, const CoreMapping& core) {
  for (const auto& [loop, size] : core.tile) {
    object["tile"][loop] = size;
  }
  if (core.outer) {
    object["outer"] = kOuterNames[*core.outer];
  }
  for (size_t input = 0; input < kInputNames.size(); ++input) {
    if (const std::optional<Hold>& hold = core.hold[input]) {
      object["hold"][std::string(kInputNames[input])] = kHoldNames[*hold];
    }
  }
  if (core.swapped) {
    object["swapped"] = *core.swapped;
  }
  if (core.steps) {
    object["steps"] = *core.steps;
  }
  object["buffers"] = core.buffers.value_or(2);
}

Json mapping_json(const LayerMapping& mapping) {
  Json object{{"unit", kMappedUnitNames[mapping.unit.value_or(MappedUnit::Mxu)]}};
  if (mapping.cores) {
    object["cores"] = *mapping.cores;
  }
  if (!mapping.split.empty()) {
    object["split"] = mapping.split;
  }
  for (const CoreMapping& core : mapping.tilings) {
    put_tiling(mapping.tilings.size() == 1 ? object : object["by_core"].emplace_back(), core);
  }
  return object;
}

Json layer_json(const LayerResult& layer) {
  Json object;
  put(object, layer_metrics(), layer);
  object["group"] = layer.group;
  object["members"] = layer.members;
  object["mapping"] = mapping_json(layer.mapping);
  put(object, cost_metrics(), layer.cost);
  return object;
}

Json memory_json(const MemoryResult& memory) {
  Json object;
  put(object, memory_metrics(), memory);
  Json& tensors = object["largest_tensors"] = Json::array();
  for (const LiveTensor& tensor : memory.largest) {
    put(tensors.emplace_back(), tensor_metrics(), tensor);
  }
  return object;
}

void put_findings(Json& root, const Result& result) {
  Json& timeline = root["timeline"] = {{"cycles_per_bin", result.timeline.cycles_per_bin.count()}};
  for (size_t unit = 0; unit < kUnitNames.values.size(); ++unit) {
    Json& shares = timeline["busy"][std::string(kUnitNames.values[unit])] = Json::array();
    for (const double share : result.timeline.busy.values[unit]) {
      shares.push_back(std::round(share * 1000) / 1000);
    }
  }
  for (const MeshResult& mesh : result.meshes) {
    put(root["meshes"].emplace_back(), mesh_metrics(), mesh);
  }
  for (const Advice& advice : result.advice) {
    root["advice"].push_back({{"change", advice.change},
                              {"flags", advice.flags},
                              {"speedup", advice.speedup},
                              {"fits", advice.fits}});
  }
  for (const PaddingLoss& loss : result.padding_losses) {
    root["padding_losses"].push_back({{"layer", loss.layer}, {"cycles", loss.cycles.count()}});
  }
}

}  // namespace

Document result_document(const Result& result, const std::vector<Setting>& extra) {
  Json root;
  root["format"] = kResultFormat;
  root["chip"] = settings_json(result.chip);
  root["options"] = settings_json(result.options);
  root["chosen"] = settings_json(result.chosen);
  put(root, run_metrics(), result);
  put(root["total"], cost_metrics(), result.total);
  put(root["waterfall"], waterfall_metrics(), result.total);
  for (size_t i = 0; i < kPhaseNames.values.size(); ++i) {
    put(root["phases"][std::string(kPhaseNames.values[i])], cost_metrics(),
        result.phases.values[i]);
  }
  Json& collectives = root["collectives"] = Json::array();
  for (const CollectivesResult& row : result.collectives) {
    put(collectives.emplace_back(), collectives_metrics(), row);
  }
  for (const PerCause<Cycles>& breakdown : result.cores) {
    Json& core = root["cores"].emplace_back();
    for (size_t i = 0; i < kCauseNames.values.size(); ++i) {
      core["breakdown"][std::string(kCauseNames.values[i])] = breakdown.values[i].count();
    }
  }
  root["memory"] = memory_json(result.memory);
  put(root, die_metrics(), result.die);
  if (result.job) {
    put(root["schedule"], job_metrics(), *result.job);
  }
  for (const Setting& setting : extra) {
    put(root, setting.key, setting.value);
  }
  root["warnings"] = result.warnings;
  put_findings(root, result);
  Json groups = Json::array();
  for (const GroupResult& group : result.groups) {
    put(groups.emplace_back(Json{{"name", group.name}}), cost_metrics(), group.cost);
  }
  root["groups"] = std::move(groups);
  // The layers are added last, since an ordered object copies its members whenever it grows.
  Json& layers = root["layers"] = Json::array();
  for (const LayerResult& layer : result.layers) {
    layers.push_back(layer_json(layer));
  }
  return root;
}

std::string format_document(const Document& document) {
  return document.dump(2, ' ', /*ensure_ascii=*/true, Document::error_handler_t::replace) + "\n";
}

std::string format_json(const Result& result, const std::vector<Setting>& extra) {
  return format_document(result_document(result, extra));
}

std::string format_json(const std::vector<Setting>& chip, const std::vector<Setting>& figures) {
  Json root{{"format", kResultFormat}};
  root.update(settings_json(figures));
  root["chip"] = settings_json(chip);
  return format_document(root);
}

std::string json_string(std::string_view text) {
  std::string quoted = format_document(text);
  quoted.pop_back();
  return quoted;
}

}  // namespace tpusim
