// Opens a page in headless Chromium, as a user would from a folder.
#pragma once

#include <string>
#include <vector>

namespace tpusim {

struct PageVisit {
  /// Exceptions, and the console's errors and warnings.
  std::vector<std::string> errors;
  /// The URL of everything that the page asked for, besides itself.
  std::vector<std::string> requests;
  /// What the script returned, as JSON.
  std::string value;
};

inline constexpr const char* kNoBrowser = "chromium is not on PATH";

/// If not, a test says `GTEST_SKIP() << kNoBrowser`.
bool have_browser();

/// Loads the file in a window `width` pixels wide, then runs `script` as the body of an async
/// function. There, `blankCharts()` gives the labels of the canvases that show no colour.
PageVisit visit_page(const std::string& path, const std::string& script, int width = 1280);

/// Loads the file and runs `before`, leaves for another page, presses Back, and runs `after`.
PageVisit revisit_page(const std::string& path, const std::string& before,
                       const std::string& after);

}  // namespace tpusim
