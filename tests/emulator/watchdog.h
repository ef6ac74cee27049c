// Tells a spin that never ends from a long loop, which keeps reaching new addresses.
#pragma once

#include <cstdint>
#include <unordered_set>

class Watchdog {
 public:
  void note_progress() { idle_rounds = 0; }

  void note_address(uint64_t address) {
    if (idle_rounds >= START_LEARNING) addresses.insert(address);
  }

  // Called when every resident block has had a turn.
  bool stuck_after_round() {
    ++idle_rounds;
    if (idle_rounds == START_LEARNING) addresses.clear();
    if (idle_rounds == STOP_LEARNING) learned = addresses.size();
    if (idle_rounds < VERDICT) return false;
    idle_rounds = 0;
    return addresses.size() == learned;
  }

 private:
  // Collecting addresses is slow, so it starts only after many rounds without progress.
  static constexpr unsigned START_LEARNING = 3584, STOP_LEARNING = 3840, VERDICT = 4096;
  unsigned idle_rounds = 0;
  std::unordered_set<uint64_t> addresses;
  size_t learned = 0;
};
