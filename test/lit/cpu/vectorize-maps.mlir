// RUN: mlirops-opt %s %{errors} --mlirops-vectorize-maps \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic

// Whole vectors, and then the same code under a mask.
// CHECK-LABEL: func.func @row
// CHECK:       scf.for
// CHECK:         math.exp %{{.+}} : vector<8xf32>
// CHECK:       scf.if
// CHECK:         math.exp %{{.+}} : vector<8xf32>
// CHECK:         vector<8xi1>
#each = affine_map<(i) -> (i)>
func.func @row(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) attrs = {mlirops.map_lanes = 8} {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  }
  return
}

// -----

// A tail can also go in halves, so that no store has a mask.
// CHECK-LABEL: func.func @halves
// CHECK:       math.exp %{{.+}} : vector<4xf32>
// CHECK:       math.exp %{{.+}} : vector<2xf32>
// CHECK:       math.exp %{{.+}} : f32
// CHECK-NOT:   mask
#each = affine_map<(i) -> (i)>
func.func @halves(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
      attrs = {mlirops.map_lanes = 4, mlirops.halve_tail} {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  }
  return
}

// -----

// With a short last dim, vectors run down the one before, and shuffles pull the columns apart.
// CHECK-LABEL: func.func @pairs
// CHECK:       vector.shuffle {{.*}} [0, 2, 4, 6]
// CHECK:       vector.shuffle {{.*}} [1, 3, 5, 7]
// CHECK-COUNT-2: math.exp %{{.+}} : vector<4xf32>
#both = affine_map<(i, j) -> (i, j)>
func.func @pairs(%x: memref<?x2xf32>, %y: memref<?x2xf32>) {
  linalg.generic {indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<?x2xf32>) outs(%y : memref<?x2xf32>) attrs = {mlirops.map_lanes = 4} {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  }
  return
}

// -----

#each = affine_map<(i) -> (i)>
func.func @six_lanes(%x: memref<?xf32>, %y: memref<?xf32>) {
  // expected-error @below {{cannot be vectorized}}
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) attrs = {mlirops.map_lanes = 6} {
  ^bb0(%e: f32, %old: f32):
    linalg.yield %e : f32
  }
  return
}
