// The names of queues, memories and payloads, as a program's text and error messages spell them.
#pragma once

#include <string_view>

#include "models/chip/command.h"

namespace tpusim::ir {

inline constexpr EnumArray<Space, std::string_view, 3> kSpaceNames{{"hbm", "shared", "vmem"}};

/// The names of the payloads that a kernel reads. Payload::WriteBack needs no name, since the
/// keyword `output` implies it.
inline constexpr std::array<std::string_view, 2> kPayloadNames{"weights", "activations"};

}  // namespace tpusim::ir
