func.func @ordered(%x: tensor<?x?xf32>, %k: tensor<?xi32>) -> (tensor<?x?xf32>, tensor<?xi64>) {
  %a = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %b:2 = "mlirops.sort"(%k) {axis = 0} : (tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi64>)
  return %a, %b#1 : tensor<?x?xf32>, tensor<?xi64>
}
