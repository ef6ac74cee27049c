// RUN: mlirops-opt %s %{to-tiled} %{errors}
// A bad schedule is an error at its own line, or at the op that it would break.

func.func @no_main() {
  return
}
// expected-error @below {{is a schedule, but has no sequence @__transform_main}}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @other(%root: !transform.any_op {transform.readonly}) {
    transform.yield
  }
}

// -----

func.func @foreign_op() {
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // expected-error @below {{is in a schedule; expected ops of the transform dialect}}
    %one = arith.constant 1 : i32
    transform.yield
  }
}

// -----

func.func @stray_pattern() {
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // expected-error @below {{must be inside transform.apply_patterns}}
    transform.apply_patterns.canonicalization
    transform.yield
  }
}

// -----

func.func @negative() {
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{has a negative size}}
    %tile, %loop = transform.structured.tile_using_for %scan tile_sizes [0, -4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @two_loops(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{too many tiles provided}}
    %tile, %loop = transform.structured.tile_using_for %scan tile_sizes [0, 0, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @race(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{tiling is not thread safe at axis #1}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %scan tile_sizes [0, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

#each = affine_map<(i) -> (i)>
func.func @false_scan(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{is marked as a scan, but is not a generic that calls a combiner}}
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) attrs = {mlirops.scan = "inclusive"} {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

#each = affine_map<(i) -> (i)>
func.func @false_search(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{is marked as a search, but is not in its expanded form}}
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) attrs = {mlirops.search} {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @no_tile() {
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{has no size but 0}}
    %tile, %loop = transform.structured.tile_using_forall %ops tile_sizes [0]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @nothing_to_tile() {
  return
}
// expected-error @below {{is a schedule that does not apply: it changes nothing}}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %scan tile_sizes [0, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
