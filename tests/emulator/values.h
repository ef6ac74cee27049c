// Numbers as the bits that registers hold.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernel.h"

using Half = _Float16;

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_integral_v<T>) return T(bits);
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Integers are extended by their sign, which is what a load into a wider register does.
template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_integral_v<T>) return value;
  // Below double precision, the hardware computes only one NaN.
  if (sizeof(T) < 8 && value != value) return sizeof(T) == 4 ? 0x7fffffff : 0x7fff;
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

inline uint64_t low_bits(unsigned count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

inline uint64_t extend(uint64_t bits, Type type) {
  unsigned unused = 64 - type.bits;
  return type.kind == 's' ? int64_t(bits << unused) >> unused : bits << unused >> unused;
}
