// RUN: mlirops-opt %s %{errors}
// Each way for a collapse_sum to be ill-formed has its own message.

func.func @signed_input(%x: tensor<ui8>) {
  // expected-error @below {{the input has type tensor<ui8>; expected a ranked tensor}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<ui8>) -> tensor<f32>
  return
}

// -----

func.func @signed_result(%x: tensor<?xf32>) {
  // expected-error @below {{the result has type tensor<ui8>; expected a ranked tensor}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xf32>) -> tensor<ui8>
  return
}

// -----

func.func @widens(%x: tensor<?xf32>) {
  // expected-error @below {{the result holds f64; expected f32}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xf32>) -> tensor<f64>
  return
}

// -----

func.func @half(%x: tensor<?xbf16>) {
  // expected-error @below {{would accumulate in bf16; extend the input to f32 first}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xbf16>) -> tensor<bf16>
  return
}

// -----

func.func @gains_a_dim(%x: tensor<?xf32>) {
  // expected-error @below {{the result has rank 2; expected at most 1}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xf32>) -> tensor<1x1xf32>
  return
}

// -----

func.func @missing_size(%x: tensor<?x?xf32>, %n: index) {
  // expected-error @below {{has 1 sizes; expected 2, one for each '?' of the result}}
  %y = "mlirops.collapse_sum"(%x, %n) : (tensor<?x?xf32>, index) -> tensor<?x?xf32>
  return
}

// -----

func.func @no_broadcast(%x: tensor<2x3x4xf32>) {
  // expected-error @below {{the result has shape [1, 2]; expected [1, 4]}}
  %y = "mlirops.collapse_sum"(%x) : (tensor<2x3x4xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @checked_floats(%x: tensor<?xf32>) -> tensor<f32> {
  // expected-error @+1 {{checks sums of f32 for overflow; expected i32}}
  %y = "mlirops.collapse_sum"(%x) {overflow = "signed"} : (tensor<?xf32>) -> tensor<f32>
  return %y : tensor<f32>
}
