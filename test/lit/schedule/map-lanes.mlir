// RUN: mlirops-opt %s %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// The arrays set a map's lanes. A wider single number does not.
// CHECK: linalg.generic {{.*}}mlirops.map_lanes = [[LANES]] :
#each = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>
func.func @scaled(%x: tensor<?xf32>, %by: tensor<f64>, %out: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.generic {indexing_maps = [#each, #one, #each], iterator_types = ["parallel"]}
      ins(%x, %by : tensor<?xf32>, tensor<f64>) outs(%out : tensor<?xf32>) {
  ^bb0(%e: f32, %wide: f64, %old: f32):
    %factor = arith.truncf %wide : f64 to f32
    %r = arith.mulf %e, %factor : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}
