// RUN: mlirops-opt %s --mlirops-gpu-expand-libm | FileCheck %s

// The host has libm.
// CHECK-LABEL: func.func @host
// CHECK-NEXT:  math.powf
func.func @host(%x: f32, %y: f32) -> f32 {
  %z = math.powf %x, %y : f32
  return %z : f32
}

// A GPU has none.
// CHECK-LABEL: gpu.module
// CHECK-NOT:   {{math.powf|arith.remf|call}}
// CHECK:       gpu.return
gpu.module @kernels {
  gpu.func @device(%x: f32, %y: f32) -> f32 {
    %power = math.powf %x, %y : f32
    %z = arith.remf %power, %y : f32
    gpu.return %z : f32
  }
}
