// RUN: mlirops-opt %s --mlirops-expand-math \
// RUN:   | FileCheck %s --implicit-check-not=math.exp --implicit-check-not=math.log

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
