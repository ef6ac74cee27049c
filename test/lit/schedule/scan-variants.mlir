// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// Long rows are chained, others are shuffled, and the shortest stay scalar.
// CHECK-LABEL: func.func @rows
// CHECK-DAG:   mlirops.variant = "chain"
// CHECK-DAG:   mlirops.variant = "chunk_rows"
// CHECK-DAG:   mlirops.variant = "chunk_prefix"
// CHECK-DAG:   mlirops.variant = "rows"
// CHECK-DAG:   mlirops.variant = "serial_rows"
func.func @rows(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Along another axis, the columns are the lanes.
// CHECK-LABEL: func.func @columns
// CHECK-DAG:   mlirops.variant = "chain"
// CHECK-DAG:   mlirops.variant = "chunk_columns"
// CHECK-DAG:   mlirops.variant = "chunk_narrow"
// CHECK-DAG:   mlirops.variant = "columns"
// CHECK-DAG:   mlirops.variant = "strips"
// CHECK-DAG:   mlirops.variant = "narrow_columns"
func.func @columns(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// What cannot be regrouped has only the variants that keep its order.
// CHECK-LABEL: func.func @product
// CHECK-NOT:   "{{chain|rows}}"
// CHECK:       mlirops.variant = "bands"
// CHECK-NOT:   "{{chain|rows}}"
// CHECK:       mlirops.variant = "serial_rows"
// CHECK-NOT:   "{{chain|rows}}"
func.func @product(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A product that may be regrouped is so only in a chain, after a trial of its first factors.
// CHECK-LABEL: func.func @if_normal
// CHECK:       scf.while
// CHECK:       mlirops.variant = "chain"
// CHECK-NOT:   "rows"
// CHECK:       mlirops.variant = "serial_rows"
func.func @if_normal(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, regroup = "if_normal"} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Unless the extremes clear the regrouped results, a second turn computes them again in order.
// CHECK-LABEL: func.func @if_finite
// CHECK:       scf.for {{.*}} to %c2{{.*}} -> (i1, tensor<?x?xf32>)
// CHECK:         mlirops.variant = "chain"
// CHECK:         mlirops.variant = "serial_rows"
// CHECK:         memref.load
func.func @if_finite(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = math.fma %a, %b, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
