// RUN: mlirops-opt %s %{errors}
// Each way for a scan to be ill-formed has its own message.

func.func @no_axis(%x: tensor<?xf32>) {
  // expected-error @below {{attribute "axis" is expected but not provided}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @axis_too_large(%x: tensor<?xf32>) {
  // expected-error @below {{'axis' is 1, but the input has rank 1}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @axis_negative(%x: tensor<?xf32>) {
  // expected-error @below {{'axis' is -1, but the input has rank 1}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = -1} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @rank_0(%x: tensor<f32>) {
  // expected-error @below {{'axis' is 0, but the input has rank 0}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @unranked(%x: tensor<*xf32>) {
  // expected-error @below {{the input has type tensor<*xf32>; expected a ranked tensor}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @bits(%x: tensor<?xi4>) {
  // expected-error @below {{the input has type tensor<?xi4>; expected a ranked tensor of i8 to i64}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i1, %b: i1):
    %c = arith.addi %a, %b : i1
    vector.yield %c : i1
  }) {axis = 0} : (tensor<?xi4>) -> tensor<?xi4>
  return
}

// -----

func.func @complex(%x: tensor<?xcomplex<f32>>) {
  // expected-error @below {{takes a complex array as two real ones}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>>
  return
}

// -----

func.func @inputs_differ(%x: tensor<4xf32>, %n: tensor<5xi32>) {
  %both = builtin.unrealized_conversion_cast %x, %n : tensor<4xf32>, tensor<5xi32> to tuple<tensor<4xf32>, tensor<5xi32>>
  // expected-error @below {{input 1 has shape [5]; expected [4]}}
  %scanned = "mlirops.scan"(%both) ({
  ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
    %c = arith.addf %a, %b : f32
    %k = arith.addi %i, %j : i32
    vector.yield %c, %k : f32, i32
  }) {axis = 0} : (tuple<tensor<4xf32>, tensor<5xi32>>) -> tuple<tensor<4xf32>, tensor<5xi32>>
  return
}

// -----

func.func @opaque_input(%both: tuple<tensor<?xf32>, tensor<?xi32>>) {
  // expected-error @below {{needs one builtin.unrealized_conversion_cast between tuple}}
  %scanned = "mlirops.scan"(%both) ({
  ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
    %c = arith.addf %a, %b : f32
    %k = arith.addi %i, %j : i32
    vector.yield %c, %k : f32, i32
  }) {axis = 0} : (tuple<tensor<?xf32>, tensor<?xi32>>) -> tuple<tensor<?xf32>, tensor<?xi32>>
  return
}

// -----

func.func @opaque_result(%x: tensor<?xf32>, %n: tensor<?xi32>) -> (tuple<tensor<?xf32>, tensor<?xi32>>) {
  %both = builtin.unrealized_conversion_cast %x, %n : tensor<?xf32>, tensor<?xi32> to tuple<tensor<?xf32>, tensor<?xi32>>
  // expected-error @below {{needs one builtin.unrealized_conversion_cast between tuple}}
  %scanned = "mlirops.scan"(%both) ({
  ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
    %c = arith.addf %a, %b : f32
    %k = arith.addi %i, %j : i32
    vector.yield %c, %k : f32, i32
  }) {axis = 0} : (tuple<tensor<?xf32>, tensor<?xi32>>) -> tuple<tensor<?xf32>, tensor<?xi32>>
  return %scanned : tuple<tensor<?xf32>, tensor<?xi32>>
}

// -----

func.func @two_starts(%x: tensor<?xf32>) {
  // expected-error @below {{cannot have both 'exclusive' and 'include_initial'}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, exclusive, include_initial} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @result_type(%x: tensor<?xf32>) {
  // expected-error @below {{the result has type f32; expected a ranked tensor}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> f32
  return
}

// -----

func.func @result_elements(%x: tensor<?xf32>) {
  // expected-error @below {{the result has element types (i32); expected (f32)}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xi32>
  return
}

// -----

func.func @initial_adds_one(%x: tensor<4xf32>) {
  // expected-error @below {{the result has shape [4]; expected [5]}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, include_initial, identity = [0.0 : f32]} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @total_shape(%x: tensor<?xf32>) {
  // expected-error @below {{the total has shape [?]; expected []}}
  %y:2 = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>)
  return
}

// -----

func.func @exclusive_alone(%x: tensor<?xf32>) {
  // expected-error @below {{needs an 'identity' for 'exclusive'}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, exclusive} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @include_initial_alone(%x: tensor<?xf32>) {
  // expected-error @below {{needs an 'identity' for 'include_initial'}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, include_initial} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @seeded_alone(%x: tensor<?xf32>) {
  // expected-error @below {{needs an 'identity' for 'seeded'}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, seeded} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @identity_type(%x: tensor<?xf32>) {
  // expected-error @below {{'identity' has element types (f64); expected (f32)}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, identity = [0.0]} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @identity_not_a_number(%x: tensor<?xf32>) {
  // expected-error @below {{'identity' is [f32]; expected one number for each input}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, identity = [f32]} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @combiner_arguments(%x: tensor<?xf32>) {
  // expected-error @below {{the combiner's argument list has element types (i32, i32); expected (f32, f32)}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @combiner_end(%x: tensor<?xf32>) {
  // expected-error @below {{the combiner must end in vector.yield}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    llvm.unreachable
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @combiner_result(%x: tensor<?xf32>) {
  // expected-error @below {{the combiner's result has element types (f32, f32); expected (f32)}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    vector.yield %a, %b : f32, f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @combiner_op(%x: tensor<?xf32>) {
  // expected-error @below {{the combiner holds 'tensor.from_elements'; expected arith and math ops}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %t = tensor.from_elements %a : tensor<f32>
    vector.yield %a : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @combiner_captures(%x: tensor<?xf32>, %outer: f32) {
  // expected-error @below {{the combiner uses a value from outside}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    vector.yield %outer : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @overflow_count(%x: tensor<?xi32>) {
  // expected-error @below {{'overflow' must hold "signed", "unsigned" or "wrap" for each input}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0, overflow = ["signed", "wrap"]} : (tensor<?xi32>) -> tensor<?xi32>
  return
}

// -----

func.func @overflow_choice(%x: tensor<?xi32>) {
  // expected-error @below {{'overflow' must hold "signed", "unsigned" or "wrap" for each input}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0, overflow = [1]} : (tensor<?xi32>) -> tensor<?xi32>
  return
}

// -----

func.func @overflow_of_another_op(%x: tensor<?xi32>) {
  // expected-error @below {{cannot check result 0 of the combiner for overflow}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.maxsi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0, overflow = ["signed"]} : (tensor<?xi32>) -> tensor<?xi32>
  return
}

// -----

func.func @overflow_of_64_bits(%x: tensor<?xi64>) {
  // expected-error @below {{of fewer than 64 bits}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i64, %b: i64):
    %c = arith.addi %a, %b : i64
    vector.yield %c : i64
  }) {axis = 0, overflow = ["unsigned"]} : (tensor<?xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @sum_as_a_product(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{'regroup' is "if_normal"; expected the combiner to be a lone arith.mulf}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, regroup = "if_normal"} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
