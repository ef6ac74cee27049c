// What the tests can do that a real driver would not let them. __init__.py documents each.
#include "driver.h"

EXPORT void emulator_seed(uint64_t seed) {
  std::lock_guard lock(driver.mutex);
  constexpr uint32_t RESIDENT_BLOCKS[] = {3, 1, 16, 300};
  driver.random = Random(seed);
  driver.resident_blocks = RESIDENT_BLOCKS[seed % std::size(RESIDENT_BLOCKS)];
}

EXPORT const char* emulator_last_fault() {
  std::lock_guard lock(driver.mutex);
  thread_local std::string copy;
  return (copy = driver.last_fault).c_str();
}

EXPORT void emulator_reset() {
  std::lock_guard lock(driver.mutex);
  driver.queue.finish_all();
  for (Device& device : driver.devices) device.fault = {};
  driver.counts_sectors = false;
  driver.injections.clear();
  driver.last_fault.clear();
}

EXPORT void emulator_counters(Counters* counters) {
  std::lock_guard lock(driver.mutex);
  *counters = driver.counters;
}

EXPORT void emulator_count_sectors() {
  std::lock_guard lock(driver.mutex);
  driver.counts_sectors = true;
}

EXPORT void emulator_fail_next(const char* function, Status status, uint64_t after) {
  std::lock_guard lock(driver.mutex);
  driver.injections[function] = {status, after};
}

EXPORT void emulator_set_memory_limit(uint64_t bytes) {
  std::lock_guard lock(driver.mutex);
  driver.memory_limit = bytes;
}
