// Reads a PTX module into kernels.
#include <set>
#include <unordered_map>

#include "decode.h"
#include "tokens.h"

Type Type::named(std::string_view name) {
  if (name == "pred") return {'p', 1};
  if (name.find_first_of("busf") == 0)
    for (uint8_t bits : {8, 16, 32, 64})
      if (name.substr(1) == std::to_string(bits)) return {name[0], bits};
  return {};
}

namespace {

using Variables = std::map<std::string, Variable>;

constexpr uint64_t UNSET_REGISTER = 0xdeadbeefdeadbeef;
constexpr uint64_t MAX_PARAMETER_BYTES = 4096, MAX_PARAMETER_BYTES_FROM_8_1 = 32764;

// Reads, for example, `.align 4 .b8 table[16]`.
Variable parse_variable(Tokens& tokens, Space space) {
  Variable variable;
  variable.space = space;
  if (tokens.accept(".align")) variable.alignment = tokens.number();
  variable.size = variable.element_size = Type::named(tokens.next().substr(1)).bits / 8;
  if (!variable.size) tokens.reject("unknown type of variable");
  variable.alignment = std::max(variable.alignment, variable.size);
  if (tokens.accept(".ptr")) {  // What follows is about the memory that it points to.
    tokens.accept(".global");
    if (tokens.accept(".align")) tokens.number();
  }
  variable.name = tokens.next();
  if (tokens.accept("[")) {
    variable.dynamic = tokens.peek() == "]";
    variable.size *= variable.dynamic ? 0 : tokens.number();
    tokens.expect("]");
  }
  return variable;
}

class KernelParser {
 public:
  KernelParser(Tokens& tokens, const Variables& module_variables, Kernel& kernel)
      : tokens(tokens), module_variables(module_variables), kernel(kernel) {}

  void parse() {
    tokens.expect("(");
    while (!tokens.accept(")")) {
      tokens.expect(".param");
      declare(parse_variable(tokens, Space::Param));
      tokens.accept(",");
    }
    while (!tokens.accept("{")) parse_launch_bound();
    parse_scope();
    kernel.code.emplace_back().flow = Flow::Exit;
    kernel.listing.push_back("the end");
    if (!undefined.empty()) tokens.reject("'", *undefined.begin(), "' is not defined");
    if (kernel.shared_bytes > MAX_SHARED_BYTES) tokens.reject("too much shared memory");
  }

 private:
  void parse_launch_bound() {
    std::string_view directive = tokens.next();
    uint64_t product = tokens.number();
    while (tokens.accept(",")) product *= tokens.number();
    if (directive == ".maxntid") kernel.max_threads = std::min(kernel.max_threads, product);
    else if (directive == ".reqntid") kernel.required_threads = product;
    else if (directive != ".minnctapersm" && directive != ".maxnreg")
      tokens.reject("unknown directive ", directive);
  }

  void parse_scope() {
    scopes.emplace_back();
    while (!tokens.accept("}")) {
      if (tokens.accept(";")) continue;
      if (tokens.accept("{")) parse_scope();
      else if (tokens.accept(".reg")) parse_registers();
      else if (tokens.accept(".shared")) declare(parse_variable(tokens, Space::Shared));
      else if (tokens.accept(".local")) declare(parse_variable(tokens, Space::Local));
      else if (tokens.accept(".pragma")) while (tokens.next() != ";") continue;
      else if (tokens.accept(".param")) tokens.reject("calls are not supported");
      else parse_label_or_instruction();
    }
    scopes.pop_back();
  }

  void parse_registers() {
    tokens.next();  // The type is no matter, since every register has 64 bits.
    do {
      std::string name(tokens.next());
      if (tokens.accept("<")) {
        for (uint64_t i = tokens.number(); i--;)
          scopes.back()[name + std::to_string(i)] = new_slot(UNSET_REGISTER);
        tokens.expect(">");
      } else {
        scopes.back()[name] = new_slot(UNSET_REGISTER);
      }
    } while (tokens.accept(","));
  }

  void parse_label_or_instruction() {
    std::string text = tokens.describe();
    Instruction instruction;
    if (tokens.accept("@")) {
      instruction.skip_when = tokens.accept("!");
      instruction.guard = parse_value();
    }
    std::string_view word = tokens.next();
    if (tokens.accept(":")) return define_label(std::string(word));

    Opcode opcode = split(word, instruction);
    opcode.vector_result = tokens.peek() == "{";
    if (tokens.peek() != ";") parse_operands(instruction);
    for (auto decode : {decode_control, decode_access, decode_conversion, decode_arithmetic})
      if (!instruction.execute) instruction.execute = decode(opcode, instruction);
    if (!instruction.execute || !opcode.modifiers.empty())
      tokens.reject("unknown instruction ", word);
    tokens.expect(";");
    kernel.code.push_back(instruction);
    kernel.listing.push_back(text);
  }

  // The types go to the instruction, and the other modifiers to the opcode.
  static Opcode split(std::string_view word, Instruction& instruction) {
    Opcode opcode{word.substr(0, word.find('.'))};
    for (size_t dot = word.find('.'); dot != word.npos; dot = word.find('.')) {
      word.remove_prefix(dot + 1);
      std::string_view part = word.substr(0, word.find('.'));
      Type type = Type::named(part);
      if (!type.bits) opcode.modifiers.push_back(part);
      else (instruction.type.bits ? instruction.source_type : instruction.type) = type;
    }
    return opcode;
  }

  void parse_operands(Instruction& instruction) {
    do {
      if (instruction.count == instruction.operands.size()) tokens.reject("too many operands");
      tokens.accept("{");
      bool is_address = tokens.accept("[");
      instruction.operands[instruction.count++] = parse_value();
      if (is_address && tokens.accept("+")) instruction.offset = tokens.number();
      if (is_address) tokens.expect("]");
      if (tokens.accept("|")) instruction.second_result = parse_value();
      tokens.accept("}");
    } while (tokens.accept(","));
  }

  Slot parse_value() {
    if (tokens.at_number()) return constant(tokens.number());
    return slot_named(std::string(tokens.next()));
  }

  void define_label(const std::string& name) {
    Slot slot = slot_named(name);
    if (!undefined.erase(name)) tokens.reject("'", name, "' is defined twice");
    kernel.initial_registers[slot] = kernel.code.size();
    if (!tokens.accept(".branchtargets")) return;
    kernel.initial_registers[slot] = kernel.branch_tables.size();
    auto& table = kernel.branch_tables.emplace_back();
    do table.push_back(parse_value());
    while (tokens.accept(","));
  }

  Slot slot_named(const std::string& name) {
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
      if (auto found = scope->find(name); found != scope->end()) return found->second;
    for (auto special : {"%ntid.y", "%ntid.z", "%nctaid.y", "%nctaid.z"})
      if (name == special) return constant(1);
    if (auto found = module_variables.find(name); found != module_variables.end())
      return declare(found->second);
    undefined.insert(name);  // It may be a label further down.
    return scopes.front()[name] = new_slot(0);
  }

  Slot declare(Variable variable) {
    if (variable.space != Space::Global) {
      uint64_t& used = variable.space == Space::Param    ? kernel.parameter_bytes
                       : variable.space == Space::Shared ? kernel.shared_bytes
                                                         : kernel.local_bytes;
      variable.address = (kernel.variables.size() + 1) * Variable::SPACING + variable.alignment;
      variable.position = used;
      used += variable.size;
      kernel.variables.push_back(variable);
    }
    return scopes.front()[variable.name] = constant(variable.address);
  }

  Slot constant(uint64_t value) {
    if (!constants.count(value)) constants[value] = new_slot(value);
    return constants[value];
  }

  Slot new_slot(uint64_t value) {
    kernel.initial_registers.push_back(value);
    return kernel.initial_registers.size() - 1;
  }

  Tokens& tokens;
  const Variables& module_variables;
  Kernel& kernel;
  std::set<std::string> undefined;
  std::unordered_map<uint64_t, Slot> constants{{0, ZERO}};
  std::vector<std::unordered_map<std::string, Slot>> scopes{{
      {"_", SINK},          {"%tid.x", THREAD_ID},   {"%ctaid.x", BLOCK_ID},
      {"%laneid", LANE},    {"%ntid.x", BLOCK_SIZE}, {"%nctaid.x", GRID_SIZE},
      {"%warpid", WARP},    {"%tid.y", ZERO},        {"%tid.z", ZERO},
      {"%ctaid.y", ZERO},   {"%ctaid.z", ZERO},      {"%lanemask_lt", LANES_BELOW},
  }};
};

Variable parse_global(Tokens& tokens, Module& module) {
  Variable variable = parse_variable(tokens, Space::Global);
  variable.address = module.memory.reserve(variable.size, module.device, Allocation::Module);
  module.memory.commit(variable.address, Random());
  module.globals.push_back(variable.address);
  uint8_t* bytes = module.memory.locate(variable.address, variable.size, module.device);
  std::fill_n(bytes, variable.size, 0);
  if (!tokens.accept("=")) return variable;
  tokens.accept("{");
  uint64_t at = 0;
  do {
    if (at == variable.size) tokens.reject("too many values for ", variable.name);
    uint64_t value = tokens.number();
    std::memcpy(bytes + at, &value, variable.element_size);
    at += variable.element_size;
  } while (tokens.accept(","));
  tokens.accept("}");
  return variable;
}

// Nothing can call a function, but one may be left over after inlining.
void skip_function(Tokens& tokens) {
  for (int depth = 0;;) {
    std::string_view token = tokens.next();
    depth += (token == "{") - (token == "}");
    if (depth == 0 && (token == "}" || token == ";")) return;
  }
}

}  // namespace

void parse(std::string_view ptx, Module& module) {
  Tokens tokens(ptx);
  tokens.expect(".version");
  uint64_t max_parameter_bytes =
      tokens.next() >= "8.1" ? MAX_PARAMETER_BYTES_FROM_8_1 : MAX_PARAMETER_BYTES;
  tokens.expect(".target");
  tokens.next();
  tokens.expect(".address_size");
  tokens.expect("64");
  Variables variables;
  while (!tokens.peek().empty()) {
    std::string_view word = tokens.next();
    if (word == ".entry") {
      std::string name(tokens.next());
      if (module.kernels.count(name)) tokens.reject("'", name, "' is defined twice");
      KernelParser(tokens, variables, module.kernels[name] = {name}).parse();
      if (module.kernels[name].parameter_bytes > max_parameter_bytes)
        tokens.reject("too many parameters");
    } else if (word == ".global" || word == ".const" || word == ".shared") {
      Variable variable =
          word == ".shared" ? parse_variable(tokens, Space::Shared) : parse_global(tokens, module);
      variables[variable.name] = variable;
      tokens.expect(";");
    } else if (word == ".func") {
      skip_function(tokens);
    } else if (word != ".visible" && word != ".weak" && word != ".extern") {
      tokens.reject("unknown directive ", word);
    }
  }
}
