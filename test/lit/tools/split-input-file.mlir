// The parts are apart: they may share names, and go on after one fails. Lines are the file's.
// RUN: not mlirops-opt %s --split-input-file > %t.out 2> %t.err
// RUN: FileCheck %s < %t.out
// RUN: FileCheck %s --check-prefix=ERROR < %t.err

// CHECK: func.func @f(%arg0: i8)
func.func @f(%x: i8) { return }

// -----

// ERROR: split-input-file.mlir:[[#@LINE+1]]:1: error:
nonsense

// -----

// CHECK: {{^}}// ---{{--$}}
// CHECK: func.func @f(%arg0: i16)
func.func @f(%x: i16) { return }
