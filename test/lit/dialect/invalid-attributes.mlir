// RUN: mlirops-opt %s %{errors}
// The checks that all ops share: their attributes, and where they stand.

func.func @misspelt(%x: tensor<?xf32>) {
  // expected-error @below {{has no attribute 'exlusive'; expected axis, exclusive,}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, exlusive} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @flag_with_value(%x: tensor<?xf32>) {
  // expected-error @below {{'reverse' is false; expected a flag without a value}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, reverse = false} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @not_an_integer(%x: tensor<?xf32>) {
  // expected-error @below {{'axis' is true; expected an integer}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = true} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @not_an_array(%x: tensor<?xf32>) {
  // expected-error @below {{'identity' is 0 : i64; expected an array}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, identity = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @too_wide(%x: tensor<?xf32>) {
  // expected-error @below {{expected integers that fit in i64}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 18446744073709551616 : i128} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @not_a_choice(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{'side' is "up"; expected "left" or "right"}}
  %y = "mlirops.searchsorted"(%table, %keys) {side = "up"} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @not_text(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{the string is not UTF-8}}
  %y = "mlirops.searchsorted"(%table, %keys) {side = "\FF"} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

%true = arith.constant true
// expected-error @below {{must be in a function}}
"mlirops.require"(%true) {error = "value", message = [""]} : (i1) -> ()

// -----

// It is not taken for the -1 that has the same bits.
func.func @large_unsigned(%data: tensor<?xf32>, %indices: tensor<?x1xi64>) {
  // expected-error @below {{'index_axis' is 18446744073709551615 : ui64; expected integers that fit in i64}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, index_axis = 18446744073709551615 : ui64} : (tensor<?xf32>, tensor<?x1xi64>) -> tensor<?xf32>
  return
}
