// Branches, and instructions that wait for other threads. These execute once all have arrived.
#include "decode.h"
#include "machine.h"

namespace {

void nothing(Thread&, const Instruction&) {}
void trap(Thread&, const Instruction&) { fail(ERROR_LAUNCH_FAILED, "the kernel trapped"); }

void sync_warp(Thread& thread, const Instruction&) {
  thread.block->shared.sync_warp(thread.warp());
}

enum class Shuffle { Up, Down, Butterfly, Index };

template <Shuffle mode>
void shuffle(Thread& thread, const Instruction& instruction) {
  int lane = thread.lane();
  int amount = thread.registers[instruction.operands[2]] & 31;
  uint32_t limits = thread.registers[instruction.operands[3]];
  int segment_bits = limits >> 8 & 31;
  int segment = lane & segment_bits;
  int bound = segment | (limits & 31 & ~segment_bits);
  int source = mode == Shuffle::Up          ? lane - amount
               : mode == Shuffle::Down      ? lane + amount
               : mode == Shuffle::Butterfly ? lane ^ amount
                                            : segment | (amount & ~segment_bits);
  bool in_range = mode == Shuffle::Up ? source >= bound : source <= bound;
  if (!in_range) source = lane;
  if (!(thread.block->present >> source & 1))
    fail(ERROR_LAUNCH_FAILED, "lane ", lane, " shuffles from lane ", source, ", which is absent");
  thread.registers[instruction.operands[0]] = thread.in_lane(source).offered;
  thread.registers[instruction.second_result] = in_range;
}

enum class Vote { All, Any, Uniform, Tally };

template <Vote mode>
void vote(Thread& thread, const Instruction& instruction) {
  uint32_t yes = thread.block->voted_yes;
  bool all = yes == thread.block->present;
  thread.registers[instruction.operands[0]] = mode == Vote::All       ? all
                                              : mode == Vote::Any     ? yes != 0
                                              : mode == Vote::Uniform ? all || !yes
                                                                      : yes;
}

void match_any(Thread& thread, const Instruction& instruction) {
  uint32_t alike = 0;
  for (unsigned lane = 0; lane < WARP_SIZE; ++lane)
    if (thread.block->present >> lane & 1)
      alike |= uint32_t(!extend(thread.in_lane(lane).offered ^ thread.offered, instruction.type))
               << lane;
  thread.registers[instruction.operands[0]] = alike;
}

Execute decode_warp_wait(Opcode& opcode, Instruction& instruction) {
  if (!opcode.take("sync")) return nullptr;
  instruction.flow = Flow::WarpWait;
  instruction.offered = instruction.operands[1];
  if (opcode.name == "bar") return sync_warp;
  if (opcode.name == "match") return opcode.take("any") ? match_any : nullptr;
  if (opcode.take("up")) return shuffle<Shuffle::Up>;
  if (opcode.take("down")) return shuffle<Shuffle::Down>;
  if (opcode.take("bfly")) return shuffle<Shuffle::Butterfly>;
  if (opcode.take("idx")) return shuffle<Shuffle::Index>;
  if (opcode.take("all")) return vote<Vote::All>;
  if (opcode.take("any")) return vote<Vote::Any>;
  if (opcode.take("uni")) return vote<Vote::Uniform>;
  return opcode.take("ballot") ? vote<Vote::Tally> : nullptr;
}

// Only barrier 0, for the whole block.
Execute decode_barrier(Opcode& opcode, Instruction& instruction) {
  instruction.flow = Flow::BlockWait;
  instruction.aligned = opcode.name == "bar" || opcode.take("aligned");
  if (opcode.take("sync") && instruction.count == 1 && instruction.operands[0] == ZERO)
    return nothing;
  if (!opcode.take("red") || instruction.count != 3 || instruction.operands[1] != ZERO)
    return nullptr;
  instruction.offered = instruction.operands[2];
  if (opcode.take("and")) return vote<Vote::All>;
  if (opcode.take("or")) return vote<Vote::Any>;
  return opcode.take("popc") ? vote<Vote::Tally> : nullptr;
}

}  // namespace

Execute decode_control(Opcode& opcode, Instruction& instruction) {
  std::string_view name = opcode.name;
  auto only = [&](Flow flow) {
    opcode.take("uni");
    instruction.flow = flow;
    return nothing;
  };
  if (name == "bra") return only(Flow::Branch);
  if (name == "brx" && opcode.take("idx")) return only(Flow::TableBranch);
  if (name == "ret" || name == "exit") return only(Flow::Exit);
  if (name == "nanosleep") return only(Flow::MayYield);
  if (name == "trap") return trap;
  if (name == "fence" || name == "membar") {  // Memory is sequentially consistent here.
    opcode.take_any({"sc", "acq_rel", "gl"});
    opcode.take_scope();
    return nothing;
  }
  if (name == "shfl" || name == "vote" || name == "match" || (name == "bar" && opcode.take("warp")))
    return decode_warp_wait(opcode, instruction);
  if (name == "bar" || name == "barrier") return decode_barrier(opcode, instruction);
  return nullptr;
}
