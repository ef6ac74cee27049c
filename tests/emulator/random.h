// Seeded choices, the same with every standard library.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

class Random {
 public:
  explicit Random(uint64_t seed = 0) : state(seed) {}

  uint64_t next() {
    state += 0x9e3779b97f4a7c15;
    auto product = static_cast<unsigned __int128>(state) * (state ^ 0xd1b54a32d192ed03);
    return uint64_t(product >> 64) ^ uint64_t(product);
  }

  uint32_t below(uint32_t bound) { return (next() >> 32) * bound >> 32; }

  template <class T>
  void shuffle(std::vector<T>& items, size_t first = 0) {
    for (size_t end = items.size(); end > first + 1; --end)
      std::swap(items[end - 1], items[first + below(end - first)]);
  }

 private:
  uint64_t state;
};
