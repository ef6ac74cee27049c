// RUN: mlirops-opt %s --mlirops-expand-math \
// RUN:   | FileCheck %s --implicit-check-not="math.{{exp|log|sin|cos|tanh}}"
// RUN: mlirops-opt %s --mlirops-expand-math --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefix=SHARED

// Vectors stay vectors, with no call for each lane.
// CHECK-LABEL: func.func @vectors
// CHECK:       math.fma {{.*}} : vector<4xf32>
func.func @vectors(%x: vector<4xf32>) -> vector<4xf32> {
  %e = math.exp %x : vector<4xf32>
  %y = math.log1p %e : vector<4xf32>
  return %y : vector<4xf32>
}

// Doubles keep their precision.
// CHECK-LABEL: func.func @doubles
// CHECK-NOT:   f32
// CHECK:       math.fma {{.*}} : f64
func.func @doubles(%x: f64) -> f64 {
  %e = math.expm1 %x : f64
  %y = math.log %e : f64
  return %y : f64
}

// Halves are computed as floats.
// CHECK-LABEL: func.func @halves
// CHECK:       arith.extf %arg0 : f16 to f32
// CHECK:       arith.truncf {{.*}} : f32 to f16
func.func @halves(%x: f16) -> f16 {
  %y = math.exp %x : f16
  return %y : f16
}

// Huge angles take a loop over the lanes, which is skipped unless some lane has one.
// CHECK-LABEL: func.func @angles
// CHECK:       vector.reduction <or>
// CHECK:       scf.if
// CHECK-NOT:   math.fma
// CHECK:       scf.for
// A sine and a cosine of one angle share that, and all the rest of the reduction.
// SHARED-LABEL: func.func @angles
// SHARED:       vector.reduction <or>
// SHARED:       scf.for
// SHARED-NOT:   {{vector.reduction|scf.for}}
// SHARED:       return
func.func @angles(%x: vector<16xf32>) -> (vector<16xf32>, vector<16xf32>) {
  %sin = math.sin %x : vector<16xf32>
  %cos = math.cos %x : vector<16xf32>
  return %sin, %cos : vector<16xf32>, vector<16xf32>
}

// CHECK-LABEL: func.func @two_dims
// CHECK:       vector.shape_cast %arg0 : vector<2x4xf64> to vector<8xf64>
// CHECK:       vector.shape_cast {{.*}} : vector<8xf64> to vector<2x4xf64>
func.func @two_dims(%x: vector<2x4xf64>) -> vector<2x4xf64> {
  %y = math.cos %x : vector<2x4xf64>
  return %y : vector<2x4xf64>
}

// A kernel needs nothing from outside.
// CHECK-LABEL: gpu.func @kernel
// CHECK-NOT:   {{call|memref.get_global}}
// CHECK:       gpu.return
gpu.module @device {
  gpu.func @kernel(%buffer: memref<f32>) kernel {
    %x = memref.load %buffer[] : memref<f32>
    %sin = math.sin %x : f32
    %y = math.tanh %sin : f32
    memref.store %y, %buffer[] : memref<f32>
    gpu.return
  }
}
