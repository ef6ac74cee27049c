// The driver's status codes, and the exception that carries one out to the API.
#pragma once

#include <sstream>
#include <string>

#define FOR_EACH_STATUS(X)                       \
  X(SUCCESS, 0)                                  \
  X(ERROR_INVALID_VALUE, 1)                      \
  X(ERROR_OUT_OF_MEMORY, 2)                      \
  X(ERROR_NOT_INITIALIZED, 3)                    \
  X(ERROR_DEINITIALIZED, 4)                      \
  X(ERROR_NO_DEVICE, 100)                        \
  X(ERROR_INVALID_DEVICE, 101)                   \
  X(ERROR_INVALID_CONTEXT, 201)                  \
  X(ERROR_NO_BINARY_FOR_GPU, 209)                \
  X(ERROR_INVALID_PTX, 218)                      \
  X(ERROR_UNSUPPORTED_PTX_VERSION, 222)          \
  X(ERROR_INVALID_HANDLE, 400)                   \
  X(ERROR_NOT_FOUND, 500)                        \
  X(ERROR_ILLEGAL_ADDRESS, 700)                  \
  X(ERROR_LAUNCH_OUT_OF_RESOURCES, 701)          \
  X(ERROR_LAUNCH_TIMEOUT, 702)                   \
  X(ERROR_ILLEGAL_INSTRUCTION, 715)              \
  X(ERROR_MISALIGNED_ADDRESS, 716)               \
  X(ERROR_LAUNCH_FAILED, 719)                    \
  X(ERROR_NOT_SUPPORTED, 801)                    \
  X(ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)       \
  X(ERROR_STREAM_CAPTURE_INVALIDATED, 901)       \
  X(ERROR_STREAM_CAPTURE_ISOLATION, 905)         \
  X(ERROR_STREAM_CAPTURE_IMPLICIT, 906)          \
  X(ERROR_UNKNOWN, 999)

enum Status : int {
#define DEFINE(name, code) name = code,
  FOR_EACH_STATUS(DEFINE)
#undef DEFINE
};

struct Error {
  Status status = SUCCESS;
  std::string message;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, Parts... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error{status, message.str()};
}
