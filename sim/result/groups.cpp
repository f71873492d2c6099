#include "sim/result/groups.h"

#include <algorithm>
#include <map>

namespace tpusim {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kPathSeparators = "/.";

/// The length of a repeat index such as ".3", "/3" or "_3" that starts at `at` and ends a component
/// of the path. Returns 0 if there is none.
size_t repeat_at(std::string_view path, size_t at) {
  const size_t end = std::min(path.size(), path.find_first_not_of("0123456789", at + 1));
  const bool is_number = std::string_view("/._").find(path[at]) != kNowhere && end > at + 1;
  return is_number && (end == path.size() || kPathSeparators.find(path[end]) != kNowhere) ? end - at
                                                                                          : 0;
}

std::string_view first_part(std::string_view path) {
  return path.substr(0, path.find_first_of(kPathSeparators, 1));
}

std::string group_of(std::string_view path, std::string_view model) {
  std::string group;
  size_t repeat = kNowhere;
  for (size_t at = 0; at < path.size();) {
    if (const size_t length = at > 0 ? repeat_at(path, at) : 0; length > 0) {
      // A number at the end of the path is no repeat index: it distinguishes operators that have
      // the same name.
      repeat = at + length < path.size() ? std::min(repeat, group.size()) : repeat;
      at += length;
    } else {
      group += path[at++];
    }
  }
  const size_t outer =
      repeat != kNowhere ? repeat : (first_part(group) == model ? model.size() : 0);
  return group.substr(0, group.find_first_of(kPathSeparators, outer + 1));
}

}  // namespace

void name_groups(std::span<LayerResult> layers) {
  std::map<std::string_view, size_t> uses;
  for (const LayerResult& layer : layers) {
    uses[first_part(layer.name)] += layer.phase == Phase::Forward ? 1 : 0;
  }
  const auto forward =
      static_cast<size_t>(std::ranges::count(layers, Phase::Forward, &LayerResult::phase));
  const auto most = std::ranges::max_element(uses, {}, [](const auto& use) { return use.second; });
  const std::string_view model =
      most != uses.end() && 10 * most->second > 9 * forward ? most->first : "";
  for (LayerResult& layer : layers) {
    layer.group =
        group_of(std::string_view(layer.name).substr(0, layer.name.rfind(" (recomputed)")), model);
    layer.group += layer.phase == Phase::Exchange ? " (exchange)" : "";
  }
}

}  // namespace tpusim
