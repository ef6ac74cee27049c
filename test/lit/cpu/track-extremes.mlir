// RUN: mlirops-opt %s --mlirops-expand | FileCheck %s --check-prefix=PLAIN
// RUN: mlirops-opt %s %{to-variants} | FileCheck %s --check-prefix=NOTED
// RUN: mlirops-opt %s %{to-tiled} --mlirops-bufferize --mlirops-shuffle-scans \
// RUN:   --mlirops-outline-kernels --mlirops-track-extremes \
// RUN:   | FileCheck %s --implicit-check-not="mlirops.extreme =" --implicit-check-not=mlirops.never \
// RUN:   --implicit-check-not=ub.poison

// The expansion takes each step again in 64 bits.
// PLAIN: mlirops.overflow = ["signed"]
// PLAIN: scf.if
// PLAIN:   arith.addi {{.*}} : i64
// PLAIN:   "mlirops.require"{{.*}}error = "overflow"{{.*}}a sum does not fit in int32

// The variants do that only if the extremes of the results leave it in doubt.
// NOTED:      %[[RANKS:.*]] = memref.alloc() {{.*}}mlirops.extremes
// NOTED:      arith.select {{.*}}mlirops.extreme = [0, "max", "own"]
// NOTED:      arith.select {{.*}}mlirops.extreme = [1, "min", "own"]
// NOTED:      memref.load %[[RANKS]]
// NOTED:      %[[DOUBT:.*]] = arith.cmpi ne
// NOTED:      scf.if %[[DOUBT]]
// NOTED:        "mlirops.require"

// A kernel keeps them in vectors, and merges them into the host's when it ends.
// CHECK: func.func private @scan_kernel
// CHECK:   arith.maxsi {{.*}} : vector<
// CHECK:   arith.minsi {{.*}} : vector<
// CHECK:   vector.reduction <maxsi>
// CHECK:   llvm.atomicrmw max
func.func @checked(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0, overflow = ["signed"]} : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// Lanes beyond the last column are tracked too, so their padding is 0 and not poison.
func.func @columns(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {axis = 0, overflow = ["signed"]} : (tensor<?x?xi32>) -> tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}
