#pragma once

#include <unistd.h>

#include <chrono>
#include <optional>
#include <string>

#include "sim/support/terminal/wait_estimate.h"

namespace tpusim {

/// "[########............]  40%  1:30 left".
std::string format_progress(double fraction, std::optional<double> seconds_left);

/// On a terminal, draws a bar once the work has taken a while, and erases it on destruction. To a
/// file or pipe it writes one estimate of the time, if the work will take minutes. If minutes pass
/// without an estimate, it first reports the fraction that is done.
class ProgressBar {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit ProgressBar(int descriptor = STDERR_FILENO, Time start = Time::clock::now());
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Reports that `fraction` of the work is done. This is cheap enough to call often.
  void update(double fraction, Time now = Time::clock::now());

 private:
  void draw(const std::string& line);
  /// Returns whether the note was written.
  [[nodiscard]] bool note(const std::string& text) const;

  int descriptor_;
  bool is_terminal_;
  bool noted_estimate_ = false;
  bool noted_fraction_ = false;
  bool drawn_ = false;
  Time start_;
  Time next_draw_;
  WaitEstimate wait_;
};

}  // namespace tpusim
