#include "sim/studies/sweep/sweep.h"

#include <algorithm>
#include <set>

#include "sim/config/unused_keys.h"
#include "sim/driver/defaults.h"
#include "sim/driver/option_table.h"
#include "sim/studies/serving/decoder.h"
#include "sim/studies/serving/server.h"
#include "sim/support/error.h"
#include "sim/workload/explicit/format.h"

namespace tpusim {
namespace {

/// Whether the axes replace the value at every point.
bool is_overridden(const Sweep& sweep, const Assignment& assignment) {
  const Option* option = find_option(assignment.key);
  const auto sets_key = [&](const Assignments& step) {
    return std::ranges::count(step, assignment.key, &Assignment::key) > 0;
  };
  return (option == nullptr || !option->repeatable) &&
         std::ranges::any_of(sweep.axes, [&](const AxisChoices& axis) {
           return std::ranges::all_of(axis, sets_key);
         });
}

void add_warnings(Sweep& sweep, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (std::ranges::count(sweep.warnings, warning) == 0) {
      sweep.warnings.push_back(warning);
    }
  }
}

/// Collects the designs' warnings. A key is reported as unused only if every design leaves it
/// unused.
void check_chips(Sweep& sweep) {
  std::vector<std::string> unused;
  for (const size_t design : checked_designs(sweep)) {
    const Point point = make_point(sweep, design);
    add_warnings(sweep, run_warnings(point.chip, point.options.compile.compiler));
    const std::vector<std::string> own = unused_key_warnings(point.chip);
    if (design == 0) {
      unused = own;
    }
    std::erase_if(unused,
                  [&](const std::string& one) { return std::ranges::count(own, one) == 0; });
  }
  add_warnings(sweep, unused);
}

}  // namespace

void check_overrides(Sweep& sweep) {
  for (const Assignment& fixed : sweep.fixed) {
    if (is_overridden(sweep, fixed)) {
      sweep.warnings.push_back(fixed.place + ": " + fixed.key +
                               " has no effect here, since an axis sweeps it");
    }
  }
  for (const SweepWorkload& workload : sweep.workloads) {
    for (const Assignment& option : workload.options) {
      if (is_overridden(sweep, option)) {
        throw InputError(option.place, option.key + " is also on an axis; keep one of the two");
      }
    }
  }
}

void check_workload(Sweep& sweep, size_t workload) {
  if (workload == 0) {
    check_chips(sweep);
  }
  std::optional<std::string> first_error;
  std::set<std::vector<std::string>> shapes_tried;
  for (const size_t design : checked_designs(sweep)) {
    try {
      const Point point = make_point(sweep, workload * sweep.designs() + design);
      check_point(point);
      if (shapes_tried.insert(explicit_trace::shape_flags(point.options.shapes)).second) {
        const Graph graph =
            point.serving
                ? load_decoder(step_options(point.options,
                                            list_requests(*point.serving, 1).requests[0].prompt, 0))
                : load_workload(point.options.workload, point.options.shapes);
        with_defaults(point.options.compile, graph, point.chip);
        add_warnings(sweep, graph.warnings);
        add_warnings(sweep, point.chip.warnings);
        return;
      }
    } catch (const InputError& error) {
      first_error = first_error.value_or(error.what());
    }
  }
  throw InputError(first_error.value_or(""));
}

}  // namespace tpusim
