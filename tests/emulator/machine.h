// The state of a running kernel.
#pragma once

#include "sectors.h"
#include "shared.h"
#include "values.h"
#include "watchdog.h"

struct Traffic {
  uint64_t loads, load_bytes, stores, store_bytes;
  uint64_t sectors, requested_sectors, longest_thread;
};

struct Launch {
  const Kernel& kernel;
  GlobalMemory& memory;
  Traffic& traffic;
  int device;
  uint32_t grid_size, block_size, dynamic_shared_bytes, resident_blocks;
  std::vector<uint8_t> parameters;
  Random random;
  bool counts_sectors;
  Watchdog watchdog = {};
};

struct Block;

struct Thread {
  uint64_t* registers = nullptr;  // Followed by its local memory.
  Block* block = nullptr;
  const Instruction* next = nullptr;
  uint32_t id = 0;
  uint32_t members = 0;  // The lanes that it waits for.
  uint64_t offered = 0;  // A copy, since a lane may overwrite the register before others read it.
  uint64_t instructions = 0;

  unsigned lane() const { return id % WARP_SIZE; }
  unsigned warp() const { return id / WARP_SIZE; }
  Thread& in_lane(unsigned other) { return (this - lane())[other]; }
  const Instruction& last_instruction() const { return next[-1]; }
};

struct Warp {
  uint32_t alive, waiting;  // A bit for each lane.
  Sectors sectors = {};
};

struct Block {
  Launch& launch;
  SharedMemory shared;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  uint32_t id = 0, alive = 0;
  std::vector<Thread*> this_turn = {}, next_turn = {}, at_barrier = {};
  // About the threads that are being released: a bit for each lane of a warp, or else a count.
  uint32_t present = 0, voted_yes = 0;
};

// Runs every block, or throws the first fault.
void run(Launch& launch);
