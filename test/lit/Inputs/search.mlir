func.func @search(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}
