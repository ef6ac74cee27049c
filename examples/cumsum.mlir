// mlirops-opt examples/cumsum.mlir --mlirops-expand
// mlirops-run examples/cumsum.mlir x.npy -o sums.npy
func.func @cumsum(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %sums = "mlirops.scan"(%x) ({
  ^bb0(%so_far: f32, %next: f32):
    %sum = arith.addf %so_far, %next : f32
    vector.yield %sum : f32
  }) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sums : tensor<?x?xf32>
}
