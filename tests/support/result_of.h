#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/program.h"

namespace tpusim {

/// What a command that must succeed prints under --json.
inline nlohmann::json result_of(const std::string& command, const ProgramSetting& setting = {}) {
  const ProgramRun run = run_script(command + " --json", setting);
  EXPECT_EQ(run.status, 0) << command << "\n" << run.err;
  return nlohmann::json::parse(run.out);
}

}  // namespace tpusim
