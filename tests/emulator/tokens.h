// Splits PTX into words and punctuation.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string_view>

#include "error.h"

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest(text) { advance(); }

  std::string_view peek() const { return current; }
  bool at_number() const { return current.find_first_of("-0123456789") == 0; }

  std::string_view next() {
    if (current.empty()) reject("the text ends early");
    std::string_view token = current;
    advance();
    return token;
  }

  bool accept(std::string_view token) {
    if (current != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject("expected '", token, "' before '", current, "'");
  }

  // An integer, or the bits of a float, which LLVM always writes in hexadecimal.
  uint64_t number() {
    if (accept("-")) return -number();
    std::string_view token = next();
    bool hexadecimal = token.size() > 2 && token[0] == '0' && std::isalpha(token[1]);
    const char* end = token.data() + token.size() - (token.back() == 'U');
    uint64_t value = 0;
    if (std::from_chars(&token[hexadecimal ? 2 : 0], end, value, hexadecimal ? 16 : 10).ptr != end)
      reject("'", token, "' is not a number");
    return value;
  }

  // From the next token to the end of its statement.
  std::string describe() const {
    std::string text = std::string(current).append(rest.substr(0, rest.find_first_of(";\n")));
    text.erase(std::remove(text.begin(), text.end(), '\t'), text.end());
    return "line " + std::to_string(line) + ": " + text;
  }

  template <class... Parts>
  [[noreturn]] void reject(Parts... parts) const {
    fail(ERROR_INVALID_PTX, "line ", line, ": ", parts...);
  }

 private:
  static bool in_word(unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }

  void advance() {
    while (!rest.empty()) {
      line += rest[0] == '\n';
      if (rest.substr(0, 2) == "//") rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
      else if (std::isspace(rest[0])) rest.remove_prefix(1);
      else break;
    }
    size_t word_length = std::find_if_not(rest.begin(), rest.end(), in_word) - rest.begin();
    current = rest.substr(0, std::max<size_t>(word_length, 1));
    rest.remove_prefix(current.size());
  }

  std::string_view current, rest;
  unsigned line = 1;
};
