// RUN: mlirops-opt %s --mlirops-gpu-sink-numbers | FileCheck %s

// The kernel reads the number itself, so the host need not wait for it.
// CHECK-NOT: tensor.extract
// CHECK:     linalg.generic
// CHECK:       %[[FACTOR:.+]] = tensor.extract %arg1[]
// CHECK:       arith.mulf %{{.+}}, %[[FACTOR]]
#each = affine_map<(i) -> (i)>
func.func @scaled(%x: tensor<?xf32>, %number: tensor<f32>) -> tensor<?xf32> {
  %factor = tensor.extract %number[] : tensor<f32>
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = arith.mulf %e, %factor : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}
