// RUN: mlirops-opt %s --split-input-file --mlirops-fuse | FileCheck %s

// A value that one chain uses twice is computed once, and never stored.
// CHECK-LABEL: func.func @used_twice
// CHECK:       linalg.generic
// CHECK:         %[[EXP:.+]] = math.exp
// CHECK-NEXT:    %[[ROOT:.+]] = math.sqrt %[[EXP]]
// CHECK-NEXT:    arith.addf %[[EXP]], %[[ROOT]]
// CHECK-NOT:   linalg.generic
#each = affine_map<(i) -> (i)>
func.func @used_twice(%x: tensor<?xf32>, %out: tensor<?xf32>) -> tensor<?xf32> {
  %grown = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %root = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%grown : tensor<?xf32>) outs(%out : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.sqrt %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%grown, %root : tensor<?xf32>, tensor<?xf32>) outs(%out : tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Costly work that is then broadcast stays apart, or every row would repeat it.
// CHECK-LABEL: func.func @broadcast
// CHECK:       linalg.generic
// CHECK:         math.exp
// CHECK:       linalg.generic
// CHECK-NOT:     math.exp
#each = affine_map<(i) -> (i)>
#both = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
func.func @broadcast(%x: tensor<?xf32>, %table: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %grown = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#column, #both, #both], iterator_types = ["parallel", "parallel"]}
      ins(%grown, %table : tensor<?xf32>, tensor<?x?xf32>) outs(%table : tensor<?x?xf32>) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A reshape moves to the input, so that the work ends up next to the op that reads it.
// CHECK-LABEL: func.func @flattened
// CHECK:       %[[FLAT:.+]] = tensor.collapse_shape %arg0
// CHECK:       %[[GROWN:.+]] = linalg.generic {{.*}} ins(%[[FLAT]] :
// CHECK:       return %[[GROWN]]
#both = affine_map<(i, j) -> (i, j)>
func.func @flattened(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %grown = linalg.generic {indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.exp %e : f32
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  %y = tensor.collapse_shape %grown [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}
