// The work of all streams. It runs as late as it may, so that a missing wait shows.
#pragma once

#include <bitset>
#include <functional>

#include "memory.h"

constexpr size_t QUEUE_LENGTH = 256;

// Some work and all that it waits for. This is what a stream or an event stands for.
struct Marker {
  uint64_t batch = 0;  // The queue is emptied between batches, so an earlier one is all done.
  std::bitset<QUEUE_LENGTH> work;

  Marker& operator|=(const Marker& other) {
    if (other.batch > batch) *this = other;
    else if (other.batch == batch) work |= other.work;
    return *this;
  }
};

class Queue {
 public:
  explicit Queue(GlobalMemory& memory) : memory(memory) {}

  struct Work {
    std::function<void()> run;  // Empty once it has run.
    uint64_t frees = 0;         // An address.
    uint64_t held_bytes = 0;    // Of host memory.
    Marker marker = {};
  };

  Marker submit(Work work, const Marker& after) {
    if (pending.size() == QUEUE_LENGTH || held_bytes > MAX_HELD_BYTES) finish_all();
    held_bytes += work.held_bytes;
    work.marker = {batch, {}};
    work.marker |= after;
    work.marker.work.set(pending.size());
    return pending.emplace_back(std::move(work)).marker;
  }

  // The latest work goes first, as far as its dependencies let it.
  void finish(const Marker& marker) {
    if (marker.batch != batch) return;
    for (size_t last = pending.size(); last--;)
      if (marker.work[last] && pending[last].run)
        for (size_t i = 0; i <= last; ++i)
          if (pending[last].marker.work[i] && pending[i].run) run(i);
    for (const Work& work : pending)
      if (work.run) return;
    pending.clear();
    held_bytes = 0;
    ++batch;
  }

  void finish_all() { finish({batch, std::bitset<QUEUE_LENGTH>().set()}); }

 private:
  void run(size_t index) {
    // A free that does not wait for this work could have happened already, so it counts as such.
    for (const Work& work : pending)
      if (work.run && work.frees) {
        Allocation& allocation = *memory.find(work.frees);
        allocation.accessible = allocation.bytes && work.marker.work[index];
      }
    std::exchange(pending[index].run, nullptr)();
  }

  static constexpr uint64_t MAX_HELD_BYTES = 256 << 20;
  GlobalMemory& memory;
  std::vector<Work> pending;
  uint64_t batch = 1, held_bytes = 0;
};
