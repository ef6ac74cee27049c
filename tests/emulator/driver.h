// The state behind the driver API.
#pragma once

#include <mutex>
#include <thread>

#include "machine.h"
#include "queue.h"

#define EXPORT extern "C" [[gnu::visibility("default")]]

using Handle = uintptr_t;

constexpr int DEVICE_COUNT = 2;

// Mirrored by Counters in __init__.py.
struct Counters {
  uint64_t launches, host_waits;
  struct Copies {
    uint64_t count, bytes;
  } to_device, to_host, on_device;
  uint64_t live_allocations, live_bytes, last_stream, last_device;
  uint64_t pool_reserved_bytes, failed_calls;
  Traffic global;
};

struct Stream {
  enum Kind { Legacy, Blocking, NonBlocking };
  int device;
  Kind kind;
  Marker marker = {};
  bool is_capturing = false;
};

struct Event {
  int device;
  Marker marker = {};
  bool is_captured = false;
};

enum CaptureMode { Global, ThreadLocal, Relaxed };

struct Function {
  Handle module;
  const Kernel* kernel;
};

// What it has reserved is in use or spare. The threshold is on the two together.
struct Pool {
  int device;
  uint64_t used = 0, reserved = 0, release_threshold = 0;
};

// A device and its primary context, which is the only one.
struct Device {
  Stream legacy_stream;
  Marker all_work = {}, blocking_work = {};
  Handle context = 0;  // Until it is retained.
  uint64_t used_bytes = 0;
  Error fault = {};
  enum { NoCapture, Active, Invalidated } capture = NoCapture;  // Only one at a time.
  CaptureMode capture_mode = Global;
  std::thread::id capturing_thread = {};
  bool captures_blocking_stream = false;
};

// Handles are never reused, and no two kinds share one. They do not fit in 32 bits, so that a
// binding which truncates them is caught.
inline Handle new_handle() {
  static Handle latest = Handle(1) << 44;
  return latest += 16;
}

template <class T>
class Handles {
 public:
  Handle add(T object) { return objects.emplace(new_handle(), std::move(object)).first->first; }

  T& operator[](Handle handle) {
    auto found = objects.find(handle);
    if (found == objects.end()) fail(ERROR_INVALID_HANDLE, "0x", std::hex, handle, " is unknown");
    return found->second;
  }

  void remove(Handle handle) {
    (*this)[handle];
    objects.erase(handle);
  }

  auto begin() { return objects.begin(); }
  auto end() { return objects.end(); }

 private:
  std::map<Handle, T> objects;
};

struct Driver {
  struct Injection {
    Status status;
    uint64_t calls_before;
  };

  std::mutex mutex;
  bool initialized = false;
  GlobalMemory memory;
  Queue queue{memory};
  Device devices[DEVICE_COUNT] = {{{0, Stream::Legacy}}, {{1, Stream::Legacy}}};
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Pool> pools;
  std::map<uint64_t, Handle> pool_of;  // By address.
  Handles<std::shared_ptr<Module>> modules;
  Handles<Function> functions;
  std::map<const uint8_t*, size_t> pinned;  // Host memory, by its start.

  // What the tests control and observe.
  Random random;
  uint32_t resident_blocks = 3;
  bool counts_sectors = false;
  uint64_t memory_limit = 4ull << 30;
  std::map<std::string, Injection, std::less<>> injections;
  Counters counters{};
  std::string last_fault;
};

// Never destroyed, since other libraries may call the driver as the process exits.
inline Driver& driver = *new Driver;
