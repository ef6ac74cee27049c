// RUN: mlirops-opt %s --mlirops-gpu-c-interface %{errors}

func.func @outside_a_kernel(%x: memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  // expected-error @below {{uses the device's memory outside a kernel}}
  linalg.fill ins(%one : f32) outs(%x : memref<?xf32>)
  return
}

// -----

func.func @early() {
  // expected-error @below {{works on tensors; run mlirops-bufferize before mlirops-gpu-c-interface}}
  %t = tensor.empty() : tensor<4xf32>
  return
}
