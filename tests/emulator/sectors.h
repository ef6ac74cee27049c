// Counts the 32-byte sectors of global memory that one warp touches.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>

class Sectors {
 public:
  static constexpr uint64_t SIZE = 32;

  // Whether the warp reads, or writes, this sector for the first time. A cache serves the rest.
  bool is_new(uint64_t address, bool writes) {
    return touched.emplace(address / SIZE, writes).second;
  }

  // Likewise within one request: the lanes' n-th executions of one instruction.
  bool is_new_in_request(uint64_t address, const void* instruction, unsigned lane) {
    return requested.emplace(instruction, executions[{instruction, lane}]++, address / SIZE).second;
  }

 private:
  std::set<std::pair<uint64_t, bool>> touched;
  std::map<std::pair<const void*, unsigned>, uint64_t> executions;
  std::set<std::tuple<const void*, uint64_t, uint64_t>> requested;
};
