// RUN: mlirops-opt %s --mlirops-lower-bfloat16 | FileCheck %s

// CHECK-LABEL: func.func @moves(%arg0: memref<?xi16>, %arg1: index, %arg2: i1) -> i16
// CHECK:       %[[ONE:.+]] = arith.bitcast %{{.+}} : bf16 to i16
// CHECK:       %[[LOADED:.+]] = memref.load
// CHECK:       arith.select %arg2, %[[LOADED]], %[[ONE]] : i16
func.func @moves(%x: memref<?xbf16>, %i: index, %keep: i1) -> bf16 {
  %one = arith.constant 1.0 : bf16
  %loaded = memref.load %x[%i] : memref<?xbf16>
  %chosen = arith.select %keep, %loaded, %one : bf16
  return %chosen : bf16
}

// CHECK-LABEL: func.func @computes(%arg0: vector<8xf64>) -> vector<8xi16>
// CHECK-NOT:   bf16
// CHECK:       arith.truncf %arg0 : vector<8xf64> to vector<8xf32>
// CHECK-NOT:   bf16
// CHECK:       math.sqrt %{{.+}} : vector<8xf32>
// CHECK-NOT:   bf16
// CHECK:       arith.addf %{{.+}} : vector<8xf32>
// CHECK-NOT:   bf16
func.func @computes(%x: vector<8xf64>) -> vector<8xbf16> {
  %narrow = arith.truncf %x : vector<8xf64> to vector<8xbf16>
  %root = math.sqrt %narrow : vector<8xbf16>
  %sum = arith.addf %root, %narrow : vector<8xbf16>
  return %sum : vector<8xbf16>
}
