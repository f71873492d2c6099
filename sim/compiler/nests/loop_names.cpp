#include "sim/compiler/nests/loop_names.h"

#include <algorithm>
#include <map>

namespace tpusim {

std::vector<std::string> loop_names(const LoopNest& nest) {
  constexpr PerRole<std::string_view> kRoleNames{{"group", "m", "n", "k"}};
  constexpr std::string_view kSpatial = "xyz";
  std::vector<std::string> names;
  std::map<std::string, int> long_axes;
  for (auto axis = nest.axes.begin(); axis != nest.axes.end(); ++axis) {
    const auto later =
        static_cast<size_t>(std::ranges::count(axis + 1, nest.axes.end(), axis->kind, &Axis::kind));
    std::string& name = names.emplace_back(axis->kind == Axis::Kind::Tap ? "k" : "");
    name += axis->kind == Axis::Kind::Plain
                ? kRoleNames[axis->role]
                : kSpatial.substr(std::min(later, kSpatial.size() - 1), 1);
    long_axes[name] += axis->extent > 1 ? 1 : 0;
  }
  std::map<std::string, int> numbers;
  for (size_t i = 0; i < names.size(); ++i) {
    const int count = long_axes[names[i]];
    if (count > 0 && nest.axes[i].extent == 1) {
      names[i].clear();
    } else if (count > 1) {
      names[i] += std::to_string(numbers[names[i]]++);
    }
  }
  return names;
}

}  // namespace tpusim
