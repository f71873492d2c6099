#pragma once

#include <list>
#include <unordered_map>
#include <utility>

#include "models/memory/dram/access_pattern.h"

namespace tpusim {

/// A cache that drops what was used least recently. It keeps whole transfers and knows each by its
/// first address, so a tile that is read again hits, and one that only overlaps another misses.
class TileCache {
 public:
  explicit TileCache(Bytes capacity) : room_(capacity) {}

  /// Returns whether the transfer hits. Afterwards the cache has it, if it fits.
  bool access(const AccessPattern& pattern) {
    const auto known = by_address_.find(pattern.address);
    const bool hits = known != by_address_.end() && known->second->second >= pattern.bytes();
    if (known != by_address_.end()) {
      drop(known->second);
    }
    by_address_[pattern.address] = tiles_.emplace(tiles_.end(), pattern.address, pattern.bytes());
    for (room_ -= pattern.bytes(); room_ < Bytes(0);) {
      drop(tiles_.begin());
    }
    return hits;
  }

 private:
  using Tiles = std::list<std::pair<uint64_t, Bytes>>;

  void drop(Tiles::iterator tile) {
    room_ += tile->second;
    by_address_.erase(tile->first);
    tiles_.erase(tile);
  }

  Bytes room_;
  /// The least recently used comes first.
  Tiles tiles_;
  std::unordered_map<uint64_t, Tiles::iterator> by_address_;
};

}  // namespace tpusim
