// RUN: mlirops-opt %s %{errors} --mlirops-sum-lanes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=vector.reduction

// The lanes start from -0.0, take whole vectors and then a masked one, and are added as a tree.
// CHECK-LABEL: func.func @row
// CHECK:       %[[NOTHING:.+]] = arith.constant dense<-0.000000e+00> : vector<8xf32>
// CHECK:       scf.for {{.*}} iter_args(%{{.+}} = %[[NOTHING]])
// CHECK:         arith.addf {{.*}} : vector<8xf32>
// CHECK:       arith.select {{.*}} : vector<8xi1>, vector<8xf32>
// CHECK:       arith.addf {{.*}} : vector<4xf32>
// CHECK:       arith.addf {{.*}} : vector<2xf32>
// CHECK:       memref.store %{{.+}}, %arg1[
func.func @row(%row: memref<?xf32>, %total: memref<1xf32>) {
  linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%row : memref<?xf32>) outs(%total : memref<1xf32>) attrs = {mlirops.lanes = 8} {
  ^bb0(%term: f32, %sum: f32):
    %c0 = arith.constant 0 : index
    %at = linalg.index 1 : index
    %first = arith.cmpi eq, %at, %c0 : index
    %more = arith.addf %sum, %term : f32
    %new = arith.select %first, %term, %more : f32
    linalg.yield %new : f32
  }
  return
}

// -----

// The tree needs a power of two.
func.func @six_lanes(%row: memref<?xf32>, %total: memref<1xf32>) {
  // expected-error @below {{cannot be summed in lanes}}
  linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%row : memref<?xf32>) outs(%total : memref<1xf32>) attrs = {mlirops.lanes = 6} {
  ^bb0(%term: f32, %sum: f32):
    %c0 = arith.constant 0 : index
    %at = linalg.index 1 : index
    %first = arith.cmpi eq, %at, %c0 : index
    %more = arith.addf %sum, %term : f32
    %new = arith.select %first, %term, %more : f32
    linalg.yield %new : f32
  }
  return
}

// -----

// The sum must start from its first term, since what the total held is overwritten.
func.func @adds_to_total(%row: memref<?xf32>, %total: memref<1xf32>) {
  // expected-error @below {{cannot be summed in lanes}}
  linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%row : memref<?xf32>) outs(%total : memref<1xf32>) attrs = {mlirops.lanes = 8} {
  ^bb0(%term: f32, %sum: f32):
    %new = arith.addf %sum, %term : f32
    linalg.yield %new : f32
  }
  return
}

// -----

// One loop reads two rows. Then each is finished alone, if it exists.
// CHECK-LABEL: func.func @streams
// CHECK:       scf.forall
// CHECK:         %[[SUMS:.+]]:2 = scf.for
// CHECK-COUNT-2:   vector.transfer_read {{.*}}, vector<8xf32>
// CHECK:         scf.if
// CHECK:           iter_args(%{{.+}} = %[[SUMS]]#0)
// CHECK:           memref.store
// CHECK:         scf.if
// CHECK:           iter_args(%{{.+}} = %[[SUMS]]#1)
// CHECK:           memref.store
// CHECK:       {mlirops.parallel}
!row = memref<?xf32, strided<[1], offset: ?>>
!total = memref<1xf32, strided<[1], offset: ?>>
func.func @streams(%x: memref<?x?x?xf32>, %y: memref<?x?xf32>, %m: index, %n: index, %k: index) {
  scf.forall (%i, %j) in (%m, %n) {
    %row = memref.subview %x[%i, %j, 0] [1, 1, %k] [1, 1, 1] : memref<?x?x?xf32> to !row
    %total = memref.subview %y[%i, %j] [1, 1] [1, 1] : memref<?x?xf32> to !total
    linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                    iterator_types = ["parallel", "reduction"]}
        ins(%row : !row) outs(%total : !total) attrs = {mlirops.lanes = 4, mlirops.streams = 2} {
    ^bb0(%term: f32, %sum: f32):
      %c0 = arith.constant 0 : index
      %at = linalg.index 1 : index
      %first = arith.cmpi eq, %at, %c0 : index
      %more = arith.addf %sum, %term : f32
      %new = arith.select %first, %term, %more : f32
      linalg.yield %new : f32
    }
  } {mlirops.parallel}
  return
}

// -----

// Streams are other turns of the loop around the sum.
func.func @no_loop(%row: memref<?xf32>, %total: memref<1xf32>) {
  // expected-error @below {{cannot be summed in streams}}
  linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%row : memref<?xf32>) outs(%total : memref<1xf32>)
      attrs = {mlirops.lanes = 8, mlirops.streams = 2} {
  ^bb0(%term: f32, %sum: f32):
    linalg.yield %term : f32
  }
  return
}
