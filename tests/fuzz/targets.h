// Every reader of users' files, with samples for a fuzzer to start from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

struct FuzzTarget {
  std::string name;
  /// Where the input goes, in a folder that also has chip.yaml and trace.yaml.
  std::string file;
  void (*read)(const std::string& path);
  /// The reader accepts each.
  std::vector<std::string> seeds;
};

std::vector<FuzzTarget> fuzz_targets();

/// The reader's message if it refuses the bytes, else empty. Any other failure is a fault, and
/// passes through.
std::string refusal(const FuzzTarget& target, std::string_view bytes);

}  // namespace tpusim
