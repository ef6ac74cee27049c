// Global memory. An address holds the number of its allocation, and numbers are never reused.
#pragma once

#include <cstring>
#include <memory>

#include "error.h"
#include "random.h"

struct Allocation {
  enum Origin { Plain, Pool, Module };

  uint64_t size;
  int device;
  Origin origin;
  bool freed = false;       // The host has asked to free it; its stream may not have got there.
  bool released = false;    // It is gone, or if it has not been committed yet, it never will be.
  bool accessible = false;  // To the work that is running now.
  std::unique_ptr<uint8_t[]> bytes = nullptr;
};

class GlobalMemory {
 public:
  // Hands out an address. There is nothing behind it until `commit`.
  uint64_t reserve(uint64_t size, int device, Allocation::Origin origin) {
    allocations.push_back({size, device, origin});
    return BASE + (allocations.size() - 1) * SPACING;
  }

  void commit(uint64_t address, Random garbage) {
    Allocation& allocation = *find(address);
    if (allocation.released) return;
    allocation.bytes.reset(new uint8_t[allocation.size + sizeof(uint64_t)]);
    for (uint64_t at = 0; at < allocation.size; at += sizeof(uint64_t)) {
      uint64_t word = garbage.next();
      std::memcpy(&allocation.bytes[at], &word, sizeof word);
    }
    allocation.accessible = true;
  }

  void release(uint64_t address) {
    Allocation& allocation = *find(address);
    allocation.bytes.reset();
    allocation.released = true;
    allocation.accessible = false;
  }

  // The nearest allocation, so that an access just before one is reported against it.
  Allocation* find(uint64_t address) {
    uint64_t number = (address - BASE + SPACING / 2) / SPACING;
    return number < allocations.size() ? &allocations[number] : nullptr;
  }

  static int64_t offset(uint64_t address) {
    return (address + SPACING / 2) % SPACING - SPACING / 2;
  }

  Allocation& holding(uint64_t address, uint64_t size, int device, Status otherwise) {
    Allocation* allocation = find(address);
    if (!allocation) fail(otherwise, "0x", std::hex, address, " is not a device address");
    uint64_t start = offset(address);
    if (start > allocation->size || size > allocation->size - start)
      fail(otherwise, "out of bounds: ", size, " bytes at offset ", offset(address),
           " of an allocation of ", allocation->size);
    if (allocation->device != device)
      fail(otherwise, "memory of device ", allocation->device, " used on device ", device);
    return *allocation;
  }

  uint8_t* locate(uint64_t address, uint64_t size, int device) {
    Allocation& allocation = holding(address, size, device, ERROR_ILLEGAL_ADDRESS);
    if (!allocation.accessible)
      fail(ERROR_ILLEGAL_ADDRESS,
           allocation.freed ? "use after free: the free does not wait for this access"
                            : "use before allocation: this access does not wait for it");
    return &allocation.bytes[offset(address)];
  }

 private:
  static constexpr uint64_t BASE = 1ull << 62;  // Not a host address, so the host crashes on it.
  static constexpr uint64_t SPACING = 1ull << 36;
  std::vector<Allocation> allocations;
};
