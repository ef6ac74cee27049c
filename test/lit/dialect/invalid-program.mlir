// RUN: mlirops-opt %s --mlirops-verify %{errors}
// A program must be callable on arrays, and hold only ops that are safe to run.

// expected-error @below {{argument 0 has type f32; expected a ranked tensor}}
func.func @scalar(%x: f32) {
  return
}

// -----

// expected-error @below {{result 0 has type index; expected a ranked tensor}}
func.func @scalar_result() -> index {
  %y = arith.constant 0 : index
  return %y : index
}

// -----

// expected-error @below {{argument 0 is wrong: its 'mlirops.dtype' is int7}}
func.func @unknown_dtype(%x: tensor<?xi32> {mlirops.dtype = "int7"}) {
  return
}

// -----

// expected-error @below {{has type tensor<?xi32>, which cannot hold uint8}}
func.func @wrong_dtype(%x: tensor<?xi32> {mlirops.dtype = "uint8"}) {
  return
}

// -----

// expected-error @below {{argument 0 needs 2 strings in 'mlirops.dims'}}
func.func @dim_names(%x: tensor<?x?xf32> {mlirops.dims = ["n"]}) {
  return
}

// -----

// expected-error @below {{argument 0 has 'mlirops.type'}}
func.func @misspelt_note(%x: tensor<?xi32> {mlirops.type = "uint32"}) {
  return
}

// -----

// expected-error @below {{argument 0 has 'bufferization.buffer_layout'}}
func.func @layout(%x: tensor<?xf32> {bufferization.buffer_layout = affine_map<(i) -> (2 * i)>}) {
  return
}

// -----

// expected-error @below {{'mlirops.returns' must nest the numbers [0], in order}}
func.func @nesting(%y: tensor<?xf32>) -> tensor<?xf32> attributes {mlirops.returns = ["0"]} {
  return %y : tensor<?xf32>
}

// -----

// expected-error @below {{has no body; a program cannot call outside itself}}
func.func private @external()

// -----

// expected-error @below {{is recursive}}
func.func @again() {
  call @again() : () -> ()
  return
}

// -----

// expected-error @below {{has a null byte in its name}}
func.func @"a\00b"() {
  return
}

// -----

func.func @indirect() {
  // expected-error @below {{'func.constant' op is not supported in a program}}
  %f = func.constant @indirect : () -> ()
  return
}

// -----

func.func @buffers() {
  // expected-error @below {{'memref.alloc' op is not allowed in a program; expected ops of mlirops, func}}
  %m = memref.alloc() : memref<4xf32>
  return
}

// -----

func.func @bits() {
  // expected-error @below {{uses tensor<4xi1>; expected ranked tensors, with bools as i8}}
  %m = tensor.empty() : tensor<4xi1>
  return
}

// -----

func.func @whole_tensors(%x: tensor<?xf32>) {
  // expected-error @below {{works on whole tensors; expected it inside a linalg.generic}}
  %y = arith.addf %x, %x : tensor<?xf32>
  return
}

// -----

// expected-error @below {{is outside a function; expected functions and a schedule module}}
memref.global @table : memref<4xf32>

// -----

// expected-error @below {{has 'mlirops.scan', which no program's module may have}}
module attributes {mlirops.scan} {}

// -----

func.func @rounds(%x: tensor<f32>) -> tensor<f16> {
  %wide = tensor.extract %x[] : tensor<f32>
  // expected-error @below {{has a rounding mode; a program always rounds to the nearest}}
  %narrow = arith.truncf %wide toward_zero : f32 to f16
  %y = tensor.from_elements %narrow : tensor<f16>
  return %y : tensor<f16>
}

// -----

func.func @halves(%x: tensor<bf16>) -> tensor<bf16> {
  %part = tensor.extract %x[] : tensor<bf16>
  // expected-error @below {{uses complex<bf16>; expected complex<f32> or complex<f64>}}
  %both = complex.create %part, %part : complex<bf16>
  return %x : tensor<bf16>
}

// -----

func.func @in_a_parallel_loop(%table: tensor<?xf32>, %keys: tensor<?xf32>) {
  scf.forall (%i) in (4) {
    // expected-error @below {{is inside 'scf.forall'; expected scf.for, scf.if or scf.while}}
    %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  }
  return
}
