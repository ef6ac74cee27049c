// RUN: mlirops-opt %s %{errors}
// Each way for a gather or a scatter to be ill-formed has its own message.

func.func @bool_data(%data: tensor<?xi4>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'data' has type tensor<?xi4>; expected a ranked tensor}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xi4>, tensor<1x?xi64>) -> tensor<?xi4>
  return
}

// -----

func.func @index_indices(%data: tensor<?xf32>, %indices: tensor<1x?xindex>) {
  // expected-error @below {{'indices' has type tensor<1x?xindex>; expected a ranked tensor}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xindex>) -> tensor<?xf32>
  return
}

// -----

func.func @float_indices(%data: tensor<?xf32>, %indices: tensor<1x?xf32>) {
  // expected-error @below {{'indices' has type tensor<1x?xf32>; expected integers}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @scalar_indices(%data: tensor<?xf32>, %indices: tensor<i64>) {
  // expected-error @below {{'indices' has type tensor<i64>; expected integers, and a rank of at least 1}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @no_index_rank(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{attribute "index_rank" is expected but not provided}}
  %y = "mlirops.gather_nd"(%data, %indices) : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @inner_axis(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'index_axis' is 1; expected 0 or -1}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, index_axis = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @too_many_batch_dims(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'batch_dims' is 2; expected 0 to 1}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, batch_dims = 2} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @negative_batch_dims(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'batch_dims' is -1; expected 0 to 1}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, batch_dims = -1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @too_deep(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'index_rank' is 2; expected 0 to 1}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 2} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @tuple_length(%data: tensor<?xf32>, %indices: tensor<2x?xi64>) {
  // expected-error @below {{'indices' has shape [2, ?]; expected [1, ?]}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<2x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @batches_differ(%data: tensor<2x?xf32>, %indices: tensor<3x1xi64>) {
  // expected-error @below {{'indices' has shape [3, 1]; expected [2, 1]}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, index_axis = -1, batch_dims = 1} : (tensor<2x?xf32>, tensor<3x1xi64>) -> tensor<3xf32>
  return
}

// -----

func.func @gather_cannot_drop(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{'bounds' is "drop"; expected "raise" or "clip" or "fill"}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "drop"} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @no_fill(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{takes a third operand if and only if 'bounds' is "fill"}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "fill"} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @unused_fill(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<f32>) {
  // expected-error @below {{takes a third operand if and only if 'bounds' is "fill"}}
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>, tensor<f32>) -> tensor<?xf32>
  return
}

// -----

func.func @fill_type(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<f64>) {
  // expected-error @below {{the fill value holds f64; expected f32}}
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, bounds = "fill"} : (tensor<?xf32>, tensor<1x?xi64>, tensor<f64>) -> tensor<?xf32>
  return
}

// -----

func.func @fill_shape(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<1xf32>) {
  // expected-error @below {{the fill value has shape [1]; expected []}}
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, bounds = "fill"} : (tensor<?xf32>, tensor<1x?xi64>, tensor<1xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @result_type(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) {
  // expected-error @below {{the result holds f64; expected f32}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf64>
  return
}

// -----

func.func @result_shape(%data: tensor<?x3xf32>, %indices: tensor<1x4xi64>) {
  // expected-error @below {{the result has shape [3, 4]; expected [4, 3]}}
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?x3xf32>, tensor<1x4xi64>) -> tensor<3x4xf32>
  return
}

// -----

func.func @scatter_too_deep(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) {
  // expected-error @below {{'index_rank' is 2; expected 0 to 1}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 2} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @scatter_cannot_fill(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) {
  // expected-error @below {{'bounds' is "fill"; expected "raise" or "clip" or "drop"}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "fill"} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @scatter_has_no_batches(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) {
  // expected-error @below {{has no attribute 'batch_dims'}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, batch_dims = 0} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @updates_type(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf64>) {
  // expected-error @below {{'updates' holds f64; expected f32}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf64>) -> tensor<?xf32>
  return
}

// -----

func.func @updates_shape(%data: tensor<?x3xf32>, %indices: tensor<1x4xi64>, %updates: tensor<4xf32>) {
  // expected-error @below {{'updates' has shape [4]; expected [4, 3]}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?x3xf32>, tensor<1x4xi64>, tensor<4xf32>) -> tensor<?x3xf32>
  return
}

// -----

func.func @result_is_not_data(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) {
  // expected-error @below {{expected 'tensor<?xf32>' but got 'tensor<8xf32>'}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @combiner_arguments(%data: tensor<?xf64>, %indices: tensor<1x?xi64>, %updates: tensor<?xf64>) {
  // expected-error @below {{the combiner's argument list has element types (f32, f32); expected (f64, f64)}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?xf64>, tensor<1x?xi64>, tensor<?xf64>) -> tensor<?xf64>
  return
}

// -----

func.func @combiner_result(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) {
  // expected-error @below {{the combiner's result has element types (f32, f32); expected (f32)}}
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    vector.yield %a, %b : f32, f32
  }) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<?xf32>
  return
}
