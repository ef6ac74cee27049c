// RUN: mlirops-opt %s --split-input-file --mlirops-shuffle-scans --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=linalg.generic

// Four lanes take two levels, in which an upper half takes the lower half's last lane.
// CHECK-LABEL: func.func @tile
// CHECK:       %[[X:.+]] = vector.transfer_read %arg0
// CHECK:       %[[LOWER:.+]] = vector.shuffle %[[X]], %[[X]] [0, 0, 2, 2]
// CHECK:       arith.addf %[[LOWER]], %[[X]] : vector<4xf32>
// CHECK:       vector.shuffle {{.*}} [1, 1, 1, 1]
// CHECK:       vector.transfer_write %{{.+}}, %arg1
#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @tile(%x: memref<1x4xf32>, %y: memref<1x4xf32>, %carry: memref<1xf32>) {
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<1x4xf32>) outs(%y, %carry : memref<1x4xf32>, memref<1xf32>)
      attrs = {mlirops.scan = "inclusive", mlirops.shuffle} {
  ^bb0(%next: f32, %old: f32, %so_far: f32):
    %both = func.call @combine(%so_far, %next) : (f32, f32) -> f32
    linalg.yield %both, %both : f32, f32
  }
  return
}
func.func private @combine(%a: f32, %b: f32) -> f32 {
  %y = arith.addf %a, %b : f32
  return %y : f32
}

// -----

// An exclusive tile shifts the carry in. It does not subtract.
// CHECK-LABEL: func.func @tile
// CHECK:       %[[SHIFTED:.+]] = vector.shuffle {{.*}} [0, 4, 5, 6]
// CHECK:       vector.transfer_write %[[SHIFTED]], %arg1
#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @tile(%x: memref<1x4xf32>, %y: memref<1x4xf32>, %carry: memref<1xf32>) {
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<1x4xf32>) outs(%y, %carry : memref<1x4xf32>, memref<1xf32>)
      attrs = {mlirops.scan = "exclusive", mlirops.shuffle} {
  ^bb0(%next: f32, %old: f32, %so_far: f32):
    %both = func.call @combine(%so_far, %next) : (f32, f32) -> f32
    linalg.yield %so_far, %both : f32, f32
  }
  return
}
func.func private @combine(%a: f32, %b: f32) -> f32 {
  %y = arith.addf %a, %b : f32
  return %y : f32
}

// -----

#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @tile(%x: memref<1x6xf32>, %y: memref<1x6xf32>, %carry: memref<1xf32>) {
  // expected-error @below {{cannot be shuffled: expected buffers of 1 x a power of two}}
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<1x6xf32>) outs(%y, %carry : memref<1x6xf32>, memref<1xf32>)
      attrs = {mlirops.scan = "inclusive", mlirops.shuffle} {
  ^bb0(%next: f32, %old: f32, %so_far: f32):
    %both = func.call @combine(%so_far, %next) : (f32, f32) -> f32
    linalg.yield %both, %both : f32, f32
  }
  return
}
func.func private @combine(%a: f32, %b: f32) -> f32 {
  %y = arith.addf %a, %b : f32
  return %y : f32
}
