// Runs the blocks of a launch, and the threads of each block, in seeded orders.
#include <algorithm>
#include <numeric>

#include "machine.h"

namespace {

constexpr uint64_t MAX_BRANCHES_IN_A_TURN = 1 << 28;

template <class Visit>
void for_each_lane(uint32_t lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

class Scheduler {
 public:
  explicit Scheduler(Launch& launch) : launch(launch), kernel(launch.kernel) {}

  void run() {
    unstarted.resize(launch.grid_size);
    std::iota(unstarted.begin(), unstarted.end(), 0);
    launch.random.shuffle(unstarted);
    std::vector<std::unique_ptr<Block>> resident;
    while (resident.size() < launch.resident_blocks && !unstarted.empty()) {
      resident.push_back(new_block());
      start(*resident.back());
    }
    while (!resident.empty()) {
      launch.random.shuffle(resident);
      for (auto& block : resident) {
        take_turn(*block);
        if (!block->alive && !unstarted.empty()) start(*block);
      }
      auto finished = [](auto& block) { return !block->alive; };
      resident.erase(std::remove_if(resident.begin(), resident.end(), finished), resident.end());
      if (launch.watchdog.stuck_after_round())
        fail(ERROR_LAUNCH_TIMEOUT, "deadlock: all ", resident.size(), " resident blocks spin, and ",
             unstarted.size(), " have not started", place_of(*resident[0]->next_turn[0]));
    }
    launch.traffic.longest_thread += longest_thread;
  }

 private:
  std::unique_ptr<Block> new_block() {
    return std::make_unique<Block>(
        Block{launch, SharedMemory(kernel.shared_bytes + launch.dynamic_shared_bytes),
              std::vector<Thread>(launch.block_size),
              std::vector<Warp>((launch.block_size + WARP_SIZE - 1) / WARP_SIZE)});
  }

  void start(Block& block) {
    block.id = unstarted.back();
    unstarted.pop_back();
    block.alive = launch.block_size;
    block.shared.start_block();
    for (uint32_t id = 0; id < launch.block_size; ++id) {
      block.threads[id] = {nullptr, &block, kernel.code.data(), id};
      block.next_turn.push_back(&block.threads[id]);
    }
    for (uint32_t warp = 0; warp < block.warps.size(); ++warp)
      block.warps[warp] = {uint32_t(low_bits(launch.block_size - warp * WARP_SIZE)), 0};
  }

  // A thread takes over the registers of one that has exited, with the constants in place.
  void give_registers(Thread& thread) {
    if (spare_registers.empty()) add_spare_registers();
    uint64_t* registers = thread.registers = spare_registers.back();
    spare_registers.pop_back();
    registers[THREAD_ID] = thread.id;
    registers[BLOCK_ID] = thread.block->id;
    registers[LANE] = thread.lane();
    registers[WARP] = thread.warp();
    registers[LANES_BELOW] = low_bits(thread.lane());
  }

  void add_spare_registers() {
    auto& registers = all_registers.emplace_back(kernel.initial_registers);
    registers.resize(registers.size() + (kernel.local_bytes + 7) / 8, launch.random.next());
    registers[BLOCK_SIZE] = launch.block_size;
    registers[GRID_SIZE] = launch.grid_size;
    spare_registers.push_back(registers.data());
  }

  // Lanes that a warp-wide wait releases go on at once, so one warp can get far ahead of another.
  void take_turn(Block& block) {
    branches = 0;
    std::swap(block.this_turn, block.next_turn);
    launch.random.shuffle(block.this_turn);
    while (!block.this_turn.empty()) {
      Thread& thread = *block.this_turn.back();
      block.this_turn.pop_back();
      if (!thread.registers) give_registers(thread);
      try {
        resume(thread);
      } catch (Error& error) {
        error.message += place_of(thread);
        throw;
      }
    }
    if (block.alive && block.next_turn.empty()) report_divergence(block);
  }

  void resume(Thread& thread) {
    const uint64_t* registers = thread.registers;
    for (const Instruction* next = thread.next;;) {
      const Instruction& instruction = *next++;
      ++thread.instructions;
      if (bool(registers[instruction.guard]) == instruction.skip_when) continue;
      thread.next = next;
      if (__builtin_expect(instruction.flow == Flow::Next, true)) {
        instruction.execute(thread, instruction);
        continue;
      }
      switch (instruction.flow) {
        case Flow::Branch: next = jump(registers[instruction.operands[0]]); break;
        case Flow::TableBranch: next = jump(table_entry(registers, instruction)); break;
        case Flow::Exit: return exit(thread);
        case Flow::WarpWait: return wait_for_warp(thread, instruction);
        case Flow::BlockWait: return wait_for_block(thread, instruction);
        default:
          instruction.execute(thread, instruction);
          // Always yielding would let only one of the contenders for a CAS win in each round.
          if (launch.random.below(2)) return thread.block->next_turn.push_back(&thread);
      }
    }
  }

  const Instruction* jump(uint64_t target) {
    if (++branches > MAX_BRANCHES_IN_A_TURN) fail(ERROR_LAUNCH_TIMEOUT, "a loop never ends");
    return &kernel.code[target];
  }

  uint64_t table_entry(const uint64_t* registers, const Instruction& branch) {
    uint32_t index = registers[branch.operands[0]];
    const auto& table = kernel.branch_tables[registers[branch.operands[1]]];
    if (index >= table.size()) fail(ERROR_ILLEGAL_INSTRUCTION, "no branch target ", index);
    return registers[table[index]];
  }

  void exit(Thread& thread) {
    Block& block = *thread.block;
    Warp& warp = block.warps[thread.warp()];
    spare_registers.push_back(thread.registers);
    launch.watchdog.note_progress();
    longest_thread = std::max(longest_thread, thread.instructions);
    --block.alive;
    warp.alive &= ~(1u << thread.lane());
    // Nobody waits for a thread that has exited.
    for_each_lane(warp.waiting, [&](unsigned lane) { try_release_warp(thread.in_lane(lane)); });
    if (!block.at_barrier.empty()) try_release_block(block);
  }

  void wait_for_warp(Thread& thread, const Instruction& instruction) {
    thread.members = thread.registers[instruction.last_operand()];
    thread.offered = thread.registers[instruction.offered];
    if (!(thread.members >> thread.lane() & 1))
      fail(ERROR_ILLEGAL_INSTRUCTION, "the member mask leaves out the lane itself");
    thread.block->warps[thread.warp()].waiting |= 1u << thread.lane();
    try_release_warp(thread);
  }

  void try_release_warp(Thread& thread) {
    Block& block = *thread.block;
    Warp& warp = block.warps[thread.warp()];
    uint32_t lanes = thread.members & warp.alive;
    if (lanes & ~warp.waiting) return;
    bool agree = true;
    block.present = lanes;
    block.voted_yes = 0;
    for_each_lane(lanes, [&](unsigned lane) {
      const Thread& peer = thread.in_lane(lane);
      agree &= peer.members == thread.members &&
               peer.last_instruction().execute == thread.last_instruction().execute;
      block.voted_yes |= uint32_t(peer.offered != 0) << lane;
    });
    if (!agree) return;
    warp.waiting &= ~lanes;
    size_t first = block.this_turn.size();
    for_each_lane(lanes, [&](unsigned lane) { release(thread.in_lane(lane), block.this_turn); });
    launch.random.shuffle(block.this_turn, first);
  }

  void wait_for_block(Thread& thread, const Instruction& instruction) {
    Block& block = *thread.block;
    thread.offered = thread.registers[instruction.offered];
    block.at_barrier.push_back(&thread);
    const Thread& first = *block.at_barrier[0];
    if (first.next != thread.next && (instruction.aligned || first.last_instruction().aligned))
      fail(ERROR_LAUNCH_FAILED, "divergent barrier: thread ", first.id, " waits at another");
    try_release_block(block);
  }

  void try_release_block(Block& block) {
    if (block.at_barrier.size() < block.alive) return;
    if (block.alive < launch.block_size && block.at_barrier[0]->last_instruction().aligned)
      fail(ERROR_LAUNCH_FAILED, "divergent barrier: ", launch.block_size - block.alive,
           " threads exited without reaching it");
    block.shared.sync_block();
    block.present = block.alive;
    block.voted_yes = 0;
    for (Thread* thread : block.at_barrier) block.voted_yes += thread->offered != 0;
    for (Thread* thread : block.at_barrier) release(*thread, block.next_turn);
    block.at_barrier.clear();
  }

  static void release(Thread& thread, std::vector<Thread*>& turn) {
    thread.last_instruction().execute(thread, thread.last_instruction());
    turn.push_back(&thread);
  }

  // A block with nothing to run has lanes in a warp-wide wait: a barrier alone would have opened.
  void report_divergence(const Block& block) {
    for (const Thread& thread : block.threads)
      if (block.warps[thread.warp()].waiting >> thread.lane() & 1)
        fail(ERROR_LAUNCH_FAILED, "deadlock: some lanes of mask 0x", std::hex, thread.members,
             " wait elsewhere", place_of(thread));
  }

  std::string place_of(const Thread& thread) const {
    return " (kernel " + kernel.name + ", block " + std::to_string(thread.block->id) +
           ", thread " + std::to_string(thread.id) + ", " +
           kernel.listing[&thread.last_instruction() - kernel.code.data()] + ")";
  }

  Launch& launch;
  const Kernel& kernel;
  std::vector<uint32_t> unstarted;
  std::vector<std::vector<uint64_t>> all_registers;
  std::vector<uint64_t*> spare_registers;
  uint64_t branches = 0, longest_thread = 0;
};

}  // namespace

void run(Launch& launch) { Scheduler(launch).run(); }
