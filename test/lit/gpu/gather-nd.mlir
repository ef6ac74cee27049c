// RUN: mlirops-opt %s --split-input-file %{to-gpu-variants} --mlirops-gpu-schedule -o %t
// RUN: FileCheck %s --check-prefix=STEPS < %t
// RUN: mlirops-opt %t --split-input-file --mlirops-apply-schedule | FileCheck %s

// A thread finds its own row and loads its element, so no array of rows is stored.
// STEPS-LABEL: func.func @points
// STEPS:       match attributes {mlirops.variant = "gather_points"}
// STEPS:       transform.structured.fuse %{{.+}} tile_sizes [1] {use_forall}
// CHECK-LABEL: func.func @points
// CHECK-NOT:   mlirops.rows
// CHECK:       scf.forall (%{{.+}}) in (%{{.+}}) shared_outs{{.*}}tensor<?xf32>
// CHECK:         tensor<1xindex>{{.*}}mlirops.rows
// CHECK:         tensor<1xf32>{{.*}}mlirops.gather
// CHECK:       } {mapping = [#gpu.thread<linear_dim_0>]
func.func @points(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "clip"} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A thread moves 16 bytes of a row, and its neighbour the next 16.
// STEPS-LABEL: func.func @rows
// STEPS:       match attributes {mlirops.variant = "row"}
// STEPS:       transform.structured.vectorize %{{.+}} vector_sizes [2]
// CHECK-LABEL: func.func @rows
// CHECK-NOT:   mlirops.rows
// CHECK:       scf.forall (%{{.+}}, %{{.+}}) in (%{{.+}}, %{{.+}})
// CHECK:         mlirops.rows
// CHECK:         %[[PART:.+]] = vector.transfer_read {{.*}} vector<2xf64>
// CHECK:         vector.transfer_write %[[PART]],
// CHECK:       } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]
func.func @rows(%data: tensor<?x?xf64>, %indices: tensor<1x?xi64>) -> tensor<?x?xf64> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "clip"} : (tensor<?x?xf64>, tensor<1x?xi64>) -> tensor<?x?xf64>
  return %y : tensor<?x?xf64>
}
