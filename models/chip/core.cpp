#include "models/chip/core.h"

#include "models/chip/array_unit.h"
#include "models/chip/collective_unit.h"
#include "models/chip/dma_unit.h"
#include "models/chip/vector_unit.h"

namespace tpusim {
namespace {

using AnyWork = decltype(Command::work);

struct CoreUnitRow {
  const char* name;
  /// Bit i is set if the unit runs alternative i of Command::work.
  unsigned works;
  std::unique_ptr<CoreUnit> (*make)(const char* name, const UnitContext& context);
};

template <typename Implementation, typename... Works>
constexpr CoreUnitRow unit_row(const char* name) {
  return {name, ((1U << AnyWork(Works()).index()) | ...),
          [](const char* module, const UnitContext& context) -> std::unique_ptr<CoreUnit> {
            return std::make_unique<Implementation>(module, context);
          }};
}

/// Each unit of a core, and the kinds of work that it runs.
constexpr std::array kCoreUnits{
    unit_row<DmaUnit, Copy>("dma"),
    unit_row<VectorUnit, VectorWork, Delay>("vector"),
    unit_row<ArrayUnit, Multiply>("mxu"),
    unit_row<CollectiveUnit, StartCollective, AwaitCollective>("collectives"),
};

constexpr bool all_work_has_one_unit() {
  // The sequencer handles KernelStart itself.
  unsigned covered = 1U << AnyWork(KernelStart()).index();
  for (const CoreUnitRow& row : kCoreUnits) {
    if ((covered & row.works) != 0) {
      return false;
    }
    covered |= row.works;
  }
  return covered + 1 == 1U << std::variant_size_v<AnyWork>;
}
static_assert(all_work_has_one_unit(), "list each kind of Command::work once in kCoreUnits");

}  // namespace

Core::Core(const sc_core::sc_module_name& name, size_t index, const SharedParts& chip, Vmem& vmem,
           GridObserver* observer)
    : sc_module(name) {
  const UnitContext context{chip, index, vmem, observer};
  for (const CoreUnitRow& row : kCoreUnits) {
    units_.push_back(row.make(row.name, context));
    for (size_t work = 0; work < by_work_.size(); ++work) {
      if ((row.works >> work & 1U) != 0) {
        by_work_[work] = units_.back().get();
      }
    }
  }
}

void Core::declare(SignalObserver& observer) const {
  for (const auto& unit : units_) {
    unit->declare(observer);
  }
}

}  // namespace tpusim
