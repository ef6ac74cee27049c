// Choosing the function that executes an instruction.
#pragma once

#include <algorithm>

#include "kernel.h"

// A name such as ld.global.v4.b32. Decoding takes the modifiers that it understands, and the
// parser rejects an instruction that has any left, so that none is ignored by accident.
struct Opcode {
  std::string_view name;
  std::vector<std::string_view> modifiers;
  bool vector_result = false;

  bool take(std::string_view modifier) {
    auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
    if (found == modifiers.end()) return false;
    modifiers.erase(found);
    return true;
  }

  bool take_any(std::initializer_list<std::string_view> choices) {
    for (std::string_view choice : choices)
      if (take(choice)) return true;
    return false;
  }

  void take_scope() { take_any({"cta", "gpu", "sys"}); }
};

// Each returns null for an instruction that it does not know.
Execute decode_access(Opcode&, Instruction&);
Execute decode_arithmetic(Opcode&, Instruction&);
Execute decode_control(Opcode&, Instruction&);
Execute decode_conversion(Opcode&, Instruction&);
