// The functions of the CUDA driver API.
#include "driver.h"

#include <cstdio>

namespace {

constexpr Handle LEGACY_STREAM = 1;
constexpr uint32_t MAX_GRID_SIZE = 0x7fffffff;

thread_local std::vector<int> context_stack;  // Of devices.
thread_local CaptureMode thread_mode = Global;

void require(bool condition, const char* complaint, Status status = ERROR_INVALID_VALUE) {
  if (!condition) fail(status, complaint);
}

template <class T>
T& pointee(T* pointer) {
  require(pointer, "a pointer is null");
  return *pointer;
}

void fail_if_injected(std::string_view function) {
  auto found = driver.injections.find(function);
  if (found == driver.injections.end() || found->second.calls_before--) return;
  Status status = found->second.status;
  driver.injections.erase(found);
  // A wait that fails leaves no copy behind, to touch the host's memory later.
  if (function == "cuStreamSynchronize") driver.queue.finish_all();
  fail(status, "an injected error");
}

// Runs the body of an API function under the lock, and turns what it throws into a status.
template <class Body>
Status api(std::string_view function, Body body) {
  std::lock_guard lock(driver.mutex);
  try {
    fail_if_injected(function);
    require(driver.initialized || function == "cuInit", "no cuInit", ERROR_NOT_INITIALIZED);
    body();
    return SUCCESS;
  } catch (const Error& error) {
    ++driver.counters.failed_calls;
    driver.last_fault = std::string(function) + ": " + error.message;
    return error.status;
  }
}

int valid_device(int device) {
  require(device >= 0 && device < DEVICE_COUNT, "no such device", ERROR_INVALID_DEVICE);
  return device;
}

int current_device() {
  require(!context_stack.empty(), "this thread has no current context", ERROR_INVALID_CONTEXT);
  return context_stack.back();
}

// A fault is sticky: all later use of its context reports it.
int healthy(int device) {
  if (driver.devices[device].fault.status) throw driver.devices[device].fault;
  return device;
}

int working_device() { return healthy(current_device()); }

void spoil_capture_if(bool condition, int device, const char* complaint,
                      Status status = ERROR_STREAM_CAPTURE_UNSUPPORTED) {
  if (!condition || driver.devices[device].capture == Device::NoCapture) return;
  driver.devices[device].capture = Device::Invalidated;
  fail(status, complaint);
}

// For what NVIDIA calls "potentially unsafe", which the modes of the capture and the thread decide.
void check_capture_mode(int ordinal) {
  const Device& device = driver.devices[ordinal];
  bool is_prohibited = device.capturing_thread == std::this_thread::get_id()
                           ? device.capture_mode != Relaxed && thread_mode != Relaxed
                           : device.capture_mode == Global && thread_mode == Global;
  spoil_capture_if(is_prohibited, ordinal, "not allowed in this capture mode");
}

Stream& find_stream(Handle handle) {
  if (handle <= LEGACY_STREAM) return driver.devices[working_device()].legacy_stream;
  Stream& stream = driver.streams[handle];
  healthy(stream.device);
  return stream;
}

bool joins_capture(const Stream& stream) {
  return stream.kind == Stream::Legacy && driver.devices[stream.device].captures_blocking_stream;
}

Stream& any_stream(Handle handle) {
  Stream& stream = find_stream(handle);
  spoil_capture_if(joins_capture(stream), stream.device, "a blocking stream is being captured",
                   ERROR_STREAM_CAPTURE_IMPLICIT);
  return stream;
}

Stream& own_stream(Handle handle) {
  Stream& stream = any_stream(handle);
  require(stream.device == working_device(), "a stream of another context", ERROR_INVALID_HANDLE);
  return stream;
}

// What new work on a stream waits for. The legacy stream and blocking streams wait for each other.
Marker tail_of(const Stream& stream) {
  const Device& device = driver.devices[stream.device];
  Marker tail = stream.marker;
  if (stream.kind == Stream::Legacy) tail |= device.blocking_work;
  if (stream.kind == Stream::Blocking) tail |= device.legacy_stream.marker;
  return tail;
}

void submit(Stream& stream, Queue::Work work) {
  if (stream.is_capturing) return;
  Device& device = driver.devices[stream.device];
  stream.marker = driver.queue.submit(std::move(work), tail_of(stream));
  device.all_work |= stream.marker;
  if (stream.kind == Stream::Blocking) device.blocking_work |= stream.marker;
}

// For kernels and copies, which can fault, and are dropped after a fault.
template <class Action>
void submit_fallible(Stream& stream, Action action, uint64_t held_bytes = 0) {
  Error& fault = driver.devices[stream.device].fault;
  auto run = [&fault, action = std::move(action)]() mutable {
    try {
      if (!fault.status) action();
    } catch (const Error& error) {
      fault = error;
      driver.last_fault = error.message;
    }
  };
  submit(stream, {std::move(run), 0, held_bytes});
}

void reserve(Pool& pool, uint64_t size) {
  driver.counters.pool_reserved_bytes += size - pool.reserved;
  pool.reserved = size;
}

void trim(Pool& pool, uint64_t size) {
  reserve(pool, std::max(pool.used, std::min(pool.reserved, size)));
}

void wait_for(const Marker& marker, int device) {
  ++driver.counters.host_waits;
  for (auto& [handle, pool] : driver.pools) trim(pool, pool.release_threshold);
  driver.queue.finish(marker);
  healthy(device);
}

uint64_t allocate(uint64_t size, int device, Allocation::Origin origin) {
  require(size, "an allocation of no bytes");
  uint64_t& used = driver.devices[device].used_bytes;
  if (size > driver.memory_limit || used > driver.memory_limit - size)
    fail(ERROR_OUT_OF_MEMORY, size, " bytes do not fit beside ", used);
  used += size;
  ++driver.counters.live_allocations;
  driver.counters.live_bytes += size;
  return driver.memory.reserve(size, device, origin);
}

Allocation& live_allocation(uint64_t address, uint64_t size, int device) {
  Allocation& allocation = driver.memory.holding(address, size, device, ERROR_INVALID_VALUE);
  require(!allocation.freed, "the memory has been freed");
  return allocation;
}

Allocation& mark_freed(uint64_t address, int device) {
  Allocation& allocation = live_allocation(address, 1, device);
  require(GlobalMemory::offset(address) == 0, "not the start of an allocation");
  allocation.freed = true;
  driver.devices[device].used_bytes -= allocation.size;
  --driver.counters.live_allocations;
  driver.counters.live_bytes -= allocation.size;
  if (auto entry = driver.pool_of.extract(address))
    driver.pools[entry.mapped()].used -= allocation.size;
  return allocation;
}

bool is_pinned(const uint8_t* address) {
  for (auto [start, size] : driver.pinned)
    if (start <= address && address < start + size) return true;
  return false;
}

void count(Counters::Copies& copies, uint64_t bytes) {
  ++copies.count;
  copies.bytes += bytes;
}

std::vector<uint8_t> copy_parameters(const Kernel& kernel, void** values) {
  std::vector<uint8_t> bytes(kernel.parameter_bytes);
  for (const Variable& variable : kernel.variables)
    if (variable.space == Space::Param) {
      require(values && *values, "a parameter is missing");
      std::memcpy(&bytes[variable.position], *values++, variable.size);
    }
  return bytes;
}

}  // namespace

// Errors, devices and contexts

EXPORT Status cuGetErrorName(Status status, const char** text) {
  *text = nullptr;
#define NAME(name, code) \
  if (status == code) *text = "CUDA_" #name;
  FOR_EACH_STATUS(NAME)
#undef NAME
  return *text ? SUCCESS : ERROR_INVALID_VALUE;
}

EXPORT Status cuGetErrorString(Status status, const char** text) {
  return cuGetErrorName(status, text);
}

EXPORT Status cuInit(unsigned flags) {
  return api(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    driver.initialized = true;
  });
}

EXPORT Status cuDeviceGetCount(int* count) {
  return api(__func__, [&] { pointee(count) = DEVICE_COUNT; });
}

EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return api(__func__, [&] { pointee(device) = valid_device(ordinal); });
}

EXPORT Status cuDeviceGetName(char* name, int length, int device) {
  return api(__func__, [&] {
    require(name && length > 0, "no room for the name");
    std::snprintf(name, length, "Emulated GPU %d", valid_device(device));
  });
}

EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return api(__func__, [&] {
    static const std::map<int, int> attributes = {
        {1, 1024},              // Threads in a block
        {5, MAX_GRID_SIZE},     // Blocks in a grid
        {8, MAX_SHARED_BYTES},  // Shared memory of a block
        {10, WARP_SIZE},        // Threads in a warp
        {16, 4},                // Multiprocessors
        {39, 2048},             // Threads on a multiprocessor
        {75, 8},                // Compute capability, major
        {76, 0},                // Compute capability, minor
        {115, true},            // Memory pools
    };
    valid_device(device);
    require(attributes.count(attribute), "the attribute is not emulated");
    pointee(value) = attributes.at(attribute);
  });
}

EXPORT Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return api(__func__, [&] {
    Handle& primary = driver.devices[valid_device(device)].context;
    if (!primary) primary = new_handle();
    pointee(context) = primary;
  });
}

EXPORT Status cuCtxPushCurrent_v2(Handle context) {
  return api(__func__, [&] {
    for (int device = 0; device < DEVICE_COUNT; ++device)
      if (context && driver.devices[device].context == context)
        return context_stack.push_back(device);
    fail(ERROR_INVALID_CONTEXT, "no such context");
  });
}

EXPORT Status cuCtxPopCurrent_v2(Handle* context) {
  return api(__func__, [&] {
    Handle popped = driver.devices[current_device()].context;
    context_stack.pop_back();
    if (context) *context = popped;
  });
}

EXPORT Status cuCtxGetCurrent(Handle* context) {
  return api(__func__, [&] {
    pointee(context) = context_stack.empty() ? 0 : driver.devices[current_device()].context;
  });
}

EXPORT Status cuCtxGetDevice(int* device) {
  return api(__func__, [&] { pointee(device) = current_device(); });
}

EXPORT Status cuCtxSynchronize() {
  return api(__func__, [&] {
    int device = working_device();
    spoil_capture_if(true, device, "a stream of this context is being captured");
    wait_for(driver.devices[device].all_work, device);
  });
}

// Modules and launches

EXPORT Status cuModuleLoadData(Handle* handle, const char* ptx) {
  return api(__func__, [&] {
    check_capture_mode(working_device());
    std::shared_ptr<Module> module(new Module{driver.memory, working_device()});
    parse(&pointee(ptx), *module);
    pointee(handle) = driver.modules.add(module);
  });
}

EXPORT Status cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return api(__func__, [&] {
    working_device();
    const auto& kernels = driver.modules[module]->kernels;
    auto found = kernels.find(&pointee(name));
    if (found == kernels.end()) fail(ERROR_NOT_FOUND, "no kernel is named ", name);
    pointee(function) = driver.functions.add({module, &found->second});
  });
}

EXPORT Status cuModuleUnload(Handle module) {
  return api(__func__, [&] {
    int device = working_device();
    require(driver.modules[module]->device == device, "a module of another context");
    // No mode is documented to allow it, and it may wait for the whole context.
    spoil_capture_if(true, device, "a stream of this context is being captured");
    driver.modules.remove(module);
  });
}

EXPORT Status cuLaunchKernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, Handle stream_handle, void** parameters,
                             void** extra) {
  return api(__func__, [&] {
    Stream& stream = own_stream(stream_handle);
    Function function = driver.functions[handle];
    std::shared_ptr<Module> module = driver.modules[function.module];
    const Kernel& kernel = *function.kernel;
    require(module->device == stream.device, "a kernel of another context", ERROR_INVALID_HANDLE);
    require(grid_x && grid_y && grid_z && grid_x <= MAX_GRID_SIZE, "a bad grid size");
    require(block_x && block_y && block_z && block_x <= kernel.max_threads, "a bad block size");
    require(!kernel.required_threads || block_x == kernel.required_threads, "not the .reqntid");
    require(kernel.shared_bytes + shared_bytes <= MAX_SHARED_BYTES, "too much shared memory");
    require((grid_y | grid_z | block_y | block_z) == 1 && !extra,
            "only one dimension and kernelParams are emulated", ERROR_NOT_SUPPORTED);
    Launch launch{kernel, driver.memory, driver.counters.global, stream.device,
                  grid_x, block_x, shared_bytes, driver.resident_blocks,
                  copy_parameters(kernel, parameters), Random(driver.random.next()),
                  driver.counts_sectors};
    // The work holds on to the module, which may be unloaded before it runs.
    submit_fallible(stream, [launch, module]() mutable { run(launch); });
    ++driver.counters.launches;
    driver.counters.last_stream = stream_handle;
    driver.counters.last_device = stream.device;
  });
}

// Memory

struct PoolProperties {
  int allocation_type, handle_types, location_type, device;
  void* security_attributes;
  size_t max_size;
  uint16_t usage;
  std::array<uint8_t, 54> reserved;
};

EXPORT Status cuMemPoolCreate(Handle* pool, const PoolProperties* given) {
  return api(__func__, [&] {
    constexpr int PINNED = 1, ON_DEVICE = 1;
    const PoolProperties& properties = pointee(given);
    require(properties.allocation_type == PINNED, "the allocation type must be pinned");
    require(properties.location_type == ON_DEVICE, "the location must be a device");
    require(properties.reserved == std::array<uint8_t, 54>{}, "the reserved bytes must be 0");
    check_capture_mode(valid_device(properties.device));
    pointee(pool) = driver.pools.add({properties.device});
  });
}

EXPORT Status cuMemPoolSetAttribute(Handle pool, int attribute, void* value) {
  return api(__func__, [&] {
    constexpr int RELEASE_THRESHOLD = 4;
    Pool& found = driver.pools[pool];
    check_capture_mode(found.device);
    bool writable = (attribute >= 1 && attribute <= 4) || attribute == 6 || attribute == 8;
    require(writable && value, "a bad attribute");
    if (attribute == RELEASE_THRESHOLD) found.release_threshold = *static_cast<uint64_t*>(value);
  });
}

EXPORT Status cuMemPoolTrimTo(Handle pool, size_t size) {
  return api(__func__, [&] { trim(driver.pools[pool], size); });
}

EXPORT Status cuMemAllocFromPoolAsync(uint64_t* result, size_t size, Handle pool, Handle handle) {
  return api(__func__, [&] {
    Stream& stream = own_stream(handle);
    uint64_t& address = pointee(result);
    Pool& source = driver.pools[pool];
    if (!stream.is_capturing) check_capture_mode(stream.device);
    address = allocate(size, source.device, Allocation::Pool);
    driver.pool_of[address] = pool;
    source.used += size;
    reserve(source, std::max(source.reserved, source.used));
    Random garbage(driver.random.next());
    submit(stream, {[address, garbage] { driver.memory.commit(address, garbage); }});
  });
}

EXPORT Status cuMemFreeAsync(uint64_t address, Handle handle) {
  return api(__func__, [&] {
    Stream& stream = own_stream(handle);
    spoil_capture_if(stream.is_capturing, stream.device, "not memory of the graph");
    check_capture_mode(stream.device);
    mark_freed(address, stream.device);
    submit(stream, {[address] { driver.memory.release(address); }, address});
  });
}

EXPORT Status cuMemAlloc_v2(uint64_t* result, size_t size) {
  return api(__func__, [&] {
    uint64_t& address = pointee(result);
    address = allocate(size, working_device(), Allocation::Plain);
    driver.memory.commit(address, Random(driver.random.next()));
  });
}

EXPORT Status cuMemFree_v2(uint64_t address) {
  return api(__func__, [&] {
    int device = working_device();
    // As in the real driver, only memory that is not from a pool waits for its users.
    bool waits = mark_freed(address, device).origin == Allocation::Plain;
    if (waits) wait_for(driver.devices[device].all_work, device);
    driver.memory.release(address);
  });
}

EXPORT Status cuMemHostRegister_v2(const uint8_t* start, size_t size, unsigned) {
  return api(__func__, [&] { driver.pinned[&pointee(start)] = size; });
}

EXPORT Status cuMemHostUnregister(const uint8_t* start) {
  return api(__func__, [&] {
    driver.queue.finish_all();
    require(driver.pinned.erase(start), "the memory is not registered");
  });
}

// Memory that the driver does not know is no error here, and has the type 0.
EXPORT Status cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                                     const uint8_t* address) {
  return api(__func__, [&] {
    constexpr int MEMORY_TYPE = 2, HOST = 1;
    require(count == 1 && pointee(attributes) == MEMORY_TYPE, "the attribute is not emulated");
    pointee(static_cast<unsigned*>(pointee(values))) = is_pinned(address) ? HOST : 0;
  });
}

// Pageable memory is staged before the call returns. Pinned memory is read when the copy runs.
EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t to, const uint8_t* from, size_t size, Handle handle) {
  return api(__func__, [&] {
    Stream& stream = own_stream(handle);
    if (!size) return;
    live_allocation(to, size, stream.device);
    std::vector<uint8_t> staged(&pointee(from), from + (is_pinned(from) ? 0 : size));
    auto copy = [=, device = stream.device, staged = std::move(staged)] {
      std::memcpy(driver.memory.locate(to, size, device), staged.empty() ? from : staged.data(),
                  size);
    };
    submit_fallible(stream, std::move(copy), size);
    count(driver.counters.to_device, size);
  });
}

// The driver does not promise that this has ended when it returns, even for pageable memory.
EXPORT Status cuMemcpyDtoHAsync_v2(uint8_t* to, uint64_t from, size_t size, Handle handle) {
  return api(__func__, [&] {
    Stream& stream = own_stream(handle);
    if (!size) return;
    live_allocation(from, size, stream.device);
    submit_fallible(stream, [=, device = stream.device, host = &pointee(to)] {
      std::memcpy(host, driver.memory.locate(from, size, device), size);
    });
    count(driver.counters.to_host, size);
  });
}

EXPORT Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, Handle handle) {
  return api(__func__, [&] {
    Stream& stream = own_stream(handle);
    if (!size) return;
    live_allocation(to, size, stream.device);
    live_allocation(from, size, stream.device);
    require(to + size <= from || from + size <= to, "the two ranges overlap");
    submit_fallible(stream, [=, device = stream.device] {
      std::memcpy(driver.memory.locate(to, size, device), driver.memory.locate(from, size, device),
                  size);
    });
    count(driver.counters.on_device, size);
  });
}

// Streams and events

EXPORT Status cuStreamCreate(Handle* stream, unsigned flags) {
  return api(__func__, [&] {
    require(flags <= 1, "unknown flags");
    pointee(stream) =
        driver.streams.add({working_device(), flags ? Stream::NonBlocking : Stream::Blocking});
  });
}

EXPORT Status cuStreamDestroy_v2(Handle stream) {
  return api(__func__, [&] { driver.streams.remove(stream); });
}

EXPORT Status cuStreamSynchronize(Handle handle) {
  return api(__func__, [&] {
    Stream& stream = any_stream(handle);
    spoil_capture_if(stream.is_capturing, stream.device, "the stream is being captured");
    check_capture_mode(stream.device);
    wait_for(tail_of(stream), stream.device);
  });
}

// No graph is made, so work on the stream is dropped. No other stream can join the capture.
EXPORT Status cuStreamBeginCapture_v2(Handle handle, CaptureMode mode) {
  return api(__func__, [&] {
    Stream& stream = any_stream(handle);
    require(stream.kind != Stream::Legacy, "the legacy stream", ERROR_STREAM_CAPTURE_UNSUPPORTED);
    stream.is_capturing = true;
    Device& device = driver.devices[stream.device];
    device.capture = Device::Active;
    device.capture_mode = mode;
    device.capturing_thread = std::this_thread::get_id();
    device.captures_blocking_stream = stream.kind == Stream::Blocking;
  });
}

EXPORT Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return api(__func__, [&] { std::swap(pointee(mode), thread_mode); });
}

EXPORT Status cuStreamIsCapturing(Handle handle, int* status) {
  return api(__func__, [&] {
    Stream& stream = find_stream(handle);
    require(!joins_capture(stream), "a blocking stream is being captured",
            ERROR_STREAM_CAPTURE_IMPLICIT);
    pointee(status) = stream.is_capturing ? driver.devices[stream.device].capture : 0;
  });
}

EXPORT Status cuStreamEndCapture(Handle handle, Handle*) {
  return api(__func__, [&] {
    Stream& stream = any_stream(handle);
    Device& device = driver.devices[stream.device];
    stream.is_capturing = device.captures_blocking_stream = false;
    auto was = std::exchange(device.capture, Device::NoCapture);
    require(was == Device::Active, "no capture is intact", ERROR_STREAM_CAPTURE_INVALIDATED);
  });
}

EXPORT Status cuStreamWaitEvent(Handle handle, Handle event, unsigned flags) {
  return api(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    Stream& stream = any_stream(handle);
    spoil_capture_if(stream.is_capturing != driver.events[event].is_captured, stream.device,
                     "a wait crosses the edge of a capture", ERROR_STREAM_CAPTURE_ISOLATION);
    stream.marker |= driver.events[event].marker;
    submit(stream, {[] {}});
  });
}

EXPORT Status cuEventCreate(Handle* event, unsigned flags) {
  return api(__func__, [&] {
    require(flags <= 3, "unknown flags");
    pointee(event) = driver.events.add({working_device()});
  });
}

EXPORT Status cuEventRecord(Handle event_handle, Handle stream_handle) {
  return api(__func__, [&] {
    Event& event = driver.events[event_handle];
    Stream& stream = any_stream(stream_handle);
    require(event.device == stream.device, "an event of another context", ERROR_INVALID_HANDLE);
    submit(stream, {[] {}});
    event.marker = stream.marker;
    event.is_captured = stream.is_capturing;
  });
}

EXPORT Status cuEventSynchronize(Handle handle) {
  return api(__func__, [&] {
    Event& event = driver.events[handle];
    check_capture_mode(event.device);
    wait_for(event.marker, event.device);
  });
}

EXPORT Status cuEventDestroy_v2(Handle event) {
  return api(__func__, [&] { driver.events.remove(event); });
}
