// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// A short row is ranked in runs by comparing vectors of keys, and merged. A long one goes to the radix sort.
// CHECK-LABEL: func.func private @sort(
// CHECK:         arith.cmpi ult, {{.*}} : vector<[[LANES]]xi32>
// CHECK:         arith.cmpi ult, {{.*}} : i64
// CHECK:       } {mlirops.parallel, mlirops.variant = "short_rows", {{.*}}}
// CHECK-NEXT:  } else {

// The range of the keys is found in parallel. Then comes one pass and a task for each bucket,
// or else a loop of passes.
// CHECK:       mlirops.parallel, mlirops.variant = "partial_results"
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
// CHECK:       call @scan
// CHECK:       } {mlirops.parallel, mlirops.prefetch_stores, mlirops.variant = "runs", {{.*}}}
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
// CHECK-NEXT:  } else {
// CHECK:       scf.for
// CHECK:       } {mlirops.parallel, mlirops.prefetch_stores, mlirops.variant = "runs", {{.*}}}
// CHECK-NOT:   @radix_sort
func.func @rows(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>) {
  %y:2 = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
  return %y#0, %y#1 : tensor<?x?xf32>, tensor<?x?xi64>
}
