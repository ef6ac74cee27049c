// An expansion is only meaning: it has no parallel loop, no vector and no tile.
// RUN: mlirops-opt %s --mlirops-expand --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=scf.forall --implicit-check-not=vector --implicit-check-not=memref

func.func private @each(%x: tensor<?x?xf32>, %mask: tensor<?xi8>, %n: index)
    -> (tensor<?xf32>, tensor<?x2xi64>, tensor<?x?xf32>, tensor<?x?xf32>) {
  // Each result is a nest of loops, whose terms are added in 64 bits.
  // CHECK: func.func private @collapse_sum({{.*}}mlirops.expansion_of = ["mlirops.collapse_sum"
  // CHECK:   "mlirops.require"{{.*}}dim 0 of `shape`{{.*}}as in dim 1 of `x`
  // CHECK:   linalg.generic
  // CHECK-COUNT-2: scf.for
  // CHECK:     arith.addf {{.*}} : f64
  %sums = "mlirops.collapse_sum"(%x, %n) : (tensor<?x?xf32>, index) -> tensor<?xf32>

  // One loop counts, a second lists the places, and a map makes the result.
  // CHECK: func.func private @argwhere(
  // CHECK-COUNT-2: scf.for
  // CHECK:   linalg.generic
  %places = "mlirops.argwhere"(%x) : (tensor<?x?xf32>) -> tensor<?x2xi64>

  // CHECK: func.func private @compress({{.*}}{axis = 0 : i64}
  %kept = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>

  // A merge sort: passes, rows, runs and their elements.
  // CHECK: func.func private @sort(
  // CHECK-COUNT-4: scf.for
  %sorted = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sums, %places, %kept, %sorted : tensor<?xf32>, tensor<?x2xi64>, tensor<?x?xf32>, tensor<?x?xf32>
}
