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
func.func @real(%x: tensor<?x?xf32>) -> tensor<1x1xf32> {
  %y = "mlirops.collapse_sum"(%x) : (tensor<?x?xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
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
