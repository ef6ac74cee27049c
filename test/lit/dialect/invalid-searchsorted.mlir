// RUN: mlirops-opt %s %{errors}
// Each way for a search to be ill-formed has its own message.

func.func @signed_type(%table: tensor<?xui8>, %keys: tensor<?xf32>) {
  // expected-error @below {{'table' has type tensor<?xui8>; expected a ranked tensor}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xui8>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @complex(%table: tensor<?xf32>, %keys: tensor<?xcomplex<f32>>) {
  // expected-error @below {{'keys' is complex, which has no order}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xcomplex<f32>>) -> tensor<?xi64>
  return
}

// -----

func.func @scalar_table(%table: tensor<f32>, %keys: tensor<?xf32>) {
  // expected-error @below {{'table' has rank 0; expected at least 1}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<f32>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @rows_differ(%table: tensor<2x?xf32>, %keys: tensor<3x?xf32>) {
  // expected-error @below {{'keys' has shape [3, ?]; expected [2, ?]}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<2x?xf32>, tensor<3x?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @float_sorter(%table: tensor<?xf32>, %keys: tensor<?xf32>, %sorter: tensor<?xf32>) {
  // expected-error @below {{'sorter' has type tensor<?xf32>; expected integers}}
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) : (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @sorter_shape(%table: tensor<4xf32>, %keys: tensor<?xf32>, %sorter: tensor<5xi64>) {
  // expected-error @below {{'sorter' has shape [5]; expected [4]}}
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) : (tensor<4xf32>, tensor<?xf32>, tensor<5xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @result_shape(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{the result has shape [?, ?]; expected [?]}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?x?xi64>
  return
}

// -----

func.func @result_encoding(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{the result has type tensor<?xi64, "sparse">}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64, "sparse">
  return
}

// -----

func.func @result_elements(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{the result holds i16; expected i32 or i64}}
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi16>
  return
}

// -----

func.func @unsigned_float(%table: tensor<?xf32>, %keys: tensor<?xi64>) {
  // expected-error @below {{'unsigned' may name only integer operands, here ['keys']}}
  %y = "mlirops.searchsorted"(%table, %keys) {unsigned = ["table"]} : (tensor<?xf32>, tensor<?xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @float_times(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  // expected-error @below {{'time_scales' needs signed i64 operands and two positive integers}}
  %y = "mlirops.searchsorted"(%table, %keys) {time_scales = [1, 1]} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @zero_scale(%table: tensor<?xi64>, %keys: tensor<?xi64>) {
  // expected-error @below {{'time_scales' needs signed i64 operands and two positive integers}}
  %y = "mlirops.searchsorted"(%table, %keys) {time_scales = [1, 0]} : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @boolean_scales(%table: tensor<?xi64>, %keys: tensor<?xi64>) {
  // expected-error @below {{'time_scales' needs signed i64 operands and two positive integers}}
  %y = "mlirops.searchsorted"(%table, %keys) {time_scales = [true, true]} : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @monotonic_with_sorter(%table: tensor<?xf32>, %keys: tensor<?xf32>, %sorter: tensor<?xi64>) {
  // expected-error @below {{'monotonic' needs a 1-D table and no sorter}}
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) {monotonic} : (tensor<?xf32>, tensor<?xf32>, tensor<?xi64>) -> tensor<?xi64>
  return
}
