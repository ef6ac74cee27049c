// RUN: mlirops-opt %s %{to-gpu-variants} --mlirops-gpu-schedule -o %t
// RUN: FileCheck %s --check-prefix=STEPS < %t
// RUN: mlirops-opt %t --mlirops-apply-schedule | FileCheck %s

// A thread adds a vector of columns.
// STEPS:       match attributes {mlirops.variant = "run_sum
// STEPS:       transform.structured.vectorize %{{.+}} vector_sizes [4]
// CHECK-LABEL: func.func private @sum_blocks
// CHECK:       scf.forall (%{{.+}}, %{{.+}}) in (%{{.+}}, %{{.+}}) shared_outs{{.*}}tensor<?xf32>
// CHECK:         vector.transfer_read {{.*}} vector<4xf32>
// CHECK:         arith.addf {{.*}} : vector<4xf32>
// CHECK:       } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]

// A long row is left to a warp.
// STEPS:       match attributes {mlirops.variant = "row_sum"}
// STEPS:       transform.param.constant [#gpu.warp<linear_dim_1>, #gpu.warp<linear_dim_0>]
// STEPS:       transform.annotate %{{.+}} "mlirops.warp_sum"
// CHECK:       linalg.generic {{.*}} ins(%{{.+}} : tensor<?xf32>){{.*}}mlirops.warp_sum = 4
// CHECK-NOT:   scf.forall (
// CHECK:       } {mapping = [#gpu.warp<linear_dim_1>, #gpu.warp<linear_dim_0>]
func.func @sum(%x: tensor<?x?xf32>) -> tensor<1x1xf32> {
  %y = "mlirops.collapse_sum"(%x) : (tensor<?x?xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
