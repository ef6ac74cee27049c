// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// A short row is ranked by comparing vectors of keys, and a long one goes to the radix sort.
// CHECK-LABEL: func.func private @sort(
// CHECK:         arith.cmpi ult, {{.*}} : vector<[[LANES]]xi32>
// CHECK:       } {mlirops.parallel, mlirops.variant = "short_rows"}
// CHECK-NEXT:  } else {
// CHECK-NEXT:    call @radix_sort(

// The range of the keys, the counts and the moves are all parallel.
// CHECK-LABEL: func.func private @radix_sort(
// CHECK:       mlirops.parallel, mlirops.variant = "partial_results"
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
// CHECK:       call @scan(
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
func.func @rows(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>) {
  %y:2 = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
  return %y#0, %y#1 : tensor<?x?xf32>, tensor<?x?xi64>
}
