// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// A very short row is ranked by comparing vectors of keys.
// CHECK-LABEL: func.func private @sort(
// CHECK:         arith.cmpi ult, {{.*}} : vector<[[LANES]]xi32>
// CHECK:       } {mlirops.parallel, mlirops.variant = "short_rows", {{.*}}}
// CHECK-NEXT:  } else {

// A samplesort sorts its sample, partitions the tiles, and sorts the buckets.
// CHECK:       call @quicksort(
// CHECK:         call @partition(
// CHECK:       } {mlirops.parallel, mlirops.variant = "samplesort", {{.*}}}
// CHECK:         call @quicksort(
// CHECK:       } {mlirops.parallel, mlirops.variant = "samplesort", {{.*}}}

// Otherwise each row is a task. All share the routines.
// CHECK:         call @quicksort(
// CHECK:       } {mlirops.parallel, mlirops.variant = "quicksort", {{.*}}}
// CHECK-LABEL: func.func private @quicksort({{.*}}mlirops.routine
// CHECK:         call @bitonic_sort(
// CHECK:         call @partition(
// CHECK-LABEL: func.func private @bitonic_sort({{.*}}mlirops.routine
// CHECK:         arith.minsi {{.*}} : vector<{{[0-9]+}}xi64>
// CHECK-NOT:   func.func private @quicksort
func.func @rows(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>) {
  %y:2 = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
  return %y#0, %y#1 : tensor<?x?xf32>, tensor<?x?xi64>
}
