// RUN: mlirops-opt %s %{errors}
// Each way for a sort to be ill-formed has its own message.

func.func @signed_type(%x: tensor<?xui8>) {
  // expected-error @below {{the input has type tensor<?xui8>; expected a ranked tensor}}
  %y = "mlirops.sort"(%x) {axis = 0} : (tensor<?xui8>) -> tensor<?xui8>
  return
}

// -----

func.func @scalar(%x: tensor<f32>) {
  // expected-error @below {{'axis' is 0, but the input has rank 0}}
  %y = "mlirops.sort"(%x) {axis = 0} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @complex(%x: tensor<?xcomplex<f32>>) {
  // expected-error @below {{the input is complex, which has no order}}
  %y = "mlirops.sort"(%x) {axis = 0} : (tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>>
  return
}

// -----

func.func @unsigned_floats(%x: tensor<?xf32>) {
  // expected-error @below {{'unsigned' needs integers}}
  %y = "mlirops.sort"(%x) {axis = 0, unsigned} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @flag_with_a_value(%x: tensor<?xf32>) {
  // expected-error @below {{'descending' is false; expected a flag without a value}}
  %y = "mlirops.sort"(%x) {axis = 0, descending = false} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @order_type(%x: tensor<?xf32>) {
  // expected-error @below {{the order holds i32; expected i64}}
  %y:2 = "mlirops.sort"(%x) {axis = 0} : (tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi32>)
  return
}

// -----

func.func @order_shape(%x: tensor<3xf32>) {
  // expected-error @below {{the order has shape [4]; expected [3]}}
  %y:2 = "mlirops.sort"(%x) {axis = 0} : (tensor<3xf32>) -> (tensor<3xf32>, tensor<4xi64>)
  return
}
