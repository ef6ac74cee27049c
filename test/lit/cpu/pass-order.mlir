// RUN: mlirops-opt %s --mlirops-c-interface %{errors}
// A pass that comes too early or too late says so.

func.func @early() {
  // expected-error @below {{works on tensors; run mlirops-bufferize before mlirops-c-interface}}
  %t = tensor.empty() : tensor<4xf32>
  return
}

// -----

// expected-error @below {{has the C interface already, so it is too late for mlirops-c-interface}}
func.func @_mlir_late() {
  return
}

// -----

// expected-error @below {{is recursive}}
func.func @never_verified() {
  call @never_verified() : () -> ()
  return
}
