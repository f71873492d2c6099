// Calls, loops, branches, and the instructions that only annotate.
#include <algorithm>
#include <array>
#include <utility>

#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

Values uninitialized(Call& call) {
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    results.push_back(call.out.uniform(call.type(i)));
  }
  return results;
}

int highest_level(const Values& values) {
  return values.empty() ? 0 : std::ranges::max_element(values, {}, &Value::level)->level;
}

/// An optimization barrier. Operators after the barrier may neither start before it nor reuse
/// results from before it. This keeps a recomputation in the backward pass from being optimized
/// away.
Values barrier(Call& call) {
  const int level = highest_level(call.operands);
  for (Value& value : call.operands) {
    value.level = level;
  }
  call.out.stop_reuse();
  return call.operands;
}

/// XLA has no operator that stops a gradient, so the Python package marks it with a call
/// that has this name.
constexpr std::string_view kStopGradient = "tpusim_stop_gradient";

Values call_function(Call& call) {
  if (call.op.name.find(kStopGradient) != std::string::npos && !call.operands.empty() &&
      !call.operands.back().global) {
    // Any symbolic sizes come before the array.
    const Value value = call.out.plain(call.operands.back());
    return {elementwise(call.out, Opcode::StopGradient, {value}, value.type)};
  }
  return run_inside(call, call.region(0), call.operands);
}

/// Unrolls a while loop. Work that is the same in every iteration is done once, since XLA hoists
/// it.
Values loop(Call& call) {
  Lowering& lowering = call.lowering;
  const Lowering::Context outer = lowering.context;
  Lowering::Context inner = lowering.inside(call.op);
  inner.is_in_loop = true;
  Values carried = call.operands;
  Values before;
  call.out.stop_reuse();
  for (int64_t iteration = 0;; ++iteration) {
    inner.level = std::max(inner.level, highest_level(carried));
    lowering.context = inner;
    lowering.context.path += fmt::format("loop.{}/", iteration);
    const Values goes_on = lowering.run(call.region(0), carried);
    require(
        goes_on.size() == 1 && goes_on[0].known,
        "the number of iterations depends on the data; use a counted loop, such as lax.scan, or "
        "lax.fori_loop with fixed bounds");
    if (goes_on[0].known == 0) {
      break;
    }
    before = std::exchange(carried, lowering.run(call.region(1), carried));
    for (const Value& value : carried) {
      call.out.carry(value.tensor);
    }
  }
  for (size_t i = 0; i < std::min(before.size(), carried.size()); ++i) {
    call.out.end_loop(before[i].tensor, carried[i].tensor);
  }
  call.out.stop_reuse();
  lowering.context = outer;
  return carried;
}

Values conditional(Call& call) {
  const Value& choice = call.operand(0);
  const size_t last = std::max<size_t>(call.op.regions.size(), 1) - 1;
  size_t branch = 0;
  if (choice.known) {
    const double index = choice.type == DataType::Bool ? 1 - *choice.known : *choice.known;
    branch =
        index >= 0 && index < real(static_cast<int64_t>(last)) ? static_cast<size_t>(index) : last;
  } else {
    call.out.warn("a branch depends on the data, so its longest alternative is simulated");
    const auto longest = std::ranges::max_element(call.op.regions, {}, [&](size_t region) {
      return call.lowering.work.of_computation(region);
    });
    branch = static_cast<size_t>(longest - call.op.regions.begin());
  }
  Values arguments;
  for (size_t index = 0, next = 1; index <= branch; ++index) {
    arguments.clear();
    while (arguments.size() < call.region(index).parameters.size()) {
      arguments.push_back(call.operand(next++));
    }
  }
  return run_inside(call, call.region(branch), arguments);
}

constexpr auto kControlRules = std::to_array<Rule>({
    {"call", call_function, Takes::Globals},
    {"fusion", call_function, Takes::Globals},
    {"async", call_function, Takes::Globals},
    {"while", loop, Takes::Globals},
    {"conditional", conditional, Takes::Globals},
    {"opt_barrier", barrier, Takes::Globals},
    {"tuple", pass_on, Takes::Globals},
    {"get_tuple_element", pass_on, Takes::Globals},
    {"copy", pass_on, Takes::Globals},
    {"add_dependency", pass_on, Takes::Globals},
    {"LayoutConstraint", pass_on, Takes::Globals},
    {"annotate_device_placement", pass_on, Takes::Globals},
    {"AssumeGatherIndicesInBound", pass_on},
    {"GatherScatterIndicesBitpacked", pass_on},
    {"X64Combine", pass_on},
    {"X64SplitLow", pass_on},
    {"X64SplitHigh", pass_on},
    {"AllocateBuffer", uninitialized},
    {"after_all", uninitialized},
    {"create_token", uninitialized},
    {"partition_id", uninitialized},
    {"replica_id", uninitialized},
});

}  // namespace

Values pass_on(Call& call) {
  call.operands.resize(std::min(call.operands.size(), call.op.results.size()));
  return call.operands;
}

Values run_inside(Call& call, const Computation& body, const Values& arguments) {
  Lowering& lowering = call.lowering;
  const Lowering::Context outer = std::exchange(lowering.context, lowering.inside(call.op));
  if (call.op.opcode == "fusion") {
    lowering.context = outer;
    lowering.context.is_fused = true;
  }
  Values results = lowering.run(body, arguments);
  lowering.context = outer;
  return results;
}

std::span<const Rule> control_rules() { return kControlRules; }

}  // namespace tpusim::xla
