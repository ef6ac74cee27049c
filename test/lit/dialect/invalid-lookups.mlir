// RUN: mlirops-opt %s %{errors}

func.func @rows(%x: tensor<?x?xf32>, %ends: tensor<?xi64>, %n: index) {
  // expected-error @below {{'values' has shape [?, ?]; expected [?]}}
  %y = "mlirops.repeat"(%x, %ends, %n) : (tensor<?x?xf32>, tensor<?xi64>, index) -> tensor<?xf32>
  return
}

// -----

func.func @ends(%x: tensor<?xf32>, %ends: tensor<?xi32>, %n: index) {
  // expected-error @below {{'ends' holds i32; expected i64}}
  %y = "mlirops.repeat"(%x, %ends, %n) : (tensor<?xf32>, tensor<?xi32>, index) -> tensor<?xf32>
  return
}

// -----

func.func @length(%x: tensor<?xf32>, %ends: tensor<?xi64>, %n: index) {
  // expected-error @below {{dim 0 of the result is 4, but depends on the data}}
  %y = "mlirops.repeat"(%x, %ends, %n) : (tensor<?xf32>, tensor<?xi64>, index) -> tensor<4xf32>
  return
}

// -----

func.func @keys(%x: tensor<?xf32>, %t: tensor<?xf64>, %end: tensor<f64>) {
  // expected-error @below {{'keys' holds f32; expected f64}}
  %y = "mlirops.interp"(%x, %t, %t, %end, %end)
    : (tensor<?xf32>, tensor<?xf64>, tensor<?xf64>, tensor<f64>, tensor<f64>) -> tensor<?xf64>
  return
}

// -----

func.func @table(%x: tensor<?xf64>, %t: tensor<?xf16>, %end: tensor<f64>) {
  // expected-error @below {{'fp' holds f16; expected f32, f64, i32 or i64}}
  %y = "mlirops.interp"(%x, %x, %t, %end, %end)
    : (tensor<?xf64>, tensor<?xf64>, tensor<?xf16>, tensor<f64>, tensor<f64>) -> tensor<?xf64>
  return
}

// -----

func.func @points(%x: tensor<3xf64>, %t: tensor<4xf64>, %end: tensor<f64>) {
  // expected-error @below {{'fp' has shape [4]; expected [3]}}
  %y = "mlirops.interp"(%x, %x, %t, %end, %end)
    : (tensor<3xf64>, tensor<3xf64>, tensor<4xf64>, tensor<f64>, tensor<f64>) -> tensor<3xf64>
  return
}
