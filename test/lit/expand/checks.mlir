// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s --implicit-check-not=cf.assert

// No division traps: the divisor is replaced where it would.
// CHECK-LABEL: func.func private @combine
// CHECK:       %[[SAFE:.+]] = arith.select
// CHECK-NEXT:  arith.divsi %{{.+}}, %[[SAFE]]
func.func @division(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.divsi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0} : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

// Dims of one name are compared.
// CHECK-LABEL: func.func @named_dims
// CHECK:       "mlirops.require"{{.*}}dim 0 of argument 1 is {{.*}}the size of 'n' in argument 0
func.func @named_dims(%x: tensor<?xf32> {mlirops.dims = ["n"]}, %y: tensor<?xf32> {mlirops.dims = ["n"]}) {
  return
}

// -----

// Upstream's assertions become checks that give their line.
// CHECK-LABEL: func.func @extract_slice
// CHECK:       "mlirops.require"{{.*}}:[[#@LINE+5]]:{{.*}}out-of-bounds
// CHECK:       tensor.extract_slice
func.func @extract_slice(%x: tensor<?xf32>, %other: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %other, %c0 : tensor<?xf32>
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Upstream has no assertions for this op, or for those below.
// CHECK-LABEL: func.func @insert_slice
// CHECK:       "mlirops.require"{{.*}}out-of-bounds along dimension 0
// CHECK:       tensor.insert_slice
func.func @insert_slice(%x: tensor<?xf32>, %other: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %other, %c0 : tensor<?xf32>
  %y = tensor.insert_slice %other into %x[1] [%n] [1] : tensor<?xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// The new dims must hold just as many elements.
// CHECK-LABEL: func.func @expand_shape
// CHECK:       "mlirops.require"{{.*}}does not multiply to the size of dim 0
// CHECK:       tensor.expand_shape
func.func @expand_shape(%x: tensor<?xf32>, %other: tensor<?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %other, %c0 : tensor<?xf32>
  %y = tensor.expand_shape %x [[0, 1]] output_shape [%n, %n] : tensor<?xf32> into tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// The other dims must agree.
// CHECK-LABEL: func.func @concat
// CHECK:       "mlirops.require"{{.*}}size mismatch of dim 1
// CHECK:       tensor.concat
func.func @concat(%x: tensor<?x?xf32>, %other: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = tensor.concat dim(0) %x, %other : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Padding cannot take elements away.
// CHECK-LABEL: func.func @pad
// CHECK:       "mlirops.require"{{.*}}padding of dim 0 is negative
// CHECK:       tensor.pad
func.func @pad(%x: tensor<?xf32>, %other: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %other, %c0 : tensor<?xf32>
  %c2 = arith.constant 2 : index
  %low = arith.subi %n, %c2 : index
  %zero = arith.constant 0.0 : f32
  %y = tensor.pad %x low[%low] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}
