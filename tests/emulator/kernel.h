// The decoded form of PTX.
#pragma once

#include <array>
#include <map>
#include <string_view>

#include "memory.h"

// Every operand is an index into its thread's registers, which also hold constants and labels.
using Slot = uint32_t;
enum FixedSlot : Slot {
  ZERO, SINK, CARRY, THREAD_ID, BLOCK_ID, BLOCK_SIZE, GRID_SIZE, LANE, WARP, LANES_BELOW,
  FIXED_SLOTS
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Param };

// What the scheduler does about an instruction.
enum class Flow : uint8_t { Next, MayYield, Branch, TableBranch, Exit, WarpWait, BlockWait };

enum class Rounding : uint8_t { Nearest, TowardZero, Down, Up };

struct Type {
  char kind = 0;  // As in its name: b, u, s, f or p.
  uint8_t bits = 0;

  static Type named(std::string_view name);  // Has no bits if `name` is not a type.
};

struct Thread;
struct Instruction;
using Execute = void (*)(Thread&, const Instruction&);

struct Instruction {
  Execute execute = nullptr;
  Slot guard = ZERO;
  bool skip_when = true;  // The value of the guard that skips the instruction.
  Flow flow = Flow::Next;
  Space space = Space::Generic;
  uint8_t count = 0;               // Of operands.
  std::array<Slot, 6> operands{};  // Vectors are flattened.
  Slot second_result = SINK;       // The q of `p|q`.
  Slot offered = ZERO;             // What a waiting thread shows to the others.
  int64_t offset = 0;              // Added to the address.
  Execute each_half = nullptr;     // The scalar form of an f16x2 instruction.
  Type type, source_type;
  Rounding rounding = Rounding::Nearest;
  bool to_integral = false, saturates = false, aligned = false;

  Slot last_operand() const { return operands[count - 1]; }
};

// A parameter, or a shared or local variable. They lie far apart so that overruns are seen, and
// each is no better aligned than it was declared to be.
struct Variable {
  static constexpr uint64_t SPACING = 1 << 24;

  std::string name;
  Space space = Space::Generic;
  uint64_t size = 0, element_size = 0, alignment = 1;
  bool dynamic = false;   // Its size is given at the launch.
  uint64_t address = 0;   // As the kernel sees it.
  uint64_t position = 0;  // In the storage of its space.
};

// A generic address is an address in a space plus the start of that space's window.
constexpr uint64_t WINDOW_SIZE = 1ull << 40;
constexpr uint64_t MAX_SHARED_BYTES = 48 << 10;

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<std::string> listing;  // The text of each instruction.
  std::vector<uint64_t> initial_registers = std::vector<uint64_t>(FIXED_SLOTS);
  std::vector<std::vector<Slot>> branch_tables;
  std::vector<Variable> variables;
  uint64_t parameter_bytes = 0, shared_bytes = 0, local_bytes = 0;
  uint64_t max_threads = 1024, required_threads = 0;
};

struct Module {
  GlobalMemory& memory;
  int device;
  std::map<std::string, Kernel> kernels = {};
  std::vector<uint64_t> globals = {};

  ~Module() {
    for (uint64_t address : globals) memory.release(address);
  }
};

void parse(std::string_view ptx, Module& module);
