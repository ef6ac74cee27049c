// RUN: mlirops-opt %s %{to-gpu-variants} --mlirops-gpu-schedule -o %t
// RUN: FileCheck %s --check-prefix=STEPS < %t
// RUN: mlirops-opt %t --mlirops-apply-schedule | FileCheck %s

// Neighbouring threads take neighbouring columns. Each loads a tile of its own before it adds.
// STEPS: match attributes {mlirops.variant = "thread_scan"}
// STEPS: tile_using_forall %{{.+}} tile_sizes [1, 0, 1]
// STEPS: tile_using_for %{{.+}} tile_sizes [0, {{[0-9]+}}]
// STEPS: transform.structured.promote_tensor
// CHECK: scf.forall (%{{.+}}, %{{.+}}) in (%{{.+}}, %{{.+}}) shared_outs{{.*}}tensor<?x?x?xf32>
// CHECK:   scf.for %{{.+}} step %c[[STEP:[0-9]+]]
// CHECK:     bufferization.alloc_tensor
// CHECK:     linalg.generic {{.*}} ins(%{{.+}} : tensor<1x[[STEP]]x1xf32>)
// CHECK: } {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>], mlirops.name = "thread_scan"}
func.func @columns(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
