#include "sim/report/vcd_file.h"

#include <bit>
#include <cmath>

#include "models/base/enum_array.h"

namespace tpusim {
namespace {

constexpr EnumArray<VcdFile::Kind, std::string_view, 4> kDeclarations{
    {"wire 1", "integer 32", "real 64", "reg 64"}};

/// VCD names a signal by a code of printable characters. The clock has the first one, and the other
/// signals are numbered from there in base 94.
constexpr char kClockCode = '!';

std::string code_of(size_t number) {
  constexpr size_t kBase = '~' - kClockCode + 1;
  std::string code;
  for (; number > 0; number /= kBase) {
    code += static_cast<char>(kClockCode + number % kBase);
  }
  return code;
}

}  // namespace

VcdFile::VcdFile(const std::string& path, Clock clock) : clock_(clock), file_(path) {
  print("$version tpusim $end\n$timescale 1ps $end\n");
}

void VcdFile::enter(std::string_view scope) { print("$scope module {} $end\n", scope); }

void VcdFile::leave() { print("$upscope $end\n"); }

void VcdFile::declare_clock() { print("$var wire 1 {} clock $end\n", kClockCode); }

size_t VcdFile::declare(std::string_view name, Kind kind) {
  signals_.push_back({kind, code_of(signals_.size() + 1)});
  print("$var {} {} {} $end\n", kDeclarations[kind], signals_.back().code, name);
  return signals_.size() - 1;
}

void VcdFile::write_cycle(Cycles cycle) {
  if (!has_cycles()) {
    print("$enddefinitions $end\n");
  }
  const Picoseconds begin = clock_.edge(cycle);
  const Picoseconds end = end_.emplace(clock_.edge(cycle + Cycles(1)));
  print("#{}\n1{}\n", begin.count(), kClockCode);
  for (Signal& signal : signals_) {
    if (signal.shown != signal.value) {
      signal.shown = signal.value;
      print_value(signal);
    }
  }
  print("#{}\n0{}\n", (begin + end).count() / 2, kClockCode);
  flush();
}

void VcdFile::commit() {
  print("#{}\n", end_.value_or(Picoseconds(0)).count());
  flush();
  file_.commit();
}

void VcdFile::print_value(const Signal& signal) {
  if (signal.kind == Kind::Bit) {
    print("{}{}\n", signal.value, signal.code);
  } else if (signal.kind == Kind::Real) {
    // The sign of a computed NaN depends on the host.
    const double real = std::bit_cast<float>(static_cast<uint32_t>(signal.value));
    print("r{} {}\n", std::isnan(real) ? std::fabs(real) : real, signal.code);
  } else {
    print("b{:b} {}\n", signal.value, signal.code);
  }
}

void VcdFile::flush() {
  file_.write({text_.data(), text_.size()});
  bytes_ += std::ssize(text_);
  text_.clear();
}

}  // namespace tpusim
