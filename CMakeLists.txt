# The test suites' targets, as an LLVM project would have them. Only the GPU emulator is compiled.
cmake_minimum_required(VERSION 3.20)
project(mlirops NONE)

# The active virtual environment, or -DPython3_EXECUTABLE=..., needs `pip install -e '.[test]'`.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_subdirectory(tests/emulator)

add_custom_target(check-mlirops-lit
  COMMAND Python3::Interpreter -c "from lit.main import main; main()"
          -sv "-Doutput=${PROJECT_BINARY_DIR}/lit" test/lit
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_custom_target(check-mlirops
  COMMAND Python3::Interpreter -m pytest --ignore=tests/test_lit.py
  DEPENDS check-mlirops-lit
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)
add_dependencies(check-mlirops emulator)
