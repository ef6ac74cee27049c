// RUN: mlirops-opt %s --split-input-file %{to-gpu-variants} --mlirops-gpu-schedule -o %t
// RUN: FileCheck %s --check-prefix=STEPS < %t
// RUN: mlirops-opt %t --split-input-file --mlirops-apply-schedule | FileCheck %s

// In any order, a thread finds the row of one element and adds to it.
// STEPS-LABEL: func.func @unordered
// STEPS:       match attributes {mlirops.variant = "with_rows.atomic"}
// STEPS:       transform.structured.fuse_into_containing_op
// CHECK-LABEL: func.func @unordered
// CHECK-NOT:   mlirops.rows
// CHECK:       scf.forall (%{{.+}}, %{{.+}}) in (%{{.+}}, %{{.+}})
// CHECK:         tensor<1xindex>{{.*}}mlirops.rows
// CHECK:         llvm.atomicrmw fadd
// CHECK:       } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]
func.func @unordered(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "drop", unordered} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// In order, warps sort the updates by row, and a thread then takes 16 bytes of a row's whole run.
// STEPS-LABEL: func.func @ordered
// STEPS:       match attributes {mlirops.variant = "runs"}
// STEPS:       transform.annotate %{{.+}} "mapping"
// CHECK-LABEL: func.func @ordered
// CHECK:       } {mapping = [#gpu.warp<{{.*}}mlirops.name = "scatter_by_digit"
// CHECK:       scf.forall (%{{.+}}, %{{.+}}) in (%{{.+}}, %{{.+}})
// CHECK:         scf.while
// CHECK:           arith.addf {{.*}} : vector<4xf32>
// CHECK:       } {mapping = [#gpu.thread<{{.*}}mlirops.name = "runs"
func.func @ordered(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "drop"} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
