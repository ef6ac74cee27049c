// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s --implicit-check-not=mlirops.range -DLANES=%{f32-lanes}

// Columns are added as vectors, and a long row is left for mlirops-sum-lanes. Both run in parallel.
// CHECK-LABEL: func.func @real
// CHECK:       scf.forall (
// CHECK:         arith.addf {{.*}} : vector<[[LANES]]xf32>
// Rows of a few terms get a loop for each length, which LLVM vectorizes.
// CHECK:       } {mlirops.autovectorize}
// Other short rows are added eight at a time.
// CHECK:       scf.forall (
// CHECK:         %{{.+}}:8 = scf.for
// CHECK:       scf.forall (
// CHECK:         linalg.generic {{.*}}mlirops.lanes = {{.*}}"row_sum"
func.func @real(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x?xf32>
  %y = "mlirops.collapse_sum"(%x, %n, %n) : (tensor<?x?xf32>, index, index) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// No vector holds complex numbers, but their sums are parallel all the same.
// CHECK-LABEL: func.func @complex
// CHECK-NOT:   {{vector<|mlirops.lanes}}
// CHECK:       scf.forall (
// CHECK-NOT:   {{vector<|mlirops.lanes}}
func.func @complex(%x: tensor<?xcomplex<f32>>) -> tensor<complex<f32>> {
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xcomplex<f32>>) -> tensor<complex<f32>>
  return %y : tensor<complex<f32>>
}
