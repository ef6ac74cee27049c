# A stand-in for the CUDA driver that interprets PTX. Only the tests use it.
# It needs _Float16, which g++ has from version 12.
cmake_minimum_required(VERSION 3.20)
project(emulator CXX)

add_library(emulator SHARED
  access.cpp arithmetic.cpp control.cpp conversion.cpp driver.cpp parser.cpp scheduler.cpp
  test_controls.cpp)
set_target_properties(emulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
# As in PTX, signed integers wrap and a product is rounded before it is added.
target_compile_options(emulator PRIVATE -O2 -Wall -fwrapv -ffp-contract=off)
