#pragma once

#include <unistd.h>

#include <chrono>
#include <string>

namespace tpusim {

/// "[########............]  40%  1:30 left".
std::string format_progress(double fraction, double elapsed_seconds);

/// Draws on one line of a terminal once the work has taken a while, and wipes the line when it
/// goes. To a file or pipe it writes one note, if the work will take minutes.
class ProgressBar {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit ProgressBar(int descriptor = STDERR_FILENO, Time start = Time::clock::now());
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `fraction` of the work is done. Cheap enough to call often. While none is, the clock
  /// does not run, so that setting up does not count towards the pace.
  void update(double fraction);

 private:
  void draw(const std::string& line);

  int descriptor_;
  bool is_terminal_;
  bool noted_ = false;
  bool drawn_ = false;
  Time start_;
  Time next_draw_;
};

}  // namespace tpusim
