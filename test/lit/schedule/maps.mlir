// RUN: mlirops-opt %s %{to-tiled} | FileCheck %s

// A map is cut into parallel tiles, and each is marked with its lanes.
// CHECK:       scf.forall (%{{[^,]+}}, %{{[^,]+}})
// CHECK-NOT:   vector<
// CHECK:         linalg.generic {{.*}}mlirops.map_lanes
// CHECK:         math.absf %{{.+}} : f32
// CHECK:       } {mlirops.prefetch = {{.*}}, mlirops.stream_from
#each = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
func.func @transposed(%x: tensor<?x?xf32>, %out: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.generic {indexing_maps = [#swapped, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?x?xf32>) outs(%out : tensor<?x?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
