// A block's shared memory, which remembers who touched each byte in order to find races.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "error.h"

constexpr unsigned WARP_SIZE = 32;

struct Access {
  bool reads, writes, atomic;
};

class SharedMemory {
 public:
  explicit SharedMemory(size_t size) : bytes(size), histories(size) {}

  void start_block() { block_started = block_synced = ++now; }
  void sync_block() { block_synced = ++now; }
  void sync_warp(unsigned warp) { warp_synced[warp] = ++now; }

  uint8_t* touch(size_t position, size_t size, uint16_t thread, Access access) {
    bool plain_write = access.writes && !access.atomic;
    for (size_t at = position; at < position + size; ++at) {
      History& history = histories[at];
      const Threads& rivals = plain_write ? history.users : history.plain_writers;
      if (races(rivals, thread))
        fail(ERROR_LAUNCH_FAILED, "race on byte ", at, " of shared memory: another thread ",
             plain_write ? "used" : "wrote", " it, with no barrier since");
      if (access.reads && history.written < block_started)
        fail(ERROR_LAUNCH_FAILED, "read of byte ", at, " of shared memory, which nobody wrote");
      add(history.users, thread);
      if (plain_write) add(history.plain_writers, thread);
      if (access.writes) history.written = now;
    }
    return &bytes[position];
  }

 private:
  using Time = uint32_t;  // Counts barriers.

  // A set of threads, known by one member and how far the others are from it.
  struct Threads {
    enum Spread : uint8_t { Alone, OneWarp, ManyWarps };
    Time latest;
    uint16_t member;
    Spread spread;
  };

  struct History {
    Threads users, plain_writers;
    Time written;
  };

  static bool within_warp_of(const Threads& set, uint16_t thread) {
    return set.spread != Threads::ManyWarps && set.member / WARP_SIZE == thread / WARP_SIZE;
  }

  bool behind_barrier(const Threads& set, uint16_t thread) const {
    return set.latest < block_synced ||
           (within_warp_of(set, thread) && set.latest < warp_synced[thread / WARP_SIZE]);
  }

  bool races(const Threads& set, uint16_t thread) const {
    return !behind_barrier(set, thread) && (set.member != thread || set.spread != Threads::Alone);
  }

  void add(Threads& set, uint16_t thread) const {
    if (races(set, thread))
      set = {now, thread, within_warp_of(set, thread) ? Threads::OneWarp : Threads::ManyWarps};
    else
      set = {now, thread, Threads::Alone};
  }

  std::vector<uint8_t> bytes;
  std::vector<History> histories;
  Time now = 0, block_started = 0, block_synced = 0;
  std::array<Time, 32> warp_synced{};
};
