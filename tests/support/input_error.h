#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "sim/support/error.h"

namespace tpusim {

/// Whether `action` throws an InputError whose message has every one of `texts`.
template <typename Action>
testing::AssertionResult refuses(const Action& action,
                                 std::initializer_list<std::string_view> texts) {
  try {
    action();
  } catch (const InputError& error) {
    for (const std::string_view text : texts) {
      if (std::string_view(error.what()).find(text) == std::string_view::npos) {
        return testing::AssertionFailure() << "no \"" << text << "\" in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no InputError was thrown";
}

}  // namespace tpusim

/// EXPECT_INPUT_ERROR(load(path), "chip.yaml:3", "did you mean");
#define EXPECT_INPUT_ERROR(expression, ...) \
  EXPECT_TRUE(::tpusim::refuses([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
