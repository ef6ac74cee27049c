// RUN: mlirops-opt %s %{errors}
// Each way for an argwhere, a compress or a get_valid_counts to be ill-formed has its own message.

func.func @bool_input(%x: tensor<?xi4>) {
  // expected-error @below {{the input has type tensor<?xi4>; expected a ranked tensor}}
  %y = "mlirops.argwhere"(%x) : (tensor<?xi4>) -> tensor<?x1xi64>
  return
}

// -----

func.func @too_few_results(%x: tensor<?x?xf32>) {
  // expected-error @below {{has 1 results; expected 2}}
  %y = "mlirops.argwhere"(%x) {split} : (tensor<?x?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @narrow_places(%x: tensor<?xf32>) {
  // expected-error @below {{the result holds i32; expected i64}}
  %y = "mlirops.argwhere"(%x) : (tensor<?xf32>) -> tensor<?x1xi32>
  return
}

// -----

func.func @too_few_coordinates(%x: tensor<?x?xf32>) {
  // expected-error @below {{the result has shape [?, 1]; expected [?, 2]}}
  %y = "mlirops.argwhere"(%x) : (tensor<?x?xf32>) -> tensor<?x1xi64>
  return
}

// -----

func.func @static_count(%x: tensor<4xf32>) {
  // expected-error @below {{dim 0 of the result is 4, but depends on the data}}
  %y = "mlirops.argwhere"(%x) : (tensor<4xf32>) -> tensor<4x1xi64>
  return
}

// -----

func.func @bool_mask(%mask: tensor<?xi4>, %x: tensor<?xf32>) {
  // expected-error @below {{the mask has type tensor<?xi4>; expected a ranked tensor}}
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi4>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @mask_rank(%mask: tensor<?x?xi8>, %x: tensor<?xf32>) {
  // expected-error @below {{the mask has shape [?, ?]; expected [?]}}
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?x?xi8>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @signed_input(%mask: tensor<?xi8>, %x: tensor<?xui8>) {
  // expected-error @below {{the input has type tensor<?xui8>; expected a ranked tensor}}
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi8>, tensor<?xui8>) -> tensor<?xf32>
  return
}

// -----

func.func @negative_axis(%mask: tensor<?xi8>, %x: tensor<?xf32>) {
  // expected-error @below {{'axis' is -1, but the input has rank 1}}
  %y = "mlirops.compress"(%mask, %x) {axis = -1} : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @kept_type(%mask: tensor<?xi8>, %x: tensor<?xf32>) {
  // expected-error @below {{the result holds f64; expected f32}}
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf64>
  return
}

// -----

func.func @other_dim_changes(%mask: tensor<?xi8>, %x: tensor<?x3xf32>) {
  // expected-error @below {{the result has shape [?, 2]; expected [?, 3]}}
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi8>, tensor<?x3xf32>) -> tensor<?x2xf32>
  return
}

// -----

func.func @static_length(%mask: tensor<4xi8>, %x: tensor<3x4xf32>) {
  // expected-error @below {{dim 1 of the result is 4, but depends on the data}}
  %y = "mlirops.compress"(%mask, %x) {axis = 1} : (tensor<4xi8>, tensor<3x4xf32>) -> tensor<3x4xf32>
  return
}

// -----

func.func @signed_boxes(%boxes: tensor<2x5x6xui8>, %threshold: tensor<f64>) {
  // expected-error @below {{'boxes' has type tensor<2x5x6xui8>; expected a ranked tensor}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xui8>, tensor<f64>) -> (tensor<2xi32>, tensor<2x5x6xui8>, tensor<2x5xi32>)
  return
}

// -----

func.func @no_batches(%boxes: tensor<5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{'boxes' has shape [5, 6]; expected [?, ?, ?]}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<5x6xf32>, tensor<f64>) -> (tensor<1xi32>, tensor<5x6xf32>, tensor<1x5xi32>)
  return
}

// -----

func.func @complex_boxes(%boxes: tensor<2x5x6xcomplex<f32>>, %threshold: tensor<f64>) {
  // expected-error @below {{'boxes' is complex, which has no order}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xcomplex<f32>>, tensor<f64>) -> (tensor<2xi32>, tensor<2x5x6xcomplex<f32>>, tensor<2x5xi32>)
  return
}

// -----

func.func @threshold_type(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f32>) {
  // expected-error @below {{the threshold holds f32; expected f64}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<f32>) -> (tensor<2xi32>, tensor<2x5x6xf32>, tensor<2x5xi32>)
  return
}

// -----

func.func @threshold_shape(%boxes: tensor<2x5x6xf32>, %threshold: tensor<2xf64>) {
  // expected-error @below {{the threshold has shape [2]; expected []}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<2xf64>) -> (tensor<2xi32>, tensor<2x5x6xf32>, tensor<2x5xi32>)
  return
}

// -----

func.func @counts_type(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{the counts holds i64; expected i32}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<f64>) -> (tensor<2xi64>, tensor<2x5x6xf32>, tensor<2x5xi32>)
  return
}

// -----

func.func @counts_shape(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{the counts has shape [5]; expected [2]}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<f64>) -> (tensor<5xi32>, tensor<2x5x6xf32>, tensor<2x5xi32>)
  return
}

// -----

func.func @indices_type(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{the indices holds i64; expected i32}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<f64>) -> (tensor<2xi32>, tensor<2x5x6xf32>, tensor<2x5xi64>)
  return
}

// -----

func.func @indices_shape(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{the indices has shape [2, 6]; expected [2, 5]}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<2x5x6xf32>, tensor<f64>) -> (tensor<2xi32>, tensor<2x5x6xf32>, tensor<2x6xi32>)
  return
}

// -----

func.func @negative_score_index(%boxes: tensor<2x5x6xf32>, %threshold: tensor<f64>) {
  // expected-error @below {{'score_index' is negative}}
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = -1} : (tensor<2x5x6xf32>, tensor<f64>) -> (tensor<2xi32>, tensor<2x5x6xf32>, tensor<2x5xi32>)
  return
}
