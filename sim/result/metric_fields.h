// Getters for the tables of metrics.
#pragma once

#include "sim/result/metrics.h"

namespace tpusim {

template <typename Value>
SettingValue plain(const Value& value) {
  return value;
}

template <typename Tag>
SettingValue plain(const Quantity<Tag>& quantity) {
  return quantity.count();
}

template <typename Source, typename Value>
auto field(Value Source::*member) {
  return [member](const Source& source) { return plain(source.*member); };
}

}  // namespace tpusim
