// mov and cvt.
#include "decode.h"
#include "machine.h"

namespace {

void move(Thread& thread, const Instruction& instruction) {
  thread.registers[instruction.operands[0]] = thread.registers[instruction.operands[1]];
}

void pack(Thread& thread, const Instruction& instruction) {
  unsigned parts = instruction.count - 1, width = instruction.type.bits / parts;
  uint64_t whole = 0;
  for (unsigned i = 0; i < parts; ++i)
    whole |= (thread.registers[instruction.operands[i + 1]] & low_bits(width)) << i * width;
  thread.registers[instruction.operands[0]] = whole;
}

void unpack(Thread& thread, const Instruction& instruction) {
  unsigned parts = instruction.count - 1, width = instruction.type.bits / parts;
  uint64_t whole = thread.registers[instruction.last_operand()];
  for (unsigned i = 0; i < parts; ++i)
    thread.registers[instruction.operands[i]] = whole >> i * width & low_bits(width);
}

void resize_integer(Thread& thread, const Instruction& instruction) {
  uint64_t value = extend(thread.registers[instruction.operands[1]], instruction.source_type);
  thread.registers[instruction.operands[0]] = extend(value, instruction.type);
}

using Exact = long double;  // Holds every value of every type.

Exact exact_value(uint64_t bits, Type type) {
  if (type.kind == 's') return int64_t(extend(bits, type));
  if (type.kind != 'f') return extend(bits, type);
  if (type.bits == 16) return from_bits<Half>(bits);
  return type.bits == 32 ? from_bits<float>(bits) : from_bits<double>(bits);
}

Exact integral(Exact value, Rounding rounding) {
  switch (rounding) {
    case Rounding::TowardZero: return std::trunc(value);
    case Rounding::Down: return std::floor(value);
    case Rounding::Up: return std::ceil(value);
    default: return std::rint(value);
  }
}

uint64_t to_integer(Exact value, Type type, Type source) {
  if (std::isnan(value))
    return type.bits == 64 || source.bits == 64 ? extend(1ull << (type.bits - 1), type) : 0;
  if (type.kind != 's') return std::clamp<Exact>(value, 0, low_bits(type.bits));
  Exact largest = low_bits(type.bits - 1);
  return int64_t(std::clamp(value, -largest - 1, largest));
}

// Takes the nearest float, and steps to its neighbour if that was the wrong way.
template <class Float>
uint64_t to_float(Exact value, Rounding rounding) {
  Float nearest = value;
  if (rounding == Rounding::Nearest) return to_bits(nearest);
  Exact excess = std::abs(Exact(nearest)) - std::abs(value);
  bool outward = rounding == (value < 0 ? Rounding::Down : Rounding::Up);
  return to_bits(nearest) + (outward && excess < 0) - (!outward && excess > 0);
}

void convert(Thread& thread, const Instruction& instruction) {
  Type type = instruction.type;
  Rounding rounding = instruction.rounding;
  Exact value = exact_value(thread.registers[instruction.operands[1]], instruction.source_type);
  if (instruction.to_integral) value = integral(value, rounding);
  if (instruction.saturates && type.kind == 'f') value = value > 0 ? std::min<Exact>(value, 1) : 0;
  thread.registers[instruction.operands[0]] =
      type.kind != 'f'  ? to_integer(value, type, instruction.source_type)
      : type.bits == 16 ? to_float<Half>(value, rounding)
      : type.bits == 32 ? to_float<float>(value, rounding)
                        : to_float<double>(value, rounding);
}

}  // namespace

Execute decode_conversion(Opcode& opcode, Instruction& instruction) {
  if (opcode.name == "mov")
    return instruction.count <= 2 ? move : opcode.vector_result ? unpack : pack;
  if (opcode.name != "cvt" || !instruction.source_type.bits) return nullptr;
  std::string modifiers[] = {"rn", "rz", "rm", "rp"};  // In the order of Rounding.
  for (int i = 0; i < 4; ++i) {
    bool to_integral = opcode.take(modifiers[i] + "i");
    if (to_integral || opcode.take(modifiers[i])) instruction.rounding = Rounding(i);
    instruction.to_integral |= to_integral;
  }
  instruction.saturates = opcode.take("sat");
  bool has_float = instruction.type.kind == 'f' || instruction.source_type.kind == 'f';
  return has_float || instruction.saturates ? convert : resize_integer;
}
