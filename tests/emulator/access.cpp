// Loads, stores and atomics.
#include "decode.h"
#include "machine.h"

namespace {

struct Location {
  Space space;
  uint8_t* bytes;
};

uint8_t* locate_variable(Thread& thread, Space space, uint64_t address, uint64_t size,
                         Access access) {
  Launch& launch = thread.block->launch;
  const Kernel& kernel = launch.kernel;
  uint64_t number = (address - Variable::SPACING / 2) / Variable::SPACING;
  if (number >= kernel.variables.size() || kernel.variables[number].space != space)
    fail(ERROR_ILLEGAL_ADDRESS, "out of bounds: no variable is near 0x", std::hex, address);
  const Variable& variable = kernel.variables[number];
  int64_t offset = address - variable.address;
  uint64_t limit = variable.dynamic ? launch.dynamic_shared_bytes : variable.size;
  if (offset < 0 || offset + size > limit)
    fail(ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size, " bytes at offset ", offset, " of ",
         variable.name.c_str(), ", which has ", limit);
  uint64_t position = (variable.dynamic ? kernel.shared_bytes : variable.position) + offset;
  if (space == Space::Param) return &launch.parameters[position];
  if (space == Space::Shared) return thread.block->shared.touch(position, size, thread.id, access);
  return reinterpret_cast<uint8_t*>(thread.registers + kernel.initial_registers.size()) + position;
}

Location locate(Thread& thread, const Instruction& instruction, Slot base, uint64_t size,
                Access access) {
  uint64_t address = thread.registers[base] + instruction.offset;
  if (address & (size - 1))
    fail(ERROR_MISALIGNED_ADDRESS, "misaligned: ", size, " bytes at 0x", std::hex, address);
  Space space = instruction.space;
  if (space == Space::Generic) {
    uint64_t window = address / WINDOW_SIZE;
    bool windowed = window >= uint64_t(Space::Shared) && window <= uint64_t(Space::Param);
    space = windowed ? Space(window) : Space::Global;
    if (windowed) address %= WINDOW_SIZE;
  }
  if (space != Space::Global) return {space, locate_variable(thread, space, address, size, access)};
  Launch& launch = thread.block->launch;
  Traffic& traffic = launch.traffic;
  launch.watchdog.note_address(address);
  if (!access.writes) ++traffic.loads, traffic.load_bytes += size;
  if (!access.reads) ++traffic.stores, traffic.store_bytes += size;
  if (launch.counts_sectors) {
    Sectors& sectors = thread.block->warps[thread.warp()].sectors;
    traffic.sectors += sectors.is_new(address, access.writes);
    traffic.requested_sectors += sectors.is_new_in_request(address, &instruction, thread.lane());
  }
  return {space, launch.memory.locate(address, size, launch.device)};
}

bool is_atomic(const Instruction& instruction) { return instruction.flow == Flow::MayYield; }

template <class T>
void load(Thread& thread, const Instruction& instruction) {
  unsigned length = instruction.count - 1;
  Location from = locate(thread, instruction, instruction.last_operand(), length * sizeof(T),
                         {true, false, is_atomic(instruction)});
  for (unsigned i = 0; i < length; ++i) {
    T value;
    std::memcpy(&value, from.bytes + i * sizeof(T), sizeof(T));
    thread.registers[instruction.operands[i]] = value;
  }
}

template <class T>
void store(Thread& thread, const Instruction& instruction) {
  unsigned length = instruction.count - 1;
  Location to = locate(thread, instruction, instruction.operands[0], length * sizeof(T),
                       {false, true, is_atomic(instruction)});
  for (unsigned i = 0; i < length; ++i) {
    T value = thread.registers[instruction.operands[i + 1]];
    std::memcpy(to.bytes + i * sizeof(T), &value, sizeof(T));
  }
}

enum class Update { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange, CompareAndSwap };

float flush_subnormal(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; }

uint64_t add_floats(uint64_t a, uint64_t b, unsigned bits, Space space) {
  if (bits == 16) return to_bits<Half>(from_bits<Half>(a) + from_bits<Half>(b));
  if (bits == 64) return to_bits(from_bits<double>(a) + from_bits<double>(b));
  float x = from_bits<float>(a), y = from_bits<float>(b);
  if (space != Space::Global) return to_bits(x + y);
  return to_bits(flush_subnormal(flush_subnormal(x) + flush_subnormal(y)));
}

template <Update update>
void atomic(Thread& thread, const Instruction& instruction) {
  Type type = instruction.type;
  unsigned size = type.bits / 8;
  Location at = locate(thread, instruction, instruction.operands[1], size, {true, true, true});
  if (at.space != Space::Global && at.space != Space::Shared)
    fail(ERROR_ILLEGAL_ADDRESS, "an atomic needs global or shared memory");
  uint64_t old = 0;
  std::memcpy(&old, at.bytes, size);
  old = extend(old, type);
  uint64_t given = extend(thread.registers[instruction.operands[2]], type);
  bool smaller = type.kind == 's' ? int64_t(given) < int64_t(old) : given < old;
  uint64_t result = [&]() -> uint64_t {
    switch (update) {
      case Update::Add:
        return type.kind == 'f' ? add_floats(old, given, type.bits, at.space) : old + given;
      case Update::Min: return smaller ? given : old;
      case Update::Max: return smaller ? old : given;
      case Update::And: return old & given;
      case Update::Or: return old | given;
      case Update::Xor: return old ^ given;
      case Update::Increment: return old >= given ? 0 : old + 1;
      case Update::Decrement: return old == 0 || old > given ? given : old - 1;
      case Update::Exchange: return given;
      default: return old == given ? thread.registers[instruction.operands[3]] : old;
    }
  }();
  std::memcpy(at.bytes, &result, size);
  if (extend(result, type) != old) thread.block->launch.watchdog.note_progress();
  thread.registers[instruction.operands[0]] = old;
}

Execute decode_atomic(Opcode& opcode, Instruction& instruction) {
  instruction.flow = Flow::MayYield;
  auto& operands = instruction.operands;
  if (opcode.name == "red") operands = {SINK, operands[0], operands[1]};
  opcode.take("noftz");
  if (opcode.take("add")) return atomic<Update::Add>;
  if (instruction.type.kind == 'f') return nullptr;
  if (opcode.take("min")) return atomic<Update::Min>;
  if (opcode.take("max")) return atomic<Update::Max>;
  if (opcode.take("and")) return atomic<Update::And>;
  if (opcode.take("or")) return atomic<Update::Or>;
  if (opcode.take("xor")) return atomic<Update::Xor>;
  if (opcode.take("inc")) return atomic<Update::Increment>;
  if (opcode.take("dec")) return atomic<Update::Decrement>;
  if (opcode.take("exch")) return atomic<Update::Exchange>;
  return opcode.take("cas") ? atomic<Update::CompareAndSwap> : nullptr;
}

template <class T>
Execute load_or_store(const Opcode& opcode, Type type) {
  if (opcode.name == "st") return store<T>;
  return type.kind == 's' ? load<std::make_signed_t<T>> : load<T>;
}

Execute decode_load_or_store(Opcode& opcode, const Instruction& instruction) {
  opcode.take("nc");
  int length = opcode.take("v4") ? 4 : opcode.take("v2") ? 2 : 1;
  if (instruction.count != length + 1) return nullptr;
  switch (instruction.type.bits) {
    case 8: return load_or_store<uint8_t>(opcode, instruction.type);
    case 16: return load_or_store<uint16_t>(opcode, instruction.type);
    case 32: return load_or_store<uint32_t>(opcode, instruction.type);
    case 64: return load_or_store<uint64_t>(opcode, instruction.type);
    default: return nullptr;
  }
}

Execute decode_address_conversion(Opcode& opcode, Instruction& instruction) {
  int64_t window = instruction.space == Space::Global ? 0 : int(instruction.space) * WINDOW_SIZE;
  instruction.offset = opcode.take("to") ? -window : window;
  return [](Thread& thread, const Instruction& self) {
    thread.registers[self.operands[0]] = thread.registers[self.operands[1]] + self.offset;
  };
}

}  // namespace

Execute decode_access(Opcode& opcode, Instruction& instruction) {
  std::string_view name = opcode.name;
  bool moves = name == "ld" || name == "st";
  if (!moves && name != "atom" && name != "red" && name != "cvta") return nullptr;
  instruction.space = opcode.take_any({"global", "const"}) ? Space::Global
                      : opcode.take("shared")              ? Space::Shared
                      : opcode.take("local")               ? Space::Local
                      : opcode.take("param")               ? Space::Param
                                                           : Space::Generic;
  if (name == "cvta") return decode_address_conversion(opcode, instruction);
  if (opcode.take_any({"volatile", "relaxed", "acquire", "release", "acq_rel"}))
    instruction.flow = Flow::MayYield;
  opcode.take_scope();
  return moves ? decode_load_or_store(opcode, instruction) : decode_atomic(opcode, instruction);
}
