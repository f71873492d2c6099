// The words by which a program's text and its messages name the hardware's enumerations.
#pragma once

#include <string_view>

#include "models/chip/command.h"

namespace tpusim::ir {

inline constexpr PerQueue<std::string_view> kQueueNames{
    {"load", "load_shared", "prefetch", "prepare", "matrix", "finish", "store"}};

inline constexpr EnumArray<Space, std::string_view, 3> kSpaceNames{{"hbm", "shared", "vmem"}};

/// Of what comes in; Payload::WriteBack needs no name.
inline constexpr std::array<std::string_view, 2> kPayloadNames{"weights", "activations"};

}  // namespace tpusim::ir
