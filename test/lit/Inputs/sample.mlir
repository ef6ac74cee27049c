// Inverse-CDF sampling, for each row of weights.
func.func @sample(%x: tensor<?x?xf32>, %keys: tensor<?x?xf32>) -> tensor<?x?xi64> {
  %table = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = "mlirops.searchsorted"(%table, %keys) {side = "right"} : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xi64>
  return %y : tensor<?x?xi64>
}
