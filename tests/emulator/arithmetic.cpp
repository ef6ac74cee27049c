// Instructions that compute a register from other registers.
#include "decode.h"
#include "machine.h"

namespace {

template <class Function, class Result, class... Inputs, size_t... index>
Execute unpack_operands(Function function, Result (Function::*)(Inputs...) const,
                        std::index_sequence<index...>) {
  static const Function stateless = function;
  return [](Thread& thread, const Instruction& instruction) {
    uint64_t* registers = thread.registers;
    registers[instruction.operands[0]] =
        to_bits(stateless(from_bits<Inputs>(registers[instruction.operands[index + 1]])...));
  };
}

template <class Function, class Result, class... Inputs>
constexpr auto input_indices(Result (Function::*)(Inputs...) const) {
  return std::index_sequence_for<Inputs...>();
}

// Makes an instruction of a lambda, whose signature gives the types of the operands.
template <class Function>
Execute computes(Function function) {
  return unpack_operands(function, &Function::operator(), input_indices(&Function::operator()));
}

template <class T>
Execute decode_comparison(Opcode& opcode) {
  if (opcode.take("eq")) return computes([](T a, T b) { return a == b; });
  if (opcode.take("ne")) return computes([](T a, T b) { return a < b || a > b; });
  if (opcode.take_any({"lt", "lo"})) return computes([](T a, T b) { return a < b; });
  if (opcode.take_any({"le", "ls"})) return computes([](T a, T b) { return a <= b; });
  if (opcode.take_any({"gt", "hi"})) return computes([](T a, T b) { return a > b; });
  if (opcode.take_any({"ge", "hs"})) return computes([](T a, T b) { return a >= b; });
  if constexpr (!std::is_integral_v<T>) {
    if (opcode.take("equ")) return computes([](T a, T b) { return !(a < b || a > b); });
    if (opcode.take("neu")) return computes([](T a, T b) { return a != b; });
    if (opcode.take("ltu")) return computes([](T a, T b) { return !(a >= b); });
    if (opcode.take("leu")) return computes([](T a, T b) { return !(a > b); });
    if (opcode.take("gtu")) return computes([](T a, T b) { return !(a <= b); });
    if (opcode.take("geu")) return computes([](T a, T b) { return !(a < b); });
    if (opcode.take("num")) return computes([](T a, T b) { return a == a && b == b; });
    if (opcode.take("nan")) return computes([](T a, T b) { return a != a || b != b; });
  }
  return nullptr;
}

template <class T>
Execute decode_class_test(Opcode& opcode) {
  if (opcode.take("finite")) return computes([](T a) { return std::isfinite(a); });
  if (opcode.take("infinite")) return computes([](T a) { return std::isinf(a); });
  if (opcode.take("number")) return computes([](T a) { return a == a; });
  if (opcode.take("notanumber")) return computes([](T a) { return a != a; });
  if (opcode.take("normal")) return computes([](T a) { return a == 0 || std::isnormal(a); });
  if (!opcode.take("subnormal")) return nullptr;
  return computes([](T a) { return std::fpclassify(a) == FP_SUBNORMAL; });
}

// The order of min and max, in which -0 comes before +0.
bool precedes(double a, double b) { return a < b || (a == b && std::signbit(a)); }

template <class T>
Execute decode_float(Opcode& opcode) {
  // Halves are computed in double, which is wide enough that rounding twice changes nothing.
  using Math = std::conditional_t<sizeof(T) == 2, double, T>;
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  std::string_view name = opcode.name;
  opcode.take("rn");
  if (name == "setp") return decode_comparison<T>(opcode);
  if (name == "add") return computes([](T a, T b) -> T { return a + b; });
  if (name == "sub") return computes([](T a, T b) -> T { return a - b; });
  if (name == "mul") return computes([](T a, T b) -> T { return a * b; });
  if (name == "neg") return computes([](T a) -> T { return -a; });
  if (name == "abs") return computes([](T a) -> T { return std::abs(Math(a)); });
  if (name == "min") return computes([](T a, T b) { return b != b || precedes(a, b) ? a : b; });
  if (name == "max") return computes([](T a, T b) { return b != b || precedes(b, a) ? a : b; });
  if (name == "fma" || name == "mad")
    return computes([](T a, T b, T c) -> T { return std::fma(Math(a), Math(b), Math(c)); });
  if constexpr (sizeof(T) > 2) {
    constexpr Bits SIGN = Bits(1) << (8 * sizeof(T) - 1);
    if (name == "testp") return decode_class_test<T>(opcode);
    if (name == "div") return computes([](T a, T b) { return a / b; });
    if (name == "rcp") return computes([](T a) { return 1 / a; });
    if (name == "sqrt") return computes([](T a) { return std::sqrt(a); });
    if (name == "copysign")
      return computes([](Bits a, Bits b) { return (a & SIGN) | (b & ~SIGN); });
  }
  return nullptr;
}

void both_halves(Thread& thread, const Instruction& instruction) {
  uint64_t results[2];
  Instruction scalar;
  scalar.operands = {0, 1, 2, 3};
  for (unsigned half = 0; half < 2; ++half) {
    uint64_t registers[4];
    for (unsigned i = 1; i < 4; ++i)
      registers[i] = thread.registers[instruction.operands[i]] >> 16 * half;
    Thread scratch{registers};
    instruction.each_half(scratch, scalar);
    results[half] = registers[0];
  }
  bool compares = instruction.second_result != SINK;
  thread.registers[instruction.operands[0]] = compares ? results[0] : results[0] | results[1] << 16;
  thread.registers[instruction.second_result] = results[1];
}

template <int sign, bool carry_in, bool carry_out>
void add_with_carry(Thread& thread, const Instruction& instruction) {
  uint64_t* registers = thread.registers;
  uint64_t mask = low_bits(instruction.type.bits);
  __int128 a = registers[instruction.operands[1]] & mask;
  __int128 b = registers[instruction.operands[2]] & mask;
  __int128 result = a + sign * (b + (carry_in ? registers[CARRY] : 0));
  registers[instruction.operands[0]] = result;
  if (carry_out) registers[CARRY] = result >> instruction.type.bits & 1;
}

template <int sign>
Execute decode_carrying(Opcode& opcode, bool carry_in) {
  if (!carry_in) return add_with_carry<sign, false, true>;
  return opcode.take("cc") ? add_with_carry<sign, true, true> : add_with_carry<sign, true, false>;
}

template <class T>
Execute decode_product(Opcode& opcode) {
  // A mul is a mad whose missing operand is the slot ZERO.
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  if (opcode.take("lo")) return computes([](T a, T b, T c) -> T { return a * b + c; });
  if (opcode.take("hi"))
    return computes([](T a, T b, T c) -> T { return (Wide(a) * b >> 8 * sizeof(T)) + c; });
  if (!opcode.take("wide")) return nullptr;
  return computes([](T a, T b, uint64_t c) { return uint64_t(a) * uint64_t(b) + c; });
}

template <class T>
T extract_field(T value, unsigned start, unsigned length) {
  constexpr unsigned BITS = 8 * sizeof(T);
  if (length == 0) return 0;
  if (start >= BITS) return value < 0 ? -1 : 0;
  Type field{std::is_signed_v<T> ? 's' : 'u', uint8_t(std::min(length, BITS - start))};
  return extend(value >> start, field);
}

uint64_t insert_field(uint64_t field, uint64_t into, unsigned start, unsigned length) {
  if (start >= 64) return into;
  uint64_t mask = low_bits(length) << start;
  return (into & ~mask) | (field << start & mask);
}

uint64_t reverse_bits(uint64_t value, unsigned bits) {
  uint64_t reversed = 0;
  for (unsigned i = 0; i < bits; ++i) reversed = reversed << 1 | (value >> i & 1);
  return reversed;
}

template <class T>
Execute decode_integer(Opcode& opcode) {
  constexpr unsigned BITS = 8 * sizeof(T);
  constexpr bool SIGNED = std::is_signed_v<T>;
  std::string_view name = opcode.name;
  if (name == "setp") return decode_comparison<T>(opcode);
  if (name == "mul" || name == "mad") return decode_product<T>(opcode);
  if (name == "add") return computes([](T a, T b) -> T { return a + b; });
  if (name == "sub") return computes([](T a, T b) -> T { return a - b; });
  if (name == "neg") return computes([](T a) -> T { return -a; });
  if (name == "abs") return computes([](T a) -> T { return a < 0 ? -a : a; });
  if (name == "min") return computes([](T a, T b) { return a < b ? a : b; });
  if (name == "max") return computes([](T a, T b) { return a > b ? a : b; });
  // Division does not trap on a GPU, neither by zero nor on overflow.
  if (name == "div")
    return computes([](T a, T b) -> T { return !b ? -1 : SIGNED && b == T(-1) ? -a : a / b; });
  if (name == "rem")
    return computes([](T a, T b) -> T { return !b ? -1 : SIGNED && b == T(-1) ? 0 : a % b; });
  if (name == "shr")
    return computes([](T a, uint32_t by) -> T { return by < BITS ? a >> by : a < 0 ? -1 : 0; });
  if (name == "bfe")
    return computes([](T a, uint8_t start, uint8_t size) { return extract_field(a, start, size); });
  if constexpr (!SIGNED) {
    if (name == "and") return computes([](T a, T b) -> T { return a & b; });
    if (name == "or") return computes([](T a, T b) -> T { return a | b; });
    if (name == "xor") return computes([](T a, T b) -> T { return a ^ b; });
    if (name == "not") return computes([](T a) -> T { return ~a; });
    if (name == "shl")
      return computes([](T a, uint32_t by) -> T { return by < BITS ? a << by : 0; });
    if (name == "popc") return computes([](T a) { return __builtin_popcountll(a); });
    if (name == "clz")
      return computes([](T a) { return a ? __builtin_clzll(a) + BITS - 64 : BITS; });
    if (name == "brev") return computes([](T a) { return reverse_bits(a, BITS); });
    if (name == "bfi")
      return computes([](T a, T b, uint8_t at, uint8_t n) { return insert_field(a, b, at, n); });
  }
  return nullptr;
}

Execute decode_predicate(std::string_view name) {
  if (name == "and") return computes([](bool a, bool b) { return a && b; });
  if (name == "or") return computes([](bool a, bool b) { return a || b; });
  if (name == "xor") return computes([](bool a, bool b) { return a != b; });
  return name == "not" ? computes([](bool a) { return !a; }) : nullptr;
}

uint64_t join(uint32_t low, uint32_t high) { return uint64_t(high) << 32 | low; }

template <bool left, bool wraps>
Execute funnel_shift() {
  return computes([](uint32_t low, uint32_t high, uint32_t by) -> uint32_t {
    by = wraps ? by % 32 : std::min(by, 32u);
    return join(low, high) >> (left ? 32 - by : by);
  });
}

Execute decode_funnel_shift(Opcode& opcode) {
  bool left = opcode.take("l"), wraps = opcode.take("wrap");
  if (!(left || opcode.take("r")) || !(wraps || opcode.take("clamp"))) return nullptr;
  if (left) return wraps ? funnel_shift<true, true>() : funnel_shift<true, false>();
  return wraps ? funnel_shift<false, true>() : funnel_shift<false, false>();
}

Execute permute_bytes() {
  return computes([](uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
      int8_t byte = join(low, high) >> 8 * (selectors & 7);
      result |= uint32_t(uint8_t(selectors & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    return result;
  });
}

}  // namespace

Execute decode_arithmetic(Opcode& opcode, Instruction& instruction) {
  std::string_view name = opcode.name;
  auto [kind, bits] = instruction.type;
  if (name == "selp") return computes([](uint64_t a, uint64_t b, bool c) { return c ? a : b; });
  if (name == "shf") return decode_funnel_shift(opcode);
  if (name == "prmt") return permute_bytes();
  if (name == "addc" || (name == "add" && opcode.take("cc")))
    return decode_carrying<+1>(opcode, name == "addc");
  if (name == "subc" || (name == "sub" && opcode.take("cc")))
    return decode_carrying<-1>(opcode, name == "subc");
  if (opcode.take("f16x2")) {
    instruction.each_half = decode_float<Half>(opcode);
    return instruction.each_half ? both_halves : nullptr;
  }
  // Only setp.f16x2 has two results here.
  if (instruction.second_result != SINK) return nullptr;
  if (kind == 'p') return decode_predicate(name);
  auto by_width = [&, bits = bits](auto narrow, auto middle, auto wide) {
    return (bits == 16 ? narrow : bits == 32 ? middle : wide)(opcode);
  };
  if (bits < 16) return nullptr;
  if (kind == 'f') return by_width(decode_float<Half>, decode_float<float>, decode_float<double>);
  if (kind == 's')
    return by_width(decode_integer<int16_t>, decode_integer<int32_t>, decode_integer<int64_t>);
  return by_width(decode_integer<uint16_t>, decode_integer<uint32_t>, decode_integer<uint64_t>);
}
