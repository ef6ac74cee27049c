// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s

// Elementwise work before and after a scan joins its loop.
// CHECK-LABEL: func.func @both_sides
// CHECK-NOT:   linalg.generic
// CHECK:       linalg.generic {{.*}}mlirops.scan
// CHECK-NOT:   linalg.yield
// CHECK:         math.absf
// CHECK-NEXT:    func.call @combine
// CHECK-NOT:   linalg.yield
// CHECK:         math.sqrt
#each = affine_map<(i) -> (i)>
func.func @both_sides(%x: tensor<?xf32>) -> tensor<?xf32> {
  %sizes = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %sums = "mlirops.scan"(%sizes) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%sums : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.sqrt %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A consumer stays apart if the scan's own result is wanted too.
// CHECK-LABEL: func.func @result_is_kept
// CHECK:       call @scan
// CHECK:       math.sqrt
// CHECK:       func.func private @scan
#each = affine_map<(i) -> (i)>
func.func @result_is_kept(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %sums = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%sums : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.sqrt %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %sums, %y : tensor<?xf32>, tensor<?xf32>
}
