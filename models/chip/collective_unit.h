#pragma once

#include "models/chip/core_unit.h"

namespace tpusim {

/// A core's port to the links, which all cores share.
class CollectiveUnit : public CoreUnit {
 public:
  CollectiveUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : CoreUnit(name, context) {}

  /// None: a collective outlives the command that starts it, so the links report their own time.
  [[nodiscard]] std::optional<Unit> busy_unit(const Command& /*command*/) const override {
    return std::nullopt;
  }

  void issue(const Command& command, Ticket ticket) override {
    if (const auto* start = std::get_if<StartCollective>(&command.work)) {
      context().links.start(*start->collective);
      context().sink.complete(ticket);
    } else {
      context().links.await(*std::get<AwaitCollective>(command.work).collective, ticket);
    }
  }
};

}  // namespace tpusim
