// RUN: mlirops-opt %s --mlirops-to-nvvm %{errors}
// The op keeps its place through the whole pipeline, so the error points at it.

func.func @erf(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%element: f32, %old: f32) {
    // expected-error @below {{is not supported on a GPU}}
    %erf = math.erf %element : f32
    linalg.yield %erf : f32
  }
  return %y : tensor<?xf32>
}
